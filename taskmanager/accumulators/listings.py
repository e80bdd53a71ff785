"""Accumulators that read all of a slot's values."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Flags, Ints, MutableInts, Smalls
from tailrace.common.errors import DataError
from tailrace.common.kernels import kernel
from tailrace.common.plan.aggregation import Accumulation
from tailrace.taskmanager.accumulators.base import accumulator
from tailrace.taskmanager.accumulators.holding import Changes, Holding, InArrivalOrder, InSortedOrder
from tailrace.taskmanager.state import distinct_slots
from tailrace.taskmanager.state.lists import NONE
from tailrace.taskmanager.state.treap import add_copies, copies_of, following, least


class Listing(Holding):
    @abstractmethod
    def _assemble(self, columns: list[pl.Series], counts: Ints, lengths: Ints) -> pl.Series:
        """The results, from the values and counts of one listing after another."""

    def _read(self, changes: Changes) -> pl.Series:
        entries, counts, lengths = _listings(*changes, *self._held.tree())
        different, places = distinct_slots(entries)
        return self._assemble(arrays.gather(self._held.columns(different), places), counts, lengths)


@accumulator("array", "array_with_nulls")
class Array(Listing):
    """The values in order of arrival, or NULL if there are none."""

    def __init__(self, spec: Accumulation, retracting: bool) -> None:
        super().__init__(InArrivalOrder(spec.args[0].type, retracting))
        self.skips_nulls = spec.accumulator == "array"

    def _assemble(self, columns: list[pl.Series], counts: Ints, lengths: Ints) -> pl.Series:
        return arrays.lists_of(columns[0], lengths, lengths > 0)


@accumulator("multiset")
class Multiset(Listing):
    def __init__(self, spec: Accumulation, retracting: bool) -> None:
        super().__init__(InSortedOrder([spec.args[0].type]))

    def _assemble(self, columns: list[pl.Series], counts: Ints, lengths: Ints) -> pl.Series:
        return arrays.lists_of(arrays.struct_of([*columns, arrays.from_numbers(counts.astype(np.int32))]), lengths)


@accumulator("members")
class Members(Listing):
    """Takes a key and the text of a JSON object's member, and gives those texts in the order of their keys."""

    skips_nulls = False

    def __init__(self, spec: Accumulation, retracting: bool) -> None:
        super().__init__(InSortedOrder([t.STRING, t.STRING]))

    def _assemble(self, columns: list[pl.Series], counts: Ints, lengths: Ints) -> pl.Series:
        keys, texts = columns
        if keys.null_count():
            raise DataError("A key of JSON_OBJECTAGG is NULL.\n  Filter such rows out first.")
        owners, repeated = np.arange(len(lengths)).repeat(lengths), counts > 1
        repeated[1:] |= arrays.truths(keys[1:] == keys[:-1]) & (owners[1:] == owners[:-1])
        if repeated.any():
            key = keys[int(repeated.argmax())]
            raise DataError(f"JSON_OBJECTAGG got the key '{key}' twice.\n  Duplicate keys are not allowed in a group.")
        return arrays.lists_of(texts, lengths)


@accumulator("bitmap_and", "bitmap_or", "bitmap_xor")
class Bitmaps(Listing):
    """Counts the bitmaps that hold each number. All are taken to hold -1, whose count is then that of the bitmaps."""

    def __init__(self, spec: Accumulation, retracting: bool) -> None:
        super().__init__(InSortedOrder([t.BIGINT]))
        self._name = spec.accumulator

    def _changes(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> Changes:
        elements, lengths = arrays.elements_of(args[0])
        numbers = np.insert(arrays.integers(elements), np.cumsum(lengths), -1)
        rows = np.arange(len(slots)).repeat(lengths + 1)
        changes = self._held.changes(slots[rows], [arrays.from_numbers(numbers)], weights[rows].astype(np.int64))
        return changes._replace(shown=numbers < 0)

    def _assemble(self, columns: list[pl.Series], counts: Ints, lengths: Ints) -> pl.Series:
        numbers, owners = arrays.integers(columns[0]), np.arange(len(lengths)).repeat(lengths)
        bitmaps = np.zeros(len(lengths), np.int64)
        bitmaps[owners[numbers < 0]] = counts[numbers < 0]
        kept = (numbers >= 0) & (bitmaps[owners] > 0)
        if self._name != "bitmap_or":
            kept &= counts == bitmaps[owners] if self._name == "bitmap_and" else counts % 2 == 1
        sizes = np.bincount(owners[kept], minlength=len(lengths))
        return arrays.lists_of(arrays.from_numbers(numbers[kept]), sizes, bitmaps > 0)


@kernel
def _listings(
    slots: Ints,
    entries: Ints,
    copies: Ints,
    shown: Flags,
    roots: MutableInts,
    nodes: MutableInts,
    words: Ints,
    starts: Ints,
) -> tuple[Ints, Ints, Ints]:
    """The entries that the slot holds after each change that is shown, their counts, and the length of each listing."""
    listed, counts, at = np.empty(len(slots), np.int64), np.empty(len(slots), np.int64), 0
    lengths = np.zeros(len(slots), np.int64)
    for row, slot in enumerate(slots):
        add_copies(roots, nodes, words, starts, slot, entries[row], copies[row])
        entry = least(roots, nodes, slot) if shown[row] else NONE
        while entry != NONE:
            if at == len(listed):
                listed, counts = np.concatenate((listed, listed)), np.concatenate((counts, counts))
            if copies_of(nodes, entry) > 0:
                listed[at], counts[at] = entry, copies_of(nodes, entry)
                at += 1
                lengths[row] += 1
            entry = following(nodes, entry)
    return listed[:at], counts[:at], lengths[shown]
