"""Reading times by a Java date pattern. Unlike in Java, a day that the calendar lacks is no date."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Flags, Ints
from tailrace.common.functions._calendar import DAY_MS, days_since_sunday, first_days
from tailrace.common.functions._date_patterns import DEFAULT_PATTERN, Token, names_of, tokens_of
from tailrace.common.zones import Zone

_ABSENT = -1
_NO_OFFSET = 10**6
_SAME_FIELD = {"L": "M", "u": "y", "Y": "y", "e": "E", "c": "E"}
_OFFSET = r"(?:GMT|UTC)?[+-][0-9]{2}(?::?[0-5][0-9])?|Z|UTC|GMT"
_ZONE_NAMES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE_NAMES |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "BST": 1, "JST": 9}


class Reading(NamedTuple):
    """The times that some texts show."""

    local_ms: Ints
    nanos: Ints
    """Of the millisecond."""
    offset_minutes: Ints
    valid: Flags

    def instants(self, zone: Zone, *, later: bool) -> Ints:
        """Where a text has no offset of its own, it is a time in `zone`."""
        stated = self.offset_minutes != _NO_OFFSET
        return np.where(
            stated, self.local_ms - self.offset_minutes * 60_000, zone.to_instants(self.local_ms, later=later)
        )


class DateReader:
    """The legacy dialect takes numbers of any width and names in any case, and ignores whatever follows the time."""

    def __init__(self, pattern: str, *, legacy: bool) -> None:
        self._legacy = legacy
        self._tokens = tokens_of(pattern, legacy=legacy)
        self._fields = [token for token in self._tokens if token.width]
        parts = map(self._regex_of, self._tokens, [*self._tokens[1:], Token("")])
        self._regex = "^()" + "".join(parts) + ("" if legacy else "$")
        self._template = self._fixed_template()

    def __call__(self, texts: pl.Series) -> Reading:
        numbers, matched = self._read_fixed(texts) or self._read_by_regex(texts)
        return self._resolve(numbers, matched)

    def _regex_of(self, token: Token, following: Token) -> str:
        letter, width, text = token
        if not width:
            return {"[": "(?:", "]": ")?"}.get(letter) or pl.escape_regex(text)
        if token.is_zone:
            return f"({_OFFSET}|{'|'.join(_ZONE_NAMES)})" if letter in "zV" or self._legacy else f"({_OFFSET})"
        if token.is_name:
            return f"((?{'i' * self._legacy}:{'|'.join(self._names(token))}))"
        if self._legacy:
            abuts = following.width and not following.is_name and not following.is_zone
            return f"[ \t]*([0-9]{{{min(width, 9)}}})" if abuts else "[ \t]*([0-9]{1,9})"
        exact = letter == "S" or (width > 1 and letter not in "nNAD" and (letter not in "yuY" or width != 3))
        return f"([0-9]{{{width}}})" if exact else f"([0-9]{{{min(width, 18)},18}})"

    def _names(self, token: Token) -> dict[str, int]:
        widths = (4, 3) if self._legacy else (token.width,)
        spellings = (names_of(token._replace(width=width), legacy=self._legacy) for width in widths)
        return {name: number for names in spellings for number, name in enumerate(names, 1)}

    def _fixed_template(self) -> bytes | None:
        """The usual text, with a zero byte for each digit, if every field is a number of a set width."""
        for token in self._tokens:
            if not token.text and (not 1 < token.width < 10 or token.is_name or token.is_zone):
                return None
        return b"".join(token.text.encode() or bytes(token.width) for token in self._tokens)

    def _read_fixed(self, texts: pl.Series) -> tuple[list[Ints], Flags] | None:
        """Reads a column in which all texts fit the template, ten times as fast as a regex does."""
        if not self._template or texts.null_count() == len(texts):
            return None
        offsets, data = arrays.text_bytes(texts.fill_null(strategy="max") if texts.null_count() else texts)
        if (np.diff(offsets) != len(self._template)).any():
            return None
        by_place = np.ascontiguousarray(data[offsets[0] : offsets[-1]].reshape(len(texts), -1).T)
        template = np.frombuffer(self._template, np.uint8)
        digits = by_place[template == 0] - np.uint8(ord("0"))
        if digits.max(initial=0) > 9 or (by_place[template != 0] != template[template != 0, None]).any():
            return None
        places, numbers = iter(digits), []
        for token in self._fields:
            number = next(places).astype(np.int32)
            for _ in range(token.width - 1):
                number = number * 10 + next(places)
            numbers.append(number.astype(np.int64) + 2000 * self._is_short_year(token))
        return numbers, arrays.validity(texts)

    def _is_short_year(self, token: Token) -> bool:
        return token.letter in ("yY" if self._legacy else "yuY") and token.width == 2

    def _read_by_regex(self, texts: pl.Series) -> tuple[list[Ints], Flags]:
        groups = texts.str.extract_groups(self._regex).struct.unnest()
        fields = zip(self._fields, groups.columns[1:], strict=True)
        numbers = groups.select(self._number(token, pl.col(name)).alias(name) for token, name in fields)
        return [arrays.integers(column) for column in numbers], arrays.validity(groups.to_series())

    def _number(self, token: Token, text: pl.Expr) -> pl.Expr:
        if token.is_zone:
            digits = text.str.replace_all("[^0-9]", "").str.pad_end(4, "0").cast(pl.Int64)
            minutes = (digits // 100 * 60 + digits % 100) * pl.when(text.str.contains("-")).then(-1).otherwise(1)
            return (minutes + text.replace_strict(_ZONE_NAMES, default=0) * 60).fill_null(_NO_OFFSET)
        if token.is_name:
            numbers = {name.lower(): number for name, number in self._names(token).items()}
            return text.str.to_lowercase().replace_strict(numbers, default=_ABSENT)
        number = text.cast(pl.Int64)
        if self._is_short_year(token):
            number += (text.str.len_bytes() == 2) * 2000
        return number.fill_null(_ABSENT)

    def _resolve(self, numbers: list[Ints], matched: Flags) -> Reading:
        valid, zeros, offsets = matched.copy(), np.zeros(len(matched), np.int64), np.full(len(matched), _NO_OFFSET)
        found: dict[str, Ints] = {}
        for token, number in zip(self._fields, numbers, strict=True):
            if token.is_zone:
                offsets = np.minimum(offsets, number)
                continue
            if token.letter == "S":
                number = np.maximum(number, 0) * (10**6 if self._legacy else 10 ** (9 - token.width))
            if self._legacy and self._is_short_year(token):
                number = _within_eighty_years(number)
            letter = "E" if self._legacy and token.letter == "u" else _SAME_FIELD.get(token.letter, token.letter)
            found[letter] = np.maximum(found[letter], number) if letter in found else number

        def field(letter: str, low: int, high: int, default: int | None = None) -> Ints:
            if letter not in found:
                return zeros + (low if default is None else default)
            number = found[letter]
            if number.min(initial=low) >= low and number.max(initial=low) <= high:
                return number
            usable = (low <= number) & (number <= high)
            np.logical_and(valid, usable | (number == _ABSENT), out=valid)
            return np.where(usable, number, low if default is None else default)

        months = field("y", 1, 9999, 1970) * 12 + field("M", 1, 12) - 1
        by_day_of_year = "D" in found and "M" not in found
        days = first_days(months) + (field("D", 1, 366) if by_day_of_year else field("d", 1, 31)) - 1
        valid &= days < first_days(months + (12 if by_day_of_year else 1))
        if not self._legacy and found.keys() >= set("EyMd"):
            valid &= (found["E"] == _ABSENT) | (found["E"] == days_since_sunday(days) + 1)
        hours = field("H", 0, 24) if "H" in found else field("k", 1, 24, 24) % 24
        # The newer dialect ignores an hour of the half day when it is not told which half.
        if ("a" in found or self._legacy) and not found.keys() & set("Hk"):
            hours = (field("h", 0, 12) + field("K", 0, 11)) % 12 + (field("a", 1, 2) - 1) * 12
        nanos = field("S" if "S" in found else "n", 0, 10**9 - 1)
        time_ms = ((hours * 60 + field("m", 0, 59)) * 60 + field("s", 0, 59)) * 1000 + nanos // 10**6
        valid &= time_ms <= DAY_MS
        return Reading(days * DAY_MS + time_ms, nanos - nanos // 10**6 * 10**6, offsets, valid)


def _within_eighty_years(years: Ints) -> Ints:
    """The legacy dialect puts a year of two digits at most 80 years back and 20 ahead."""
    this_year = int(np.datetime64("now", "Y").astype(np.int64)) + 1970
    return np.where((years >= this_year + 20) & (years < 2100), years - 100, years)


_SQL_FORM = r"^\s*(\d{4}-\d\d?-\d\d?)(?: (\d\d?):(\d\d?):(\d\d?)(?:\.(\d{1,9}))?)?\s*$"
_USUAL = {
    len(pattern): DateReader(pattern, legacy=False)
    for pattern in ("yyyy-MM-dd", DEFAULT_PATTERN, *(f"{DEFAULT_PATTERN}.{'S' * digits}" for digits in range(1, 10)))
}
_PADDED = DateReader("y-M-d H:m:s.SSSSSSSSS", legacy=False)


def read_or_guess(reader: DateReader | None, texts: pl.Series) -> Reading:
    """As in Flink, a text that does not fit its pattern is still read if it looks like a SQL date or timestamp."""
    first_length = int(texts.drop_nulls().head(1).str.len_bytes().sum())
    reading = (reader or _USUAL.get(first_length, _USUAL[len(DEFAULT_PATTERN)]))(texts)
    rows = np.flatnonzero(~reading.valid & arrays.validity(texts))
    if len(rows):
        padded = texts.gather(rows).str.extract(_SQL_FORM, 0).str.replace(_SQL_FORM, "$1 0$2:0$3:0$4.${5}000000000")
        guess = _PADDED(padded.str.replace(r"(\.\d{9})\d*$", "$1"))
        for mine, guessed in zip(reading, guess, strict=True):
            mine[rows] = guessed
    return reading
