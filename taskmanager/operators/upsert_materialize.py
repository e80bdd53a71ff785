"""The last guard of a keyed sink, for changes that come in no fixed order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints, MutableInts, Smalls
from tailrace.common.batch import DELETE, INSERT, UPDATE_AFTER, Batch
from tailrace.common.datatypes import DataType
from tailrace.common.kernels import kernel
from tailrace.common.plan.keyed_changes import UpsertMaterialize
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.state import KeyedState, Lists, Numbers, Part, Values, distinct_slots
from tailrace.taskmanager.state.lists import NONE, make_neighbours


@runs(UpsertMaterialize)
class MaterializeUpserts(Operator):
    def __init__(self, op: UpsertMaterialize, context: Context) -> None:
        types = context.vertex.types
        identity = [index for index in range(len(types)) if index not in {*op.keys, *op.unstable}]
        self._key_columns = op.keys
        self._keys = context.keyed_state("keys", [types[key] for key in op.keys], op.ttl_ms)
        self._claims = self._keys.attach("claims", _Claims(types, identity))

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        slots = self._keys.lookup(batch.pick(self._key_columns), batch.size).slots
        changes = self._claims.apply(slots, batch.columns, batch.signs().astype(np.int64))
        touched = distinct_slots(slots)[0]
        self._keys.release(touched[self._claims.lists.is_empty(touched)])
        if changes.size:
            yield changes


class _Claims(Part):
    """The distinct rows of each key, newest last. A retraction finds its row by hashing, however many the key has."""

    def __init__(self, types: Sequence[DataType], identity: Sequence[int]) -> None:
        self._identity = identity
        self._entries = KeyedState([t.BIGINT, *(types[index] for index in identity)])
        self._copies = self._entries.attach("copies", Numbers())
        self._rows = self._entries.attach("row", Values(types))
        self._added_by = self._entries.attach("added by", Numbers(NONE))  # A row of the batch; NONE between batches.
        self.lists = Lists(self._entries)

    def apply(self, slots: Ints, columns: Sequence[pl.Series], copies: Ints) -> Batch:
        """Add or remove copies of rows, and give the upserts that follow."""
        identity = [arrays.from_numbers(slots), *(columns[index] for index in self._identity)]
        entries, lists = self._entries.lookup(identity, len(slots)).slots, self.lists
        lists.next.grow(self._entries.capacity)
        lists.previous.grow(self._entries.capacity)
        links = (lists.first.values, lists.last.values, lists.next.values, lists.previous.values)
        shown, rows, kinds = _follow(slots, entries, copies, self._copies.values, self._added_by.values, *links)

        stored = np.flatnonzero(rows == NONE)
        rows[stored] = len(slots) + np.arange(len(stored))
        versions = [pl.concat(pair) for pair in zip(columns, self._rows.take(shown[stored]), strict=True)]
        touched = distinct_slots(entries)[0]
        alive = self._copies.values[touched] > 0
        added = touched[alive & (self._added_by.values[touched] != NONE)]
        self._rows.put(added, arrays.gather(columns, self._added_by.values[added]))
        self._added_by.clear(added)
        self._entries.release(touched[~alive])
        return Batch(arrays.gather(versions, rows), len(rows), kinds)

    def grow(self, capacity: int) -> None:
        self.lists.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self.lists.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        """Lists of structs, each a row's columns and then its number of copies."""
        entries, lengths = self.lists.members(slots)
        return arrays.lists_of(arrays.struct_of([*self._rows.take(entries), self._copies.export(entries)]), lengths)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        elements, lengths = arrays.elements_of(exported)
        *columns, copies = arrays.fields_of(elements)
        self.apply(slots.repeat(lengths), columns, arrays.integers(copies))


@kernel
def _follow(
    slots: Ints,
    entries: Ints,
    changes: Ints,
    copies: MutableInts,
    added_by: MutableInts,
    first: MutableInts,
    last: MutableInts,
    after: MutableInts,
    before: MutableInts,
) -> tuple[Ints, Ints, Smalls]:
    """For each row to emit: its entry, the row of the batch that holds it if one does, and its kind."""
    shown, rows, kinds = np.empty_like(slots), np.empty_like(slots), np.empty(len(slots), np.int8)
    count = 0
    for row, entry in enumerate(entries):
        slot, adding = slots[row], changes[row] > 0
        newest = last[slot]
        if copies[entry] > 0 and (adding or copies[entry] == 1):
            make_neighbours(slot, before[entry], after[entry], first, last, after, before)
        copies[entry] = max(copies[entry] + changes[row], 0)  # As in Flink, an unknown row is not owed.
        if adding:
            make_neighbours(slot, last[slot], entry, first, last, after, before)
            make_neighbours(slot, entry, NONE, first, last, after, before)
            added_by[entry] = row
        if adding or last[slot] != newest:
            shown[count] = newest if last[slot] == NONE else last[slot]
            rows[count] = added_by[shown[count]]
            kinds[count] = INSERT if newest == NONE else DELETE if last[slot] == NONE else UPDATE_AFTER
            count += 1
    return shown[:count], rows[:count], kinds[:count]
