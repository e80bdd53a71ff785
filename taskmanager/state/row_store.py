"""Rows addressed by number, in immutable frames."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays, physical
from tailrace.common.arrays import Ints
from tailrace.common.datatypes import DataType

_CHUNK_ROWS = 262_144


class RowStore:
    def __init__(self, types: Sequence[DataType]) -> None:
        self.size = 0
        self.bytes = 0
        self._chunks = [arrays.frame_of([physical.nulls(sql_type, 0) for sql_type in types])]
        self._whole: pl.DataFrame | None = None

    def append(self, columns: Sequence[pl.Series]) -> Ints:
        """Store copies of these rows, and return their numbers."""
        chunk = arrays.frame_of(arrays.compacted(columns))
        rows = np.arange(self.size, self.size + chunk.height)
        self.size += chunk.height
        self.bytes += 16 * chunk.height + int(chunk.estimated_size())
        # Gathering slows down with the number of chunks, so each absorbs those before it that are no larger.
        while self._chunks and self._chunks[-1].height <= chunk.height < _CHUNK_ROWS:
            chunk = self._chunks.pop().vstack(chunk).rechunk()
        self._chunks.append(chunk)
        self._whole = None
        return rows

    def take(self, rows: Ints, columns: Sequence[int] | None = None) -> list[pl.Series]:
        """These rows, with NULLs for row -1."""
        if self._whole is None:
            self._whole = pl.concat(self._chunks, rechunk=False)
        stored = self._whole.get_columns()
        return arrays.gather(stored if columns is None else [stored[index] for index in columns], rows)
