"""Values of any type as runs of 64-bit words, so that one kernel can hash, match or order them all.

Runs compare word by word as the values do, with NULL first, and no run is the start of another. Key groups come from
a hash of these words, so stored state depends on this encoding.

| Value | Words |
| --- | --- |
| integer, time | itself; but NULL is (MIN, 0) and MIN is (MIN, 1) |
| float | the same, of its bits made to sort as numbers, with one zero and one NaN |
| DECIMAL | the same, of its high and its low half |
| text, bytes | seven bytes in each word, above 4 bits that count them or say that more follow; NULL is -1 |
| ROW | 1 and the fields, or 0 and NULL fields |
| ARRAY, MAP | 1 before each element (a map's are sorted), then 0; NULL is -1 |
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import INT64_MAX, INT64_MIN, NO_INTS, Flags, Ints, MutableInts
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.intrinsics import shift_right, wrapping_product
from tailrace.common.kernels import inlined, kernel
from tailrace.taskmanager.state.text_words import decode_text, encode_text


class Words(NamedTuple):
    """Row i is `words[starts[i]:starts[i + 1]]`."""

    words: Ints
    starts: Ints

    @staticmethod
    def one_each(words: Ints) -> Words:
        return Words(words, _counting(len(words).bit_length())[: len(words) + 1])

    def followed_by(self, other: Words) -> Words:
        return Words(_interleave(*self, *other), self.starts + other.starts)

    def descending(self) -> Words:
        return Words(~self.words, self.starts)

    def hashes(self) -> Ints:
        return _hashes(*self)


@functools.lru_cache(16)
def _counting(bits: int) -> Ints:
    numbers = np.arange(1 << bits)
    numbers.flags.writeable = False
    return numbers


def encode(columns: Sequence[pl.Series], types: Sequence[DataType], size: int) -> Words:
    if not columns:
        return Words(NO_INTS, np.zeros(size + 1, np.int64))
    return functools.reduce(Words.followed_by, map(_encode_column, columns, types))


def encode_ordered(column: pl.Series, sql_type: DataType, descending: bool, nulls_last: bool) -> Words:
    """Runs that compare in the order of one key of ORDER BY."""
    words = _encode_column(column, sql_type)
    if nulls_last != descending:
        words = Words.one_each((~arrays.validity(column)).astype(np.int64)).followed_by(words)
    return words.descending() if descending else words


def decode(words: Ints, cursors: MutableInts, types: Sequence[DataType]) -> list[pl.Series]:
    """The values whose runs start at `cursors`, which are moved past them."""
    return [_decode_column(words, cursors, sql_type) for sql_type in types]


@inlined
def compare(words: Ints, a: int, b: int, b_end: int) -> int:
    """Negative, zero or positive as the run that starts at `a` sorts before, with or after the run at `b`."""
    while b < b_end:
        first, second = words[np.uint64(a)], words[np.uint64(b)]
        if first != second:
            return -1 if first < second else 1
        a += 1
        b += 1
    return 0


@inlined
def hash_run(words: Ints, start: int, end: int) -> int:
    mixed = 0x243F6A8885A308D3
    while start < end:
        mixed = wrapping_product(mixed ^ words[np.uint64(start)], 0x2545F4914F6CDD1D)
        mixed, start = mixed ^ shift_right(mixed, 32), start + 1
    mixed = wrapping_product(mixed, 0x5851F42D4C957F2D)
    return mixed ^ shift_right(mixed, 32)


def _encode_column(column: pl.Series, sql_type: DataType) -> Words:
    dtype = physical.dtype(sql_type)
    if dtype in (pl.String, pl.Binary):
        return Words(*encode_text(column))
    valid = arrays.validity(column)
    if isinstance(dtype, pl.Struct):
        fields = encode(arrays.fields_of(column), sql_type.children, len(column))
        return Words.one_each(valid.astype(np.int64)).followed_by(fields)
    if isinstance(dtype, pl.List):
        elements, lengths = arrays.elements_of(column.list.sort() if sql_type.kind in t.MAPS else column)
        marked = Words.one_each(np.ones(len(elements), np.int64)).followed_by(
            _encode_column(elements, _element(sql_type))
        )
        return Words(marked.words, marked.starts[arrays.offsets_of(lengths)]).followed_by(Words.one_each(valid - 1))
    if isinstance(dtype, pl.Decimal):
        halves = arrays.decimal_halves(column)
        return _encode_integers(halves[1::2].copy(), valid).followed_by(
            _encode_integers(halves[::2] ^ INT64_MIN, valid)
        )
    if dtype.is_float():
        numbers = arrays.floats(column)
        with np.errstate(invalid="ignore"):
            return _encode_integers(_sortable(np.where(np.isnan(numbers), np.nan, numbers + 0.0).view(np.int64)), valid)
    return _encode_integers(arrays.integers(column), valid)


def _decode_column(words: Ints, cursors: MutableInts, sql_type: DataType) -> pl.Series:
    dtype = physical.dtype(sql_type)
    if dtype in (pl.String, pl.Binary):
        return decode_text(words, cursors, pa.large_string() if dtype == pl.String else pa.large_binary())
    if isinstance(dtype, pl.Struct):
        rows = np.where(words[cursors] == 1, np.arange(len(cursors)), -1)
        cursors += 1
        return arrays.gather([arrays.struct_of(decode(words, cursors, sql_type.children))], rows)[0]
    if isinstance(dtype, pl.List):
        return _decode_lists(words, cursors, _element(sql_type))
    values, valid = _decode_integers(words, cursors)
    if isinstance(dtype, pl.Decimal):
        low = _decode_integers(words, cursors)[0] ^ INT64_MIN
        return arrays.from_decimal_halves(np.column_stack([low, values]).ravel(), dtype, valid)
    if sql_type.kind is Kind.NULL:
        return physical.nulls(sql_type, len(values))
    return arrays.from_numbers(_sortable(values).view(np.float64) if dtype.is_float() else values, dtype, valid)


def _decode_lists(words: Ints, cursors: MutableInts, element: DataType) -> pl.Series:
    """Takes the first element of every list, then the second, and so on."""
    layers, owners = [physical.nulls(element, 0)], [NO_INTS]
    while len(unfinished := np.flatnonzero(words[cursors] == 1)):
        inner = cursors[unfinished] + 1
        layers.append(_decode_column(words, inner, element))
        owners.append(unfinished)
        cursors[unfinished] = inner
    valid = words[cursors] == 0
    cursors += 1
    owner = np.concatenate(owners)
    (elements,) = arrays.gather([pl.concat(layers)], np.argsort(owner, kind="stable"))
    return arrays.lists_of(elements, np.bincount(owner, minlength=len(cursors)), valid)


def _element(collection: DataType) -> DataType:
    if collection.kind in t.MAPS:
        return t.row(["key", "value"], collection.children)
    return collection.children[0] if collection.children else t.BIGINT


def _sortable(float_bits: Ints) -> Ints:
    """Its own inverse."""
    return float_bits ^ ((float_bits >> 63) & INT64_MAX)


def _encode_integers(values: Ints, valid: Flags) -> Words:
    if valid.all() and values.min(initial=0) > INT64_MIN:
        return Words.one_each(values)
    return Words(*_escape_integers(values, valid))


@kernel
def _escape_integers(values: Ints, valid: Flags) -> tuple[Ints, Ints]:
    words, starts, at = np.empty(2 * len(values), np.int64), np.zeros(len(values) + 1, np.int64), 0
    for row, value in enumerate(values):
        escaped = value == INT64_MIN or not valid[row]
        words[at] = INT64_MIN if escaped else value
        words[at + 1] = valid[row]
        at += 1 + escaped
        starts[row + 1] = at
    return words[:at], starts


def _decode_integers(words: Ints, cursors: MutableInts) -> tuple[Ints, Flags]:
    values, valid = words[cursors], np.ones(len(cursors), np.bool_)
    escaped = np.flatnonzero(values == INT64_MIN)
    cursors += 1
    valid[escaped] = words[cursors[escaped]] == 1
    cursors[escaped] += 1
    return values, valid


@kernel
def _interleave(first: Ints, first_starts: Ints, second: Ints, second_starts: Ints) -> Ints:
    words, at = np.empty(len(first) + len(second), np.int64), 0
    for row in range(len(first_starts) - 1):
        at = copy_run(first, first_starts[row], first_starts[row + 1], words, at)
        at = copy_run(second, second_starts[row], second_starts[row + 1], words, at)
    return words


@inlined
def copy_run(source: Ints, start: int, end: int, target: MutableInts, at: int) -> int:
    """Returns where the copy ends. Most runs are one word, for which a vectorised loop takes long to start."""
    if end - start == 1:
        target[np.uint64(at)] = source[np.uint64(start)]
    else:
        for offset in range(end - start):
            target[np.uint64(at + offset)] = source[np.uint64(start + offset)]
    return at + end - start


@kernel
def _hashes(words: Ints, starts: Ints) -> Ints:
    hashes = np.empty(len(starts) - 1, np.int64)
    for row in range(len(hashes)):
        hashes[row] = hash_run(words, starts[row], starts[row + 1])
    return hashes
