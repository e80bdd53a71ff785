"""A multiset of values for each slot."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints, MutableInts, Smalls
from tailrace.common.datatypes import DataType
from tailrace.common.kernels import kernel
from tailrace.taskmanager.state.keyed import KeyedState
from tailrace.taskmanager.state.lists import Lists
from tailrace.taskmanager.state.slots import Numbers, Part, distinct_slots


class Bag(Part):
    """Has an entry for each slot and value, which counts the copies. A count goes below zero if copies are owed."""

    def __init__(self, types: Sequence[DataType]) -> None:
        self.entries = KeyedState([t.BIGINT, *types])
        self.counts = self.entries.attach("count", Numbers())
        self._lists = Lists(self.entries)

    def add(self, slots: Ints, values: Sequence[pl.Series], copies: Ints) -> Smalls:
        """Add copies, or remove them. Returns 1 where a value appears in its bag, -1 where it vanishes, else 0."""
        entries, new_rows = self.entries.lookup([arrays.from_numbers(slots), *values], len(slots))
        self._lists.link(slots[new_rows], entries[new_rows])
        changes, emptied = _count(entries, copies, self.counts.values)
        if emptied:
            self._lists.remove(distinct_slots(entries[self.counts.values[entries] == 0])[0])
        return changes

    def grow(self, capacity: int) -> None:
        self._lists.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self._lists.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        """Lists of structs, each a value's columns and then its count."""
        entries, lengths = self._lists.members(slots)
        return arrays.lists_of(
            arrays.struct_of([*self.entries.keys(entries)[1:], self.counts.export(entries)]), lengths
        )

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        self.add(*self.unpack(slots, exported))

    @staticmethod
    def unpack(slots: Ints, exported: pl.Series) -> tuple[Ints, list[pl.Series], Ints]:
        """Exported bags as the arguments of `add`."""
        elements, lengths = arrays.elements_of(exported)
        *values, counts = arrays.fields_of(elements)
        return np.repeat(slots, lengths), values, arrays.integers(counts)


@kernel
def _count(entries: Ints, copies: Ints, counts: MutableInts) -> tuple[Smalls, bool]:
    changes, emptied = np.empty(len(entries), np.int8), False
    for row, entry in enumerate(entries):
        before = counts[entry]
        counts[entry] += copies[row]
        changes[row] = int(counts[entry] > 0) - int(before > 0)
        emptied |= counts[entry] == 0
    return changes, emptied
