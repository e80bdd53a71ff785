"""A multiset of values for each slot."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints, MutableInts
from tailrace.common.datatypes import DataType
from tailrace.common.kernels import kernel
from tailrace.taskmanager.state.keyed import KeyedState
from tailrace.taskmanager.state.lists import Lists
from tailrace.taskmanager.state.slots import Numbers, Part, distinct_slots


class Bag(Part):
    """Has an entry for each slot and value, which counts the copies. A count goes below zero if copies are owed.

    Users that see the same values can share a bag, each with a count of its own.
    """

    def __init__(self, types: Sequence[DataType], counts: int = 1) -> None:
        self.entries = KeyedState([t.BIGINT, *types])
        self.counts = [self.entries.attach(f"count{index}", Numbers()) for index in range(counts)]
        self._lists = Lists(self.entries)

    def lookup(self, slots: Ints, values: Sequence[pl.Series]) -> Ints:
        """The entry of each value in its slot. A new one has no copies."""
        entries, new_rows = self.entries.lookup([arrays.from_numbers(slots), *values], len(slots))
        self._lists.link(slots[new_rows], entries[new_rows])
        return entries

    def add(self, entries: Ints, copies: Ints, count: int = 0) -> tuple[Ints, Ints]:
        """Add copies, or remove them. Returns the entry's count before and after each row."""
        after = running_sums(entries, copies, self.counts[count].values)
        return after - copies, after

    def prune(self, entries: Ints) -> None:
        """Free those of these entries that have no copies. They may repeat."""
        for counts in self.counts:
            entries = entries[counts.values[entries] == 0]
        self._lists.remove(distinct_slots(entries)[0])

    def move_to_end(self, entries: Ints) -> None:
        """A slot is exported in the order in which its entries were made or last moved."""
        moved = distinct_slots(entries[::-1].copy())[0][::-1].copy()
        self._lists.unlink(moved)
        self._lists.link(self._lists.owner.values[moved], moved)

    def members(self, slots: Ints) -> tuple[Ints, Ints]:
        return self._lists.members(slots)

    def grow(self, capacity: int) -> None:
        self._lists.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self._lists.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        """Lists of structs, each a value's columns and then its counts."""
        entries, lengths = self.members(slots)
        columns = [*self.entries.keys(entries)[1:], *(counts.export(entries) for counts in self.counts)]
        return arrays.lists_of(arrays.struct_of(columns), lengths)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        slots, values, counts = self.unpack(slots, exported)
        entries = self.lookup(slots, values)
        for count, copies in enumerate(counts):
            self.add(entries, copies, count)
        self.prune(entries)

    def unpack(self, slots: Ints, exported: pl.Series) -> tuple[Ints, list[pl.Series], list[Ints]]:
        """Exported bags as one row for each entry: its slot, its value and its counts."""
        elements, lengths = arrays.elements_of(exported)
        columns, width = arrays.fields_of(elements), len(self.entries.types) - 1
        return np.repeat(slots, lengths), columns[:width], [arrays.integers(counts) for counts in columns[width:]]


@kernel
def running_sums(slots: Ints, changes: Ints, sums: MutableInts) -> Ints:
    """Add each change to its slot's sum, and return that sum just after each row."""
    after = np.empty(len(slots), np.int64)
    for row, slot in enumerate(slots):
        after[row] = sums[slot] = sums[slot] + changes[row]
    return after
