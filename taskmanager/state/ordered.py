"""A sorted multiset for each slot.

An *entry* stands for one value in one slot, and counts its copies. Entries are slots of their own, in `entries`, and
hold whatever parts are attached there. A batch takes three steps:

    entries = ordered.lookup(slots, columns).slots     # 1. Name each row's entry. No copy is added yet.
    _my_kernel(slots, entries, signs, *ordered.tree()) # 2. Change and ask, row by row, with `treap.py`.
    ordered.prune(entries)                             # 3. Free the entries without copies, after reading their values.

    @kernel
    def _my_kernel(slots: Ints, entries: Ints, signs: Smalls,
                   roots: MutableInts, nodes: MutableInts, words: Ints, starts: Ints) -> ...:
        for row, slot in enumerate(slots):
            add_copies(roots, nodes, words, starts, slot, entries[row], signs[row])
            third = kth(roots, nodes, slot, 2)
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import NO_INTS, Ints, MutableInts
from tailrace.common.datatypes import DataType
from tailrace.common.kernels import kernel
from tailrace.taskmanager.state.keyed import Found, KeyedState
from tailrace.taskmanager.state.lists import NONE
from tailrace.taskmanager.state.slots import Numbers, Part, distinct_slots
from tailrace.taskmanager.state.treap import COPIES, WIDTH, add_copies, following, leftmost
from tailrace.taskmanager.state.words import Words, decode, encode_ordered


class Order(NamedTuple):
    """How one column of the values sorts."""

    type: DataType
    descending: bool = False
    nulls_last: bool = False


class Ordered(Part):
    def __init__(self, orders: Sequence[Order]) -> None:
        self.entries = KeyedState([])
        """Attach parts here. Its keys are in our own encoding, so read them with `values`."""
        self._orders = orders
        self._roots = Numbers(NONE)
        self._nodes: Ints = NO_INTS.copy()

    def lookup(self, slots: Ints, values: Sequence[pl.Series]) -> Found:
        """The entry of each value in its slot. A new one has no copies, and empty parts."""
        words = Words.one_each(slots)
        for column, order in zip(values, self._orders, strict=True):
            words = words.followed_by(encode_ordered(column, *order))
        found = self.entries.lookup_words(words)
        self._nodes = arrays.grown(self._nodes, WIDTH * self.entries.capacity)
        return found

    def tree(self) -> tuple[Ints, Ints, Ints, Ints]:
        """`roots`, `nodes`, `words` and `starts`, for a kernel. They hold until the next `lookup` or `prune`."""
        return self._roots.values, self._nodes, self.entries.words, self.entries.starts

    def add(self, slots: Ints, entries: Ints, copies: Ints) -> None:
        """Step 2, for those that have nothing to ask."""
        _add_all(slots, entries, copies, *self.tree())

    def prune(self, entries: Ints) -> None:
        """Free those of these entries that have no copies. They may repeat."""
        self.entries.release(distinct_slots(entries[self.copies(entries) == 0])[0])

    def copies(self, entries: Ints) -> Ints:
        return self._nodes[WIDTH * entries + COPIES]

    def values(self, entries: Ints) -> list[pl.Series]:
        """The columns of these entries, with NULLs for NONE."""
        if len(entries) and entries.min() == NONE:
            present = entries != NONE
            return arrays.gather(self.values(entries[present]), np.where(present, np.cumsum(present) - 1, NONE))
        words, cursors = self.entries.words, self.entries.starts[entries] + 1
        if any(order.descending for order in self._orders):  # Copy the runs, so as to invert no more than those.
            lengths = self.entries.ends[entries] - cursors
            offsets = arrays.offsets_of(lengths)
            words, cursors = words[np.repeat(cursors - offsets[:-1], lengths) + np.arange(offsets[-1])], offsets[:-1]
        columns = []
        for order in self._orders:
            cursors += order.nulls_last != order.descending
            columns += decode(~words if order.descending else words, cursors, [order.type])
        return columns

    def members(self, slots: Ints) -> tuple[Ints, Ints]:
        """The entries of these slots in order, owed ones too, one slot after another; and how many each slot has."""
        return _members(slots, self._roots.values, self._nodes)

    def grow(self, capacity: int) -> None:
        self._roots.grow(capacity)

    def clear(self, slots: Ints) -> None:
        entries = self.members(slots)[0]
        self._nodes[WIDTH * entries + COPIES] = 0
        self.entries.release(entries)
        self._roots.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        """Lists of structs, each a value's columns, its count, and its attached parts."""
        entries, lengths = self.members(slots)
        columns = [*self.values(entries), arrays.from_numbers(self.copies(entries))]
        table = arrays.frame_of(columns, "f").with_columns(self.entries.export(entries).get_columns())
        return arrays.lists_of(table.to_struct(), lengths)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        elements, lengths = arrays.elements_of(exported)
        table, owners = elements.struct.unnest(), np.repeat(slots, lengths)
        *values, copies = table.get_columns()[: len(self._orders) + 1]
        entries = self.lookup(owners, values).slots
        self.entries.merge(entries, table)
        self.add(owners, entries, arrays.integers(copies))
        self.prune(entries)


@kernel
def _add_all(
    slots: Ints, entries: Ints, copies: Ints, roots: MutableInts, nodes: MutableInts, words: Ints, starts: Ints
) -> None:
    for row, slot in enumerate(slots):
        add_copies(roots, nodes, words, starts, slot, entries[row], copies[row])


@kernel
def _members(slots: Ints, roots: Ints, nodes: Ints) -> tuple[Ints, Ints]:
    lengths = np.zeros(len(slots), np.int64)
    for row, slot in enumerate(slots):
        entry = leftmost(nodes, roots[slot])
        while entry != NONE:
            lengths[row] += 1
            entry = following(nodes, entry)
    entries, at = np.empty(lengths.sum(), np.int64), 0
    for slot in slots:
        entry = leftmost(nodes, roots[slot])
        while entry != NONE:
            entries[at] = entry
            at += 1
            entry = following(nodes, entry)
    return entries, lengths
