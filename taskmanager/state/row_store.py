"""Rows addressed by number, in immutable frames."""

from __future__ import annotations

import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays, physical
from tailrace.common.arrays import Ints
from tailrace.common.checkpoints.metadata import StoredFile
from tailrace.common.checkpoints.tables import REFERENCE, mapped_frame
from tailrace.common.datatypes import DataType

_CHUNK_ROWS = 262_144
_WORTH_A_FILE_BYTES = 1 << 20


@dataclass
class Chunk:
    frame: pl.DataFrame
    bytes: int
    file: StoredFile | None = None
    """Where a checkpoint has put it."""
    spilled: bool = False

    @property
    def is_final(self) -> bool:
        """Merging it would load it again, or have the next checkpoint write it again."""
        return self.spilled or (self.file is not None and self.bytes >= _WORTH_A_FILE_BYTES)


_referenced: ContextVar[list[list[Chunk]] | None] = ContextVar("referenced", default=None)


@contextmanager
def referenced_stores() -> Iterator[list[list[Chunk]]]:
    """Meanwhile, exports refer to the rows of large stores instead of copying them. The list gets their chunks."""
    stores: list[list[Chunk]] = []
    token = _referenced.set(stores)
    try:
        yield stores
    finally:
        _referenced.reset(token)


class RowStore:
    all: ClassVar[weakref.WeakSet[RowStore]] = weakref.WeakSet()

    def __init__(self, types: Sequence[DataType]) -> None:
        self.size = 0
        self.bytes = 0
        self._chunks = [Chunk(arrays.frame_of([physical.nulls(sql_type, 0) for sql_type in types]), 0)]
        self._whole: pl.DataFrame | None = None
        self._taken = 0
        self.all.add(self)

    def append(self, columns: Sequence[pl.Series]) -> Ints:
        """Store copies of these rows, and return their numbers."""
        frame = arrays.frame_of(arrays.compacted(columns))
        chunk = Chunk(frame, 16 * frame.height + int(frame.estimated_size()))
        rows = np.arange(self.size, self.size + frame.height)
        self.size += frame.height
        self.bytes += chunk.bytes
        # Gathering slows down with the number of chunks, so each absorbs those before it that are not much larger.
        while (
            self._chunks
            and not (last := self._chunks[-1]).is_final
            and last.frame.height < min(2 * chunk.frame.height, _CHUNK_ROWS)
        ):
            chunk = Chunk(self._chunks.pop().frame.vstack(chunk.frame).rechunk(), last.bytes + chunk.bytes)
        self._chunks.append(chunk)
        self._whole = None
        return rows

    def take(self, rows: Ints, columns: Sequence[int] | None = None) -> list[pl.Series]:
        """These rows, with NULLs for row -1."""
        if self._whole is None:
            self._whole = pl.concat([chunk.frame for chunk in self._chunks], rechunk=False)
            self._taken = 0
        self._taken += len(rows)
        if self._taken > self.size and not any(chunk.spilled for chunk in self._chunks):
            self._whole = self._whole.rechunk()  # One chunk is quicker to gather from, and by now the copy pays.
        stored = self._whole.get_columns()
        return arrays.gather(stored if columns is None else [stored[index] for index in columns], rows)

    def references(self, rows: Ints) -> pl.Series | None:
        """What stands for these rows in a snapshot, if one is being taken and they are many."""
        stores = _referenced.get()
        if stores is None or self.bytes < _WORTH_A_FILE_BYTES or not len(rows):
            return None
        stores.append(list(self._chunks))
        numbers = (np.full(len(rows), len(stores) - 1, np.int16), rows)
        return pl.DataFrame(dict(zip(REFERENCE, numbers, strict=True))).to_struct()

    def spillable_bytes(self) -> int:
        return sum(chunk.bytes for chunk in self._spillable())

    def spill(self, folder: Path) -> None:
        """Move the rows to files without names, which are mapped, and which go when the rows do or the process dies."""
        for chunk in self._spillable():
            with tempfile.NamedTemporaryFile(dir=folder, prefix="spill-") as file:
                chunk.frame.write_ipc(file.name, compat_level=pl.CompatLevel.newest())
                with pa.memory_map(file.name) as mapped:
                    chunk.frame, chunk.spilled = mapped_frame(mapped), True
        self._whole = None

    def _spillable(self) -> list[Chunk]:
        return [chunk for chunk in self._chunks if not chunk.spilled and chunk.bytes >= _WORTH_A_FILE_BYTES]
