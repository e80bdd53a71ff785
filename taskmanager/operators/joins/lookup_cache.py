"""What lookups have found, by key. It is no part of a checkpoint."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tailrace.common.arrays import Flags, Ints
from tailrace.common.batch import Batch
from tailrace.common.connectors._lookup import Caching
from tailrace.common.datatypes import DataType
from tailrace.taskmanager.state import KeyedState
from tailrace.taskmanager.state.row_lists import RowLists
from tailrace.taskmanager.state.slots import Numbers


class LookupCache:
    """Without `caching`, it holds only the keys of the rows that are being joined."""

    def __init__(self, key_types: Sequence[DataType], row_types: Sequence[DataType], caching: Caching | None) -> None:
        self._keys = KeyedState(key_types)
        self.found = self._keys.attach("found", RowLists(row_types))
        self._written_ms = self._keys.attach("written", Numbers())
        self._used_ms = self._keys.attach("used", Numbers())
        self._last_row = self._keys.attach("last row", Numbers())
        self._caching = caching
        self._rows = 0
        self._sweep_at_size = 0

    def slots_of(self, keys: Batch, now_ms: int) -> tuple[Ints, Ints]:
        """A slot for each key, and one row for each of the slots that are yet to be filled."""
        slots, new_rows = self._keys.lookup(keys.columns, keys.size)
        if self._caching:
            self._written_ms.values[slots[new_rows]] = self._used_ms.values[slots[new_rows]] = now_ms
            stale_rows = np.flatnonzero(self._expired(slots, self._caching, now_ms))
            stale, firsts = np.unique(slots[stale_rows], return_index=True)
            self.found.clear(stale)
            self._written_ms.values[stale] = self._used_ms.values[slots] = now_ms
            self._last_row.values[slots] = np.arange(self._rows, self._rows + keys.size)
            self._rows += keys.size
            new_rows = np.concatenate([new_rows, stale_rows[firsts]])
        return slots, new_rows

    def trim(self, filled: Ints, now_ms: int) -> None:
        """Called once the rows that asked for the `filled` slots have been joined."""
        if not (caching := self._caching):
            self._keys.release(filled)
            return
        if not caching.keeps_misses:
            self._keys.release(filled[self.found.is_empty(filled)])
        if len(self._keys) > self._sweep_at_size:
            live = self._keys.live()
            self._keys.release(live[self._expired(live, caching, now_ms)])
            self._sweep_at_size = 2 * len(self._keys)
        if 0 < caching.most_keys < len(self._keys):
            # A little more goes than must, so that a full cache is not searched for each small batch.
            live = self._keys.live()
            surplus = len(live) - caching.most_keys + caching.most_keys // 32
            self._keys.release(live[np.argpartition(self._last_row.values[live], surplus)[:surplus]])

    def _expired(self, slots: Ints, caching: Caching, now_ms: int) -> Flags:
        expired = np.zeros(len(slots), np.bool_)
        for since_ms, limit_ms in (
            (self._written_ms, caching.after_write_ms),
            (self._used_ms, caching.after_access_ms),
        ):
            if limit_ms:
                expired |= since_ms.values[slots] <= now_ms - limit_ms
        return expired
