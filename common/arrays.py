"""Moving between Polars columns and the NumPy arrays that kernels take.

Values and validity always travel apart: `to_numpy` would turn a BIGINT with NULLs into doubles.
Arrow is reached through buffers: its own conversions import pandas, which costs each worker 0.25 s and 40 MB.
The aliases double as kernel signatures (see `kernels.py`), where only the `Mutable` ones may be written.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Smalls: TypeAlias = NDArray[np.int8]
MutableInts: TypeAlias = Ints
MutableFloats: TypeAlias = Floats
MutableFlags: TypeAlias = Flags
MutableBytes: TypeAlias = Bytes
MutableSmalls: TypeAlias = Smalls

INT64_MIN = -(2**63)
INT64_MAX = 2**63 - 1
NO_INTS: Ints = np.empty(0, np.int64)
_MOST_SPARE_ITEMS = 1 << 26

_Scalar = TypeVar("_Scalar", bound=np.generic)


def validity(column: pl.Series) -> Flags:
    if (nulls := column.null_count()) in (0, len(column)):
        return np.full(len(column), not nulls)
    arrow = column.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    bits = np.frombuffer(arrow.buffers()[0], np.uint8)[arrow.offset // 8 :]
    return np.unpackbits(bits, count=arrow.offset % 8 + len(arrow), bitorder="little")[arrow.offset % 8 :].view(
        np.bool_
    )


def integers(column: pl.Series) -> Ints:
    """The physical integers of a column of up to 64 bits, with 0 for NULL."""
    physical = column.to_physical() if isinstance(column.dtype, pl.Decimal) else column
    longs = physical.cast(pl.Int64)
    return numbers_in(_arrow(longs), np.int64) * validity(longs) if longs.null_count() else longs.to_numpy()


def floats(column: pl.Series) -> Floats:
    doubles = column.cast(pl.Float64)
    if doubles.null_count():
        return np.where(validity(doubles), numbers_in(_arrow(doubles), np.float64), 0.0)
    return doubles.to_numpy()


def numbers_in(arrow: pa.Array, kind: type[_Scalar]) -> NDArray[_Scalar]:
    """Those of a NULL mean nothing."""
    return np.frombuffer(arrow.buffers()[1] or b"", kind, arrow.offset + len(arrow))[arrow.offset :]


def truths(column: pl.Series) -> Flags:
    """Where a condition holds: NULL counts as false."""
    return (column.fill_null(False) if column.null_count() else column).to_numpy()


def differ(first: pl.Series, second: pl.Series) -> Flags:
    """Where two columns are not the same. NULL is the same as NULL."""
    plain = not (first.null_count() or second.null_count() or first.dtype.is_nested())
    return (first != second if plain else first.ne_missing(second)).to_numpy()


def decimal_halves(column: pl.Series) -> Ints:
    """The 128-bit digits of a DECIMAL as low half, high half, low half, ... Those of a NULL mean nothing."""
    arrow = _arrow(column)
    return np.frombuffer(arrow.buffers()[1], np.int64)[2 * arrow.offset : 2 * (arrow.offset + len(arrow))]


def from_decimal_halves(halves: Ints, dtype: pl.Decimal, valid: Flags | None = None) -> pl.Series:
    return from_buffers(pa.decimal128(dtype.precision, dtype.scale), len(halves) // 2, valid, halves)


def text_bytes(column: pl.Series) -> tuple[Ints, Bytes]:
    """A text or binary column as offsets and bytes: value i is `data[offsets[i]:offsets[i + 1]]`."""
    arrow = _arrow(column)
    _, offsets, data = arrow.buffers()
    return np.frombuffer(offsets, np.int64)[arrow.offset : arrow.offset + len(arrow) + 1], np.frombuffer(data, np.uint8)


def from_buffers(arrow_type: pa.DataType, size: int, valid: Flags | None, *buffers: Any) -> pl.Series:
    """A column over memory that is already laid out as Arrow wants it. Nothing is copied."""
    return pl.Series(pa.Array.from_buffers(arrow_type, size, [_bitmap(valid), *map(pa.py_buffer, buffers)]))


def _bitmap(valid: Flags | None) -> pa.Buffer | None:
    return None if valid is None or valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))


def from_numbers(values: NDArray[Any], dtype: pl.DataType | None = None, valid: Flags | None = None) -> pl.Series:
    """A column of `dtype` from its physical numbers."""
    column = from_buffers(pa.from_numpy_dtype(values.dtype), len(values), valid, np.ascontiguousarray(values))
    return column if dtype is None or column.dtype == dtype else column.cast(dtype)


def positions(rows: Ints) -> pl.Series:
    """Row numbers in the form that Polars gathers by. -1 gathers NULL."""
    return from_numbers(rows.astype(np.uint32), valid=rows >= 0 if len(rows) and rows.min() < 0 else None)


def frame_of(columns: Sequence[pl.Series], prefix: str = "c") -> pl.DataFrame:
    """Columns are named by position: users' names may clash, or look like patterns to Polars."""
    return pl.DataFrame([column.alias(f"{prefix}{index}") for index, column in enumerate(columns)])


def gather(columns: Sequence[pl.Series], rows: Ints) -> list[pl.Series]:
    """These rows of each column; NULLs for row -1."""
    wanted = positions(rows)
    return [column[wanted] for column in columns]


def compacted(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """Copies that hold only their own bytes. A slice or a gather of text keeps all of its parent alive."""
    return [pl.Series(_arrow(column)) if _shares_memory(column.dtype) else column.rechunk() for column in columns]


def _arrow(column: pl.Series) -> pa.Array:
    """Most methods of a Series plan a query, which takes 70 µs. Arrow's take a tenth of that."""
    return column.rechunk().to_arrow()


def _shares_memory(dtype: pl.DataType) -> bool:
    return dtype.is_nested() or dtype in (pl.String, pl.Binary)


def struct_of(columns: Sequence[pl.Series]) -> pl.Series:
    return frame_of(columns, "f").to_struct()


def fields_of(struct: pl.Series) -> list[pl.Series]:
    return struct.struct.unnest().get_columns()


def lists_of(elements: pl.Series, lengths: Ints, valid: Flags | None = None) -> pl.Series:
    """Consecutive runs of `elements` as lists."""
    values = elements.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    buffers = [_bitmap(valid), pa.py_buffer(offsets_of(lengths))]
    return pl.Series(pa.Array.from_buffers(pa.large_list(values.type), len(lengths), buffers, children=[values]))


def elements_of(lists: pl.Series) -> tuple[pl.Series, Ints]:
    """The reverse of `lists_of`: all elements in order, and each list's length (0 for NULL)."""
    return lists.explode(empty_as_null=False, keep_nulls=False), integers(lists.list.len())


def offsets_of(lengths: Ints) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def grown(values: NDArray[_Scalar], size: int, fill: Any = 0) -> NDArray[_Scalar]:
    """`values`, made longer if it is shorter than `size`. It must be an array of its own, or come from here.

    The result is the start of a much larger array, whose other pages cost nothing until they are written.
    """
    if len(values) >= size:
        return values
    room = values.base
    if not isinstance(room, np.ndarray) or len(room) < size:
        room = np.zeros(size + min(7 * size, max(size, _MOST_SPARE_ITEMS)), values.dtype)
        room[: len(values)] = values
    if fill != 0:
        room[len(values) : size] = fill
    return room[:size]
