"""A list of entries for each slot."""

from __future__ import annotations

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints, MutableInts, Smalls
from tailrace.common.kernels import inlined, kernel
from tailrace.taskmanager.state.slots import Numbers, Part, Slots

NONE = -1


class Lists(Part):
    """Entries are slots of their own, in `entries`, and hold whatever parts are attached there.

    The lists are doubly linked, in the order of appending. Kernels may follow the links: NONE ends a list.
    """

    def __init__(self, entries: Slots | None = None) -> None:
        self.entries = Slots() if entries is None else entries
        self.first, self.last = Numbers(NONE), Numbers(NONE)
        self.next, self.previous, self.owner = Numbers(), Numbers(), Numbers()

    def append(self, owners: Ints) -> Ints:
        """A new, empty entry at the end of each owner's list."""
        entries = self.entries.allocate(len(owners))
        self.link(owners, entries)
        return entries

    def link(self, owners: Ints, entries: Ints) -> None:
        """Append entries that were allocated directly."""
        self._own(owners, entries)
        _link(owners, entries, *self._links())

    def unlink(self, entries: Ints) -> None:
        """Take entries off their lists, without releasing them."""
        _unlink(self.owner.values[entries], entries, *self._links())

    def remove(self, entries: Ints) -> None:
        self.unlink(entries)
        self.entries.release(entries)

    def move_to_front(self, entries: Ints) -> None:
        self.unlink(entries)
        first, last, after, before = self._links()
        _link(self.owner.values[entries], entries, last, first, before, after)

    def queue(self, owners: Ints, signs: Smalls, entries: Ints, replacing: bool = False) -> Ints:
        """In order, link the next of `entries` for each 1, and unlink the owner's first, if any, for each -1.

        When `replacing`, a 1 unlinks too. Returns those that were unlinked.
        """
        self._own(owners[signs > 0], entries)
        return _queue(owners, signs, entries, replacing, *self._links())

    def members(self, owners: Ints) -> tuple[Ints, Ints]:
        """The entries of these owners, one list after another, and the length of each list."""
        return _members(owners, self.first.values, self.next.values)

    def is_empty(self, owners: Ints) -> arrays.Flags:
        empty: arrays.Flags = self.first.values[owners] == NONE
        return empty

    def grow(self, capacity: int) -> None:
        self.first.grow(capacity)
        self.last.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self.entries.release(self.members(slots)[0])
        self.first.clear(slots)
        self.last.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        entries, lengths = self.members(slots)
        return arrays.lists_of(self.entries.export(entries).to_struct(), lengths)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        elements, lengths = arrays.elements_of(exported)
        self.entries.merge(self.append(np.repeat(slots, lengths)), elements.struct.unnest())

    def _own(self, owners: Ints, entries: Ints) -> None:
        for numbers in (self.next, self.previous, self.owner):
            numbers.grow(self.entries.capacity)
        self.owner.values[entries] = owners

    def _links(self) -> tuple[Ints, Ints, Ints, Ints]:
        return self.first.values, self.last.values, self.next.values, self.previous.values


@inlined
def make_neighbours(
    owner: int, a: int, b: int, first: MutableInts, last: MutableInts, after: MutableInts, before: MutableInts
) -> None:
    """Make `b` follow `a`. Either may be NONE, for an end of the list."""
    if a == NONE:
        first[owner] = b
    else:
        after[a] = b
    if b == NONE:
        last[owner] = a
    else:
        before[b] = a


@kernel
def _link(
    owners: Ints, entries: Ints, first: MutableInts, last: MutableInts, after: MutableInts, before: MutableInts
) -> None:
    for row, owner in enumerate(owners):
        make_neighbours(owner, last[owner], entries[row], first, last, after, before)
        make_neighbours(owner, entries[row], NONE, first, last, after, before)


@kernel
def _unlink(
    owners: Ints, entries: Ints, first: MutableInts, last: MutableInts, after: MutableInts, before: MutableInts
) -> None:
    for row, entry in enumerate(entries):
        make_neighbours(owners[row], before[entry], after[entry], first, last, after, before)


@kernel
def _queue(
    owners: Ints,
    signs: Smalls,
    entries: Ints,
    replacing: bool,
    first: MutableInts,
    last: MutableInts,
    after: MutableInts,
    before: MutableInts,
) -> Ints:
    gone, added, removed = np.empty(len(owners), np.int64), 0, 0
    for row, owner in enumerate(owners):
        if (signs[row] < 0 or replacing) and first[owner] != NONE:
            gone[removed] = first[owner]
            make_neighbours(owner, NONE, after[first[owner]], first, last, after, before)
            removed += 1
        if signs[row] > 0:
            make_neighbours(owner, last[owner], entries[added], first, last, after, before)
            make_neighbours(owner, entries[added], NONE, first, last, after, before)
            added += 1
    return gone[:removed]


@kernel
def _members(owners: Ints, first: Ints, after: Ints) -> tuple[Ints, Ints]:
    lengths = np.zeros(len(owners), np.int64)
    for row, owner in enumerate(owners):
        entry = first[owner]
        while entry != NONE:
            lengths[row] += 1
            entry = after[entry]
    entries, at = np.empty(lengths.sum(), np.int64), 0
    for owner in owners:
        entry = first[owner]
        while entry != NONE:
            entries[at] = entry
            at += 1
            entry = after[entry]
    return entries, lengths
