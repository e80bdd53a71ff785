"""A list of rows for each slot."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints, Smalls
from tailrace.common.datatypes import DataType
from tailrace.taskmanager.state.keyed import KeyedState
from tailrace.taskmanager.state.lists import Lists
from tailrace.taskmanager.state.slots import distinct_slots
from tailrace.taskmanager.state.values import Values


class RowLists(Lists):
    """Each entry holds a row, in `rows`."""

    def __init__(self, types: Sequence[DataType]) -> None:
        super().__init__()
        self.rows = self.entries.attach("row", Values(types))

    def add(self, owners: Ints, columns: Sequence[pl.Series]) -> Ints:
        entries = self.append(owners)
        self.rows.put(entries, columns)
        return entries


class RetractableRowLists(RowLists):
    """Can find a row by its values, to take it back. The index is not part of a snapshot, but built again from one."""

    def __init__(self, types: Sequence[DataType], key: Sequence[int] | None = None) -> None:
        """With a `key`, those columns alone find a row, and a new row replaces the one that they find."""
        super().__init__(types)
        self._replacing = key is not None
        self._key = range(len(types)) if key is None else key
        self._index = KeyedState([t.BIGINT, *(types[column] for column in self._key)])
        self._copies = self._index.attach("copies", Lists(self.entries))

    def follow(self, owners: Ints, columns: Sequence[pl.Series], signs: Smalls, added: Ints) -> None:
        """Take a changelog, whose new rows have just been `added`. A retraction removes the oldest copy, if any."""
        key = [arrays.from_numbers(owners), *(columns[column] for column in self._key)]
        values = self._index.lookup(key, len(owners)).slots
        super().remove(self._copies.queue(values, signs, added, self._replacing))
        self._forget_unused(values[signs < 0])

    def remove(self, entries: Ints) -> None:
        self._copies.unlink(entries)
        self._forget_unused(self._copies.owner.values[entries])
        super().remove(entries)

    def clear(self, slots: Ints) -> None:
        self.remove(self.members(slots)[0])

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        assert self.is_empty(slots).all()
        super().merge(slots, exported)
        entries, lengths = self.members(slots)
        self.follow(np.repeat(slots, lengths), self.rows.take(entries), np.ones(len(entries), np.int8), entries)

    def _forget_unused(self, values: Ints) -> None:
        self._index.release(distinct_slots(values[self._copies.is_empty(values)])[0])
