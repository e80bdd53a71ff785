"""From PostgreSQL's binary form of arrays to columns.

An array is a header of 32-bit numbers (dimensions, flags, type, and a length and a base for each dimension) and then
its elements, each a length and so many bytes. A length of -1 is NULL. All numbers have their high byte first.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import Bytes, Ints
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.kernels import inlined, kernel

_SEPARATOR, _NULL = "\x01", "\x02"
_DAYS_TO_2000 = 10_957
_DAY_US = 86_400_000_000
_LAYOUTS = {
    Kind.BOOLEAN: "?",
    **dict.fromkeys([Kind.TINYINT, Kind.SMALLINT], ">i2"),
    **dict.fromkeys([Kind.INT, Kind.DATE], ">i4"),
    **dict.fromkeys([Kind.BIGINT, Kind.TIME, *t.TIMESTAMPS], ">i8"),
    Kind.FLOAT: ">f4",
    Kind.DOUBLE: ">f8",
}


class BadValue(Exception):
    """One that the declared type cannot hold."""


def column_of(encoded: Sequence[bytes], declared: DataType) -> pl.Series:
    """The elements of these arrays, which were selected as `types.selected` says."""
    starts = arrays.offsets_of(np.fromiter(map(len, encoded), np.int64))[:-1]
    return _elements(np.frombuffer(b"".join(encoded), np.uint8), starts, declared)[0]


def joining(text: str) -> str:
    """The aggregate that `split` undoes."""
    return f"string_agg(coalesce({text}, chr({ord(_NULL)})), chr({ord(_SEPARATOR)}))"


def split(joined: bytes, size: int, present: int) -> pl.Series | None:
    """`size` texts, of which `present` are not NULL. None if the counts show that one of them held a mark."""
    data = np.frombuffer(joined + _SEPARATOR.encode() if size else b"", np.uint8)
    offsets = np.append(0, np.flatnonzero(data == ord(_SEPARATOR)) + 1)
    if len(offsets) != size + 1:
        return None
    texts = arrays.from_buffers(pa.large_string(), size, None, offsets, data).str.strip_suffix(_SEPARATOR)
    if present == size:
        return texts
    return texts.set(nulls, None) if (nulls := texts == _NULL).sum() == size - present else None


def _elements(data: Bytes, array_starts: Ints, declared: DataType) -> tuple[pl.Series, Ints]:
    """Also gives the length of each array. One that starts at -1 is NULL."""
    starts, lengths, counts = _cells(data, array_starts)
    if counts.min(initial=0) < 0:
        raise BadValue("an array of more than one dimension")
    valid = lengths >= 0
    if declared.kind is Kind.ARRAY:
        return arrays.lists_of(*_elements(data, np.where(valid, starts, -1), declared.children[0]), valid), counts
    if layout := _LAYOUTS.get(declared.kind):
        stored = np.dtype(layout)
        numbers = _packed(data, starts, lengths, np.arange(len(starts) + 1) * stored.itemsize).view(stored)
        return _from_numbers(numbers.astype(stored.newbyteorder("=")), valid, declared), counts
    offsets = arrays.offsets_of(np.maximum(lengths, 0))
    arrow_type = pa.large_binary() if declared.kind in t.BINARIES else pa.large_string()
    column = arrays.from_buffers(arrow_type, len(starts), valid, offsets, _packed(data, starts, lengths, offsets))
    return _narrowed(column, declared), counts


def _from_numbers(numbers: np.ndarray, valid: arrays.Flags, declared: DataType) -> pl.Series:
    dtype = physical.dtype(declared)
    if declared.kind is Kind.BOOLEAN:
        return arrays.from_numbers(numbers.view(np.uint8), dtype, valid)
    if declared.kind in t.NUMBERS:
        return _narrowed(arrays.from_numbers(numbers, valid=valid), declared)
    if declared.kind is Kind.TIME:
        if numbers.max(initial=0) >= _DAY_US:
            raise BadValue("24:00:00")
        unit_ns = 10 ** (9 - declared.precision)
        return arrays.from_numbers(numbers * 1000 // unit_ns * unit_ns, dtype, valid)
    shift = _DAYS_TO_2000 if declared.kind is Kind.DATE else _DAYS_TO_2000 * _DAY_US
    limits = np.iinfo(numbers.dtype)
    if numbers.max(initial=0) > limits.max - shift or numbers.min(initial=0) == limits.min:
        raise BadValue("infinity")
    unit = 1 if declared.kind is Kind.DATE else 1000 // physical.ticks_per_milli(declared)
    return arrays.from_numbers((numbers + shift) // unit, dtype, valid)


def _narrowed(column: pl.Series, declared: DataType) -> pl.Series:
    """PostgreSQL has no TINYINT, and a DECIMAL comes as text, which may be NaN."""
    if column.dtype == physical.dtype(declared):
        return column
    narrow = column.cast(physical.dtype(declared), strict=False)
    if narrow.null_count() > column.null_count():
        raise BadValue(column.filter(narrow.is_null()).drop_nulls()[0])
    return narrow


@inlined
def _number_at(data: Bytes, at: int) -> int:
    unsigned = (int(data[at]) << 24) | (int(data[at + 1]) << 16) | (int(data[at + 2]) << 8) | int(data[at + 3])
    return -1 if data[at] & 0x80 else unsigned


@kernel
def _cells(data: Bytes, array_starts: Ints) -> tuple[Ints, Ints, Ints]:
    """Where each element starts and how long it is, and how many each array has: -1 if it has several dimensions."""
    counts = np.zeros(len(array_starts), np.int64)
    for array, at in enumerate(array_starts):
        if at >= 0 and _number_at(data, at):
            counts[array] = _number_at(data, at + 12) if _number_at(data, at) == 1 else -1
    size = np.maximum(counts, 0).sum()
    starts, lengths, cell = np.empty(size, np.int64), np.empty(size, np.int64), 0
    for array, at in enumerate(array_starts):
        at += 20
        for _ in range(counts[array]):
            starts[cell], lengths[cell] = at + 4, _number_at(data, at)
            at += 4 + max(lengths[cell], 0)
            cell += 1
    return starts, lengths, counts


@kernel
def _packed(data: Bytes, starts: Ints, lengths: Ints, offsets: Ints) -> Bytes:
    packed = np.zeros(offsets[-1], np.uint8)
    for cell, start in enumerate(starts):
        source, target = data[start : start + max(lengths[cell], 0)], packed[offsets[cell] : offsets[cell + 1]]
        for at in range(min(len(source), len(target))):
            target[at] = source[at]
    return packed
