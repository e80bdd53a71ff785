"""A batch: some rows of a stream, as columns."""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.common import arrays
from tailrace.common.arrays import INT64_MAX, INT64_MIN, Flags, Ints, Smalls

# Row kinds, numbered as in Flink. The odd ones take a row back.
INSERT, UPDATE_BEFORE, UPDATE_AFTER, DELETE = range(4)

# Watermarks, in milliseconds since 1970.
START_OF_TIME = INT64_MIN
END_OF_TIME = INT64_MAX

BATCH_ROWS = 131_072
"""Enough rows to hide the cost of each call to Polars. Operators that multiply rows cut their output to this."""


@dataclass(frozen=True, slots=True)
class Batch:
    columns: Sequence[pl.Series]
    """Known by position; their names mean nothing. There may be none, as under COUNT(*)."""
    size: int
    kinds: Smalls | None = None
    """Each row's kind. None where all are INSERT."""
    stamps: Ints | None = None
    """The watermark of each row's split just before the row. None where it cannot matter."""

    def with_columns(self, columns: Sequence[pl.Series]) -> Batch:
        return Batch(columns, self.size, self.kinds, self.stamps)

    def pick(self, indices: Sequence[int]) -> list[pl.Series]:
        return [self.columns[index] for index in indices]

    def take(self, rows: Ints) -> Batch:
        return Batch(arrays.gather(self.columns, rows), len(rows), _at(self.kinds, rows), _at(self.stamps, rows))

    def filter(self, keep: Flags) -> Batch:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def slice(self, start: int, size: int) -> Batch:
        rows = slice(start, min(start + size, self.size))
        columns = [column.slice(start, size) for column in self.columns]
        return Batch(columns, rows.stop - start, _at(self.kinds, rows), _at(self.stamps, rows))

    def in_pieces(self, size: int = BATCH_ROWS) -> Iterator[Batch]:
        for start in range(0, self.size, size):
            yield self if self.size <= size else self.slice(start, size)

    def row_kinds(self) -> Smalls:
        return np.zeros(self.size, np.int8) if self.kinds is None else self.kinds

    def signs(self) -> Smalls:
        """1 for a row that is added, -1 for one that is taken back."""
        return np.ones(self.size, np.int8) if self.kinds is None else (1 - 2 * (self.kinds & 1)).astype(np.int8)

    def watermarks(self, watermark: int) -> Ints:
        """The watermark that each row meets at an operator whose own is `watermark`."""
        return np.full(self.size, watermark) if self.stamps is None else np.maximum(self.stamps, watermark)

    def bytes_held(self) -> int:
        return 8 * self.size + sum(int(column.estimated_size()) for column in self.columns)

    @staticmethod
    def concat(batches: Sequence[Batch]) -> Batch:
        if len(batches) == 1:
            return batches[0]
        parts = zip(*(batch.columns for batch in batches), strict=True)
        updating = any(batch.kinds is not None for batch in batches)
        stamped = any(batch.stamps is not None for batch in batches)
        return Batch(
            [pl.concat(part, rechunk=True) for part in parts],
            sum(batch.size for batch in batches),
            np.concatenate([batch.row_kinds() for batch in batches]) if updating else None,
            np.concatenate([batch.watermarks(START_OF_TIME) for batch in batches]) if stamped else None,
        )

    def to_ipc(self) -> bytes:
        """Through pyarrow, which copies less than Polars. On the way to it, text sheds the bytes of other rows."""
        columns = {f"c{index}": column.rechunk().to_arrow() for index, column in enumerate(self.columns)}
        extras = {"kind": self.kinds if columns else self.row_kinds(), "stamp": self.stamps}
        columns |= {
            name: arrays.from_numbers(values).to_arrow() for name, values in extras.items() if values is not None
        }
        table = pa.record_batch(columns)
        pieces = Pieces()
        with pa.ipc.new_stream(pieces, table.schema) as stream:
            stream.write_batch(table)
        return b"".join(pieces)

    @staticmethod
    def from_ipc(body: bytes | memoryview) -> Batch:
        """The columns point into `body`."""
        if body[:1] == pickle.PROTO:  # Python objects: see `streaming/records.py`.
            records: Batch = pickle.loads(body)
            return records
        table = pa.ipc.open_stream(pa.py_buffer(body)).read_next_batch()
        columns = dict(zip(table.schema.names, table.columns, strict=True))
        kinds = arrays.numbers_in(columns.pop("kind"), np.int8) if "kind" in columns else None
        stamps = arrays.numbers_in(columns.pop("stamp"), np.int64) if "stamp" in columns else None
        updating = kinds is not None and kinds.any()
        return Batch(list(map(pl.Series, columns.values())), table.num_rows, kinds if updating else None, stamps)


class Pieces(list[Any]):
    """A file that keeps what is written to it without copying."""

    closed = False
    write = list.append


def _at(values: NDArray[Any] | None, rows: Ints | slice) -> NDArray[Any] | None:
    return None if values is None else values[rows]
