"""A row of any types for each slot."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import BATCH_ROWS
from tailrace.common.datatypes import DataType
from tailrace.taskmanager.state.row_store import RowStore
from tailrace.taskmanager.state.slots import Numbers, Part

_SLACK_BYTES = 4 << 20


class Values(Part):
    """An empty slot reads as NULLs. Rows that were replaced or cleared are dropped once they are most of the store."""

    def __init__(self, types: Sequence[DataType]) -> None:
        self._types = types
        self._store = RowStore(types)
        self._rows = Numbers(empty=-1)
        self._next_check_bytes = _SLACK_BYTES

    def put(self, slots: Ints, columns: Sequence[pl.Series]) -> None:
        if columns and len(slots):
            self._rows.values[slots] = self._store.append(columns)
            if self._store.bytes > self._next_check_bytes:
                self._drop_dead_rows()

    def take(self, slots: Ints, columns: Sequence[int] | None = None) -> list[pl.Series]:
        """The rows of these slots, or only some of their columns. Slot -1 reads as NULLs."""
        if not self._types or (columns is not None and not len(columns)):
            return []
        if slots.min(initial=0) >= 0:
            return self._store.take(self._rows.values[slots], columns)
        rows = np.full(len(slots), -1)
        present = slots >= 0
        rows[present] = self._rows.values[slots[present]]
        return self._store.take(rows, columns)

    def grow(self, capacity: int) -> None:
        self._rows.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self._rows.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        if not self._types:
            return pl.Series().clear(len(slots))
        references = self._store.references(self._rows.values[slots])
        return arrays.struct_of(self.take(slots)) if references is None else references

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        self.put(slots, arrays.fields_of(exported) if self._types else [])

    def _drop_dead_rows(self) -> None:
        live = np.flatnonzero(self._rows.values >= 0)
        if 2 * len(live) < self._store.size:
            live = live[np.argsort(self._rows.values[live])]
            old, self._store = self._store, RowStore(self._types)
            for start in range(0, len(live), BATCH_ROWS):
                slots = live[start : start + BATCH_ROWS]
                self._rows.values[slots] = self._store.append(old.take(self._rows.values[slots]))
        self._next_check_bytes = self._store.bytes * 3 // 2 + _SLACK_BYTES
