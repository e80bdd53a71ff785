"""Accumulators that hold on to every value, in sorted order or in order of arrival. They differ in what they read."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Flags, Ints, Smalls
from tailrace.common.datatypes import DataType
from tailrace.taskmanager.accumulators.base import Accumulator
from tailrace.taskmanager.state import Bag, Lists, Order, Ordered, Values
from tailrace.taskmanager.state.lists import NONE


class Changes(NamedTuple):
    """Copies to add to entries, in order. The entry means nothing where `copies` is 0."""

    slots: Ints
    entries: Ints
    copies: Ints
    shown: Flags
    """The changes after which a result is read: the last of each row."""


class InSortedOrder(Ordered):
    def __init__(self, types: Sequence[DataType]) -> None:
        super().__init__([Order(each) for each in types])

    def changes(self, slots: Ints, values: Sequence[pl.Series], copies: Ints) -> Changes:
        return Changes(slots, self.lookup(slots, values).slots, copies, np.ones(len(slots), np.bool_))

    def columns(self, entries: Ints) -> list[pl.Series]:
        return self.values(entries)

    def settle(self, changes: Changes) -> None:
        self.prune(changes.entries)


class InArrivalOrder(Ordered):
    """Each copy has an entry, which sorts by a running number. As in Flink, a retraction takes the oldest copy."""

    def __init__(self, value_type: DataType, retracting: bool) -> None:
        super().__init__([Order(t.BIGINT)])
        self._retracting = retracting
        self._arrived = 0  # Only the order matters, so a restore can count afresh.
        self._values = self.entries.attach("value", Values([value_type]))
        self._bag = Bag([value_type])
        self._queues = Lists(self.entries)
        """For each value in the bag, the entries of its copies."""

    def changes(self, slots: Ints, values: Sequence[pl.Series], copies: Ints) -> Changes:
        """`copies` are -1, 0 or 1."""
        entries = np.full(len(slots), NONE)
        if self._retracting:
            kinds = self._bag.lookup(slots, values)
            before, after = self._bag.add(kinds, copies)
            copies = np.maximum(after, 0) - np.maximum(before, 0)  # A copy that was owed is never held.
        added = np.flatnonzero(copies > 0)
        numbers = arrays.from_numbers(np.arange(self._arrived, self._arrived + len(added)))
        self._arrived += len(added)
        entries[added] = self.lookup(slots[added], [numbers]).slots
        self._values.put(entries[added], arrays.gather(values, added))
        if self._retracting:
            rows = np.flatnonzero(copies)
            self._queues.grow(self._bag.entries.capacity)
            entries[copies < 0] = self._queues.queue(kinds[rows], copies[rows].astype(np.int8), entries[added])
            self._bag.prune(kinds)
        return Changes(slots, entries, copies, np.ones(len(slots), np.bool_))

    def columns(self, entries: Ints) -> list[pl.Series]:
        return self._values.take(entries)

    def settle(self, changes: Changes) -> None:
        self.prune(changes.entries[changes.copies < 0])

    def grow(self, capacity: int) -> None:
        super().grow(capacity)
        self._bag.grow(capacity)

    def clear(self, slots: Ints) -> None:
        if self._retracting:
            self._queues.unlink(self.members(slots)[0])
            self._bag.clear(slots)
        super().clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        """Lists of a value and -1 for each copy that is owed, and then of a value and 1 for each that is held."""
        held, held_lengths = self.members(slots)
        kinds, kind_lengths = self._bag.members(slots)
        debts = np.maximum(-self._bag.counts[0].values[kinds], 0)
        rows, owed = np.arange(len(slots)), np.repeat(kinds, debts)
        owners = np.concatenate([rows.repeat(kind_lengths).repeat(debts), rows.repeat(held_lengths)])
        values = pl.concat([self._bag.entries.keys(owed)[1], *self.columns(held)])
        copies = arrays.from_numbers(np.repeat([-1, 1], [len(owed), len(held)]))
        elements = arrays.struct_of(arrays.gather([values, copies], np.argsort(owners, kind="stable")))
        return arrays.lists_of(elements, np.bincount(owners, minlength=len(slots)))

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        slots, values, (copies,) = self._bag.unpack(slots, exported)
        changes = self.changes(slots, values, copies)
        self.add(slots, changes.entries, changes.copies)
        self.settle(changes)


class Holding(Accumulator):
    def __init__(self, held: InSortedOrder | InArrivalOrder) -> None:
        self._held = held
        self.keeps_order = isinstance(held, InArrivalOrder)

    def _changes(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> Changes:
        return self._held.changes(slots, args, weights.astype(np.int64))

    @abstractmethod
    def _read(self, changes: Changes) -> pl.Series:
        """Make the changes, and read the slot's result after each that is shown."""

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        changes = self._changes(slots, args, weights)
        self._held.add(changes.slots, changes.entries, changes.copies)
        self._held.settle(changes)

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        changes = self._changes(slots, args, weights)
        results = self._read(changes)
        self._held.settle(changes)
        return results

    def results(self, slots: Ints) -> pl.Series:
        nothing = np.zeros(len(slots), np.int64)
        return self._read(Changes(slots, nothing, nothing, np.ones(len(slots), np.bool_)))

    def grow(self, capacity: int) -> None:
        self._held.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self._held.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        return self._held.export(slots)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        self._held.merge(slots, exported)
