"""DISTINCT, for any accumulator."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints, MutableInts, Smalls
from tailrace.common.datatypes import DataType
from tailrace.common.kernels import kernel
from tailrace.taskmanager.accumulators.base import Accumulator
from tailrace.taskmanager.state import Bag, Part

_MARKS_PER_WORD = 63


class Distinct(Part):
    """Holds accumulators with the same arguments, so that each row is looked up once for all of them.

    A *lane* is those that also take the same rows. It counts the copies of each value, or where rows are never taken
    back, has one bit to mark the values that it has seen.
    """

    def __init__(self, lanes: Sequence[Sequence[Accumulator]], types: Sequence[DataType], retracting: bool) -> None:
        self._lanes = lanes
        self._retracting = retracting
        self._seen = Bag(types, len(lanes) if retracting else -(-len(lanes) // _MARKS_PER_WORD))
        self._parts: list[Part] = [self._seen, *(accumulator for lane in lanes for accumulator in lane)]

    def sift(self, slots: Ints, args: Sequence[pl.Series], weights: Sequence[Smalls]) -> list[Smalls]:
        """Each lane's weights, left only for the first copy of a value and for the retraction of its last."""
        wanted = np.logical_or.reduce(weights)
        if wanted.all():
            return self._changes(slots, args, weights)
        rows, changes = np.flatnonzero(wanted), np.zeros((len(weights), len(slots)), np.int8)
        changes[:, rows] = self._changes(slots[rows], arrays.gather(args, rows), [each[rows] for each in weights])
        return list(changes)

    def grow(self, capacity: int) -> None:
        for part in self._parts:
            part.grow(capacity)

    def clear(self, slots: Ints) -> None:
        for part in self._parts:
            part.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        return self._seen.export(slots)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        slots, values, counts = self._seen.unpack(slots, exported)
        if not self._retracting:
            places = (divmod(lane, _MARKS_PER_WORD) for lane in range(len(self._lanes)))
            counts = [counts[word] >> bit & 1 for word, bit in places]
        for lane, changes in zip(self._lanes, self._changes(slots, values, counts), strict=True):
            for accumulator in lane:
                accumulator.add(slots, values, changes)

    def _changes(self, slots: Ints, args: Sequence[pl.Series], copies: Sequence[Smalls | Ints]) -> list[Smalls]:
        entries = self._seen.lookup(slots, args)
        follow = self._count if self._retracting else self._mark
        changes = [follow(entries, each, lane) for lane, each in enumerate(copies)]
        if self._retracting:
            if self._lanes[0][0].keeps_order:  # So that a restore brings values back in the same order.
                self._seen.move_to_end(entries[changes[0] > 0])
            self._seen.prune(entries)
        return changes

    def _count(self, entries: Ints, copies: Smalls | Ints, lane: int) -> Smalls:
        before, after = self._seen.add(entries, copies.astype(np.int64), lane)
        return (after > 0).view(np.int8) - (before > 0).view(np.int8)

    def _mark(self, entries: Ints, copies: Smalls | Ints, lane: int) -> Smalls:
        word, bit = divmod(lane, _MARKS_PER_WORD)
        return _first_sights(entries, copies.astype(np.int8, copy=False), bit, self._seen.counts[word].values)


@kernel
def _first_sights(entries: Ints, weights: Smalls, bit: int, marks: MutableInts) -> Smalls:
    first = np.empty(len(entries), np.int8)
    for row, entry in enumerate(entries):
        first[row] = weights[row] & ~(marks[entry] >> bit)
        marks[entry] |= int(np.int64(weights[row])) << bit
    return first
