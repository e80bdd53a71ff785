"""Writing times by a Java date pattern.

Each field has few distinct values, so Python spells each once, and NumPy copies the bytes into place.
"""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.functions._calendar import (
    DAY_MS,
    FIELDS,
    UNIT_MILLIS,
    day_of_year,
    days_since_sunday,
    first_days,
    months_of,
    year,
)
from tailrace.common.functions._date_patterns import Token, names_of, tokens_of
from tailrace.common.functions._repeats import covering_range
from tailrace.common.zones import Zone

_PADDING = b"\xff"  # No UTF-8 text holds this byte.


def _saturday(days: Ints) -> Ints:
    """Java's weeks in English start on Sunday, and belong to the year that they end in."""
    return days - days_since_sunday(days) + 6


_OF_DAY: dict[str, Callable[[Ints], Ints]] = {
    "G": lambda days: (year(days) > 0).astype(np.int64),
    "y": lambda days: np.where((years := year(days)) > 0, years, 1 - years),
    "u": year,
    "Y": lambda days: year(_saturday(days)),
    "w": lambda days: (day_of_year(_saturday(days)) + 6) // 7,
    "W": lambda days: (_saturday(days) - first_days(months_of(days))) // 7 + 1,
    "F": lambda days: (FIELDS["DAY"](days) + 6) // 7,
    "D": day_of_year,
    "d": FIELDS["DAY"],
    **dict.fromkeys("Qq", FIELDS["QUARTER"]),
    **dict.fromkeys("ML", FIELDS["MONTH"]),
    **dict.fromkeys("Eec", FIELDS["DOW"]),
}
# The length of each field in milliseconds, how many values it has, and the first of them.
_OF_CLOCK = {
    "a": (DAY_MS // 2, 2, 0),
    "H": (UNIT_MILLIS["HOUR"], 24, 0),
    "k": (UNIT_MILLIS["HOUR"], 24, 1),
    "K": (UNIT_MILLIS["HOUR"], 12, 0),
    "h": (UNIT_MILLIS["HOUR"], 12, 1),
    "m": (UNIT_MILLIS["MINUTE"], 60, 0),
    "s": (UNIT_MILLIS["SECOND"], 60, 0),
    "S": (1, 1000, 0),
    "A": (1, DAY_MS, 0),
}


class DateWriter:
    """Shows instants as the clocks of a zone do."""

    def __init__(self, pattern: str, zone: Zone, *, legacy: bool) -> None:
        self._tokens = tokens_of(pattern, legacy=legacy)
        self._zone = zone
        self._legacy = legacy
        letters = {token.letter for token in self._tokens}
        self._shows_zone = any(token.is_zone for token in self._tokens)
        self._shows_nanos = not legacy and bool(letters & set("SnN"))
        self._unit_ms = min((_OF_CLOCK[letter][0] for letter in letters & _OF_CLOCK.keys()), default=DAY_MS)
        self._last_units = (0, 0), pl.Series(dtype=pl.String)

    def __call__(self, instants: pl.Series, nanos: pl.Series | None = None) -> pl.Series:
        """From milliseconds since 1970, and the nanoseconds of the second if there are more than those tell."""
        valid = arrays.validity(instants) if instants.null_count() else None
        # A NULL takes another row's value, so that it does not widen the range.
        millis = arrays.integers(instants if valid is None else instants.fill_null(strategy="max"))
        local = self._zone.to_local(millis)
        if not (self._shows_zone or self._shows_nanos) and (covering := covering_range(local // self._unit_ms)):
            texts, rows = self._write_units(int(covering[0][0]), len(covering[0])), covering[1]
        else:
            texts = self._write(millis, local, None if nanos is None else arrays.integers(nanos))
            if valid is None:
                return texts
            rows = np.arange(len(texts))
        return texts.gather(arrays.from_numbers(rows.astype(np.uint32), valid=valid))

    def _write_units(self, first: int, count: int) -> pl.Series:
        """Many batches in a row fall on the same day or minute, so the last answer is kept."""
        if self._last_units[0] != (first, count):
            local = np.arange(first, first + count) * self._unit_ms
            self._last_units = (first, count), self._write(local, local, None)
        return self._last_units[1]

    def _write(self, instants: Ints, local: Ints, nanos: Ints | None) -> pl.Series:
        pieces = [piece for token in self._tokens for piece in self._pieces(token, instants, local, nanos)]
        if not pieces:
            return pl.Series([""]).new_from_index(0, len(local))
        records = np.empty(len(local), [("", piece.dtype) for piece in pieces])
        for name, piece in zip(records.dtype.names or (), pieces, strict=True):
            records[name] = piece
        data, offsets = records.view(np.uint8), np.arange(len(local) + 1) * records.itemsize
        if data.max(initial=0) == ord(_PADDING):
            kept = data != ord(_PADDING)
            data, offsets = data[kept], arrays.offsets_of(kept.reshape(len(local), -1).sum(axis=1))
        return arrays.from_buffers(pa.large_string(), len(local), None, offsets, data)

    def _pieces(self, token: Token, instants: Ints, local: Ints, nanos: Ints | None) -> Iterator[NDArray[Any]]:
        letter, width, text = token
        if text:
            yield np.array([text.encode()])
        elif letter in ("S", "n", "N") and not self._legacy:
            nanos = local % 1000 * 10**6 if nanos is None else nanos
            if letter != "S":
                yield _digits(nanos + (letter == "N") * (local % DAY_MS // 1000 * 10**9), width)
                return
            for start in range(0, width, 3):
                count = min(3, width - start)
                yield _digits(nanos // 10 ** (9 - start - count) % 10**count, count)
        elif letter == "z":
            yield _spelt(instants // 60_000, lambda minute: self._zone_name(minute * 60))
        elif letter == "V":
            yield np.array([self._zone.name.encode()])
        elif token.is_zone:
            yield _spelt((local - instants) // 60_000, lambda minutes: _offset(token, minutes, self._legacy))
        elif width:
            yield self._field(token, local)

    def _field(self, token: Token, local: Ints) -> NDArray[Any]:
        letter, width, _ = token
        if letter == "F" and not self._legacy:
            numbers = (FIELDS["DAY"](local // DAY_MS) - 1) % 7 + 1
        elif letter in _OF_CLOCK:
            length, count, first = _OF_CLOCK[letter]
            counted = local // length - first
            numbers = counted - counted // count * count + first
        else:
            numbers = (FIELDS["ISODOW"] if self._legacy and letter == "u" else _OF_DAY[letter])(local // DAY_MS)
        if token.is_name:
            return _spelt(numbers - (letter not in "Ga"), names_of(token, legacy=self._legacy).__getitem__)
        if letter in "yuY" and width == 2:
            return _digits(numbers % 100, 2)
        if letter in "yuY" and width > 3 and not self._legacy:
            return _spelt(numbers, lambda number: "+" * (number >= 10**width) + str(number).zfill(width + (number < 0)))
        return _digits(numbers, width)

    def _zone_name(self, second: int) -> str:
        if isinstance(self._zone.rules, datetime.timezone):
            return self._zone.name
        try:
            return datetime.datetime.fromtimestamp(second, self._zone.rules).tzname() or self._zone.name
        except (OverflowError, OSError, ValueError):
            return self._zone.name


def _spelt(numbers: Ints, spell: Callable[[int], str]) -> NDArray[Any]:
    """Each number's text, as bytes padded to one length."""
    distinct, rows = covering_range(numbers) or np.unique(numbers, return_inverse=True)
    texts = [spell(number).encode() for number in distinct.tolist()]
    width = max(map(len, texts), default=1)
    return np.array([text.ljust(width, _PADDING) for text in texts], f"S{width}").take(rows)


def _digits(numbers: Ints, width: int) -> NDArray[Any]:
    return _spelt(numbers, lambda number: str(number).zfill(width))


def _offset(token: Token, minutes: int, legacy: bool) -> str:
    letter, width, _ = token
    hours, minute = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}", f"{abs(minutes) % 60:02}"
    if letter == "O" or (letter == "Z" and width == 4 and not legacy):
        short = hours[0] + str(abs(minutes) // 60) + f":{minute}" * (minute != "00")
        return "GMT" + (f"{hours}:{minute}" if width == 4 else short) * (minutes != 0)
    if letter == "Z" and (legacy or width < 4):
        return hours + minute
    if not minutes and letter != "x":
        return "Z"
    if width == 1:
        return hours if legacy or minute == "00" else hours + minute
    return hours + ":" * (width % 2) + minute
