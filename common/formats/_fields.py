"""Columns straight from the bytes of a block. Field i is `data[spans[2 * i]:spans[2 * i + 1]]`.

Text is not copied. Integers and timestamps in their plain spelling are converted here, several times as fast as
through text; any other spelling is left to `_text_values.py`. The data must be padded, as a `Block`'s is.
"""

from __future__ import annotations

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import Bytes, Flags, Ints, MutableBytes, MutableInts
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.intrinsics import (
    LANES,
    load_word,
    lowest_bit,
    matches,
    prefetch,
    shift_right,
    wrapping_product,
    wrapping_sum,
)
from tailrace.common.kernels import inlined, kernel

_LOOK_AHEAD = 24
_ZEROS = 0x3030303030303030
_HIGH_BITS = -0x7F7F7F7F7F7F7F80
_ZERO, _MINUS, _DOT, _COLON, _SPACE, _T, _Z, _CR = b"0-.: TZ\r"
_BITS = {Kind.TINYINT: 8, Kind.SMALLINT: 16, Kind.INT: 32, Kind.BIGINT: 64}


def texts(data: Bytes, spans: Ints, valid: Flags | None) -> pl.Series:
    return arrays.from_buffers(pa.string_view(), len(spans) // 2, valid, _views(data, spans), data)


def plain_values(data: Bytes, spans: Ints, valid: Flags, target: DataType) -> pl.Series | None:
    """The column, or None unless every valid field is spelt plainly."""
    values = np.empty(len(valid), np.int64)
    if target.kind in t.INTEGERS:
        plain = _integers(data, spans, valid, 2 ** (_BITS[target.kind] - 1) - 1, values)
    elif target.kind in t.TIMESTAMPS and target.precision <= 6:
        plain = _timestamps(data, spans, valid, 3 if target.precision <= 3 else 6, values)
    else:
        return None
    return arrays.from_numbers(values, physical.dtype(target), valid) if plain else None


@kernel
def line_spans(data: MutableBytes, size: int, last: bool, line_end: int, most: int) -> tuple[Ints, int]:
    """The spans of whole lines, without their ends or a CR before those; and how many bytes they take."""
    spans, count, taken = np.empty(2 * most, np.int64), 0, 0
    data[size] = line_end
    while taken < size and count < most:
        end = taken
        while matches(data, end, line_end) == 0:
            end += LANES
        end += lowest_bit(matches(data, end, line_end))
        if end == size and not last:
            break
        spans[2 * count], spans[2 * count + 1] = taken, end - (end > taken and data[end - 1] == _CR)
        count, taken = count + 1, min(end + 1, size)
    return spans[: 2 * count], taken


@kernel
def differ_from(data: Bytes, spans: Ints, text: Bytes) -> Flags:
    differs = np.ones(len(spans) // 2, np.bool_)
    for row in range(len(differs)):
        if spans[2 * row + 1] - spans[2 * row] == len(text):
            differs[row] = False
            for place in range(len(text)):
                differs[row] |= data[spans[2 * row] + place] != text[place]
    return differs


@inlined
def _span(data: Bytes, spans: Ints, row: int) -> tuple[int, int]:
    """Also asks for a later field, since the processor cannot guess where that starts."""
    prefetch(data, spans[np.uint64(min(2 * (row + _LOOK_AHEAD), len(spans) - 2))])
    return spans[np.uint64(2 * row)], spans[np.uint64(2 * row + 1)]


@inlined
def _first_bytes(data: Bytes, at: int, count: int) -> int:
    word = load_word(data, at)
    return word if count >= 8 else word & ((1 << 8 * max(count, 0)) - 1)


@kernel
def _views(data: Bytes, spans: Ints) -> Ints:
    """Arrow's string views: a length and 4 bytes, and then either 8 more bytes or the place of the whole."""
    views = np.empty(len(spans), np.int64)
    for at in range(0, len(spans), 2):
        start, end = _span(data, spans, at >> 1)
        length = end - start
        views[at] = length | _first_bytes(data, start, min(length, 4)) << 32
        views[at + 1] = start << 32 if length > 12 else _first_bytes(data, start + 4, length - 4)
    return views


@inlined
def _digits(data: Bytes, at: int, count: int) -> int:
    """The number that 1 to 8 digits spell, or -1. All bytes are converted at once, in pairs, fours and eights."""
    word = (load_word(data, at) ^ _ZEROS) << 8 * (8 - count)
    misspelt = (wrapping_sum(word, 0x7676767676767676) | word) & _HIGH_BITS
    word = shift_right(wrapping_product(word, 10 << 8 | 1), 8) & 0x00FF00FF00FF00FF
    word = shift_right(wrapping_product(word, 100 << 16 | 1), 16) & 0x0000FFFF0000FFFF
    return -1 if misspelt else shift_right(wrapping_product(word, 10_000 << 32 | 1), 32)


@kernel
def _integers(data: Bytes, spans: Ints, valid: Flags, largest: int, values: MutableInts) -> bool:
    for row in range(len(values)):
        (start, end), value = _span(data, spans, row), 0
        negative = load_word(data, start) & 0xFF == _MINUS
        start += negative
        if valid[row]:
            if not 0 < end - start <= 18:
                return False
            first = (end - start - 1 & 7) + 1
            value = part = _digits(data, start, first)
            start += first
            while start < end and part >= 0:
                part, start = _digits(data, start, 8), start + 8
                value = value * 100_000_000 + part
            if part < 0 or value > largest:
                return False
        values[row] = -value if negative else value
    return True


@inlined
def _minutes(data: Bytes, at: int) -> tuple[bool, int]:
    """Whether the bytes spell `YYYY-MM-DD hh:mm`, and its minutes since 1970."""
    year, month, day = _digits(data, at, 4), _digits(data, at + 5, 2), _digits(data, at + 8, 2)
    hour, minute = _digits(data, at + 11, 2), _digits(data, at + 14, 2)
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    month_days = 28 + leap if month == 2 else 30 + (month + month // 8) % 2
    well_formed = data[at + 4] == data[at + 7] == _MINUS and data[at + 13] == _COLON
    well_formed &= data[at + 10] == _SPACE or data[at + 10] == _T
    exists = year >= 0 and 1 <= month <= 12 and 1 <= day <= month_days and 0 <= hour < 24 and 0 <= minute < 60
    year, month = year - (month <= 2), (month + 9) % 12  # Count from March, so that the leap day comes last.
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719_469
    return well_formed and exists, (days * 24 + hour) * 60 + minute


@kernel
def _timestamps(data: Bytes, spans: Ints, valid: Flags, digits: int, values: MutableInts) -> bool:
    powers = 10 ** np.arange(digits + 1)
    known, front, back, minutes = False, 0, 0, 0
    for row in range(len(values)):
        start, end = _span(data, spans, row)
        values[row] = 0
        if not valid[row]:
            continue
        if not known or load_word(data, start) != front or load_word(data, start + 8) != back:
            front, back = load_word(data, start), load_word(data, start + 8)
            known, minutes = _minutes(data, start)
        end -= end > start and data[end - 1] == _Z
        second, places = _digits(data, start + 17, 2), end - start - 20
        fraction = _digits(data, start + 20, places) if 0 < places <= digits and data[start + 19] == _DOT else -1
        if not known or data[start + 16] != _COLON or not 0 <= second < 60 or (fraction < 0 and places != -1):
            return False
        values[row] = (minutes * 60 + second) * powers[digits] + (
            fraction * powers[digits - places] if places > 0 else 0
        )
    return True
