"""All the rows of each slot, in order, under additions and retractions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Flags, Ints, MutableInts, Smalls
from tailrace.common.batch import Batch
from tailrace.common.kernels import kernel
from tailrace.common.plan.node import Field, Time
from tailrace.common.plan.ranking import RankOrder
from tailrace.common.plan.sorting import key_columns
from tailrace.taskmanager.state.keyed import KeyedState
from tailrace.taskmanager.state.lists import NONE
from tailrace.taskmanager.state.ordered import Order, Ordered
from tailrace.taskmanager.state.slots import Numbers, Part, distinct_slots
from tailrace.taskmanager.state.treap import add_copies
from tailrace.taskmanager.state.values import Values


class RankedRows(Part):
    """Each row is an entry of `ordered`, with its arrival as the last sort key. A retraction takes its oldest copy.

    A batch takes the three steps of `ordered.py`: `entries_of`, a kernel on `ordered.tree()`, and `prune`.
    """

    def __init__(self, fields: Sequence[Field], order: RankOrder) -> None:
        self._sort_columns = key_columns(order.keys)
        orders = [Order(fields[key.column].type, key.descending, key.nulls_last) for key in order.keys]
        self.ordered = Ordered([*orders, Order(t.BIGINT, order.newest_first, order.newest_first)])
        entries = self.ordered.entries
        self.rows = entries.attach("row", Values([field.type for field in fields]))
        self._arrivals = entries.attach("arrival", Numbers())
        self._added = 0  # Only the order matters, and a restore adds the rows in that order again.
        self._content = entries.attach("content", Numbers())
        self._next_copy = entries.attach("next copy", Numbers(NONE))

        # A retraction has its own processing time, so that is no part of a row's content.
        self._compared = [index for index, field in enumerate(fields) if field.time is not Time.PROCTIME]
        self._contents = KeyedState([t.BIGINT, *(fields[index].type for index in self._compared)])
        self._oldest_copy = self._contents.attach("oldest", Numbers(NONE))
        self._newest_copy = self._contents.attach("newest", Numbers())

    def entries_of(self, slots: Ints, batch: Batch) -> Ints:
        """The entry that each row adds or retracts. NONE for the retraction of a row that is not there."""
        adds = batch.signs() > 0
        added, entries = batch.filter(adds), np.full(batch.size, NONE)
        arrivals, self._added = self._added + np.arange(added.size), self._added + added.size
        sort_keys = [*added.pick(self._sort_columns), arrays.from_numbers(arrivals)]
        entries[adds] = new = self.ordered.lookup(slots[adds], sort_keys).slots
        self._arrivals.values[new] = arrivals
        self.rows.put(new, added.columns)

        contents = self._contents.lookup([arrays.from_numbers(slots), *batch.pick(self._compared)], batch.size).slots
        self._content.values[new] = contents[adds]
        _queue_copies(contents, entries, self._oldest_copy.values, self._newest_copy.values, self._next_copy.values)
        self._contents.release(distinct_slots(contents[self._oldest_copy.values[contents] == NONE])[0])
        return entries

    def prune(self, entries: Ints) -> None:
        self.ordered.prune(entries[entries != NONE])

    def change(self, slots: Ints, batch: Batch) -> None:
        """All three steps, for a caller that asks nothing between rows."""
        entries = self.entries_of(slots, batch)
        _change(slots, entries, batch.signs(), *self.ordered.tree())
        self.prune(entries)

    def is_empty(self, slots: Ints) -> Flags:
        empty: Flags = self.ordered.tree()[0][slots] == NONE
        return empty

    def grow(self, capacity: int) -> None:
        self.ordered.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self._contents.release(distinct_slots(self._content.values[self.ordered.members(slots)[0]])[0])
        self.ordered.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        """Lists of rows, in the order of arrival."""
        entries, lengths = self.ordered.members(slots)
        order = np.lexsort([self._arrivals.values[entries], np.repeat(np.arange(len(slots)), lengths)])
        return arrays.lists_of(self.rows.export(entries[order]), lengths)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        rows, lengths = arrays.elements_of(exported)
        columns = arrays.fields_of(rows) if rows.dtype == pl.Struct else []
        self.change(np.repeat(slots, lengths), Batch(columns, len(rows)))


@kernel
def _queue_copies(
    contents: Ints, entries: MutableInts, oldest: MutableInts, newest: MutableInts, next_copy: MutableInts
) -> None:
    """Queue each new entry behind its equals, and fill in the entries of retractions from the front."""
    for row, content in enumerate(contents):
        if entries[row] != NONE:
            if oldest[content] == NONE:
                oldest[content] = entries[row]
            else:
                next_copy[newest[content]] = entries[row]
            newest[content] = entries[row]
        elif oldest[content] != NONE:
            entries[row] = oldest[content]
            oldest[content] = next_copy[entries[row]]


@kernel
def _change(
    slots: Ints, entries: Ints, signs: Smalls, roots: MutableInts, nodes: MutableInts, words: Ints, starts: Ints
) -> None:
    for row, entry in enumerate(entries):
        if entry != NONE:
            add_copies(roots, nodes, words, starts, slots[row], entry, signs[row])
