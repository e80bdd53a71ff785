"""The least and the greatest value."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Flags, Ints, MutableInts, Smalls
from tailrace.common.kernels import kernel
from tailrace.common.plan.aggregation import Accumulation
from tailrace.taskmanager.accumulators.base import Accumulator, accumulator
from tailrace.taskmanager.state import Order, Ordered, Values, distinct_slots
from tailrace.taskmanager.state.treap import add_copies, greatest, least
from tailrace.taskmanager.state.words import compare, encode


@accumulator("min", "max")
def extreme(spec: Accumulation, retracting: bool) -> Accumulator:
    return RetractableExtreme(spec) if retracting else Extreme(spec)


class RetractableExtreme(Ordered, Accumulator):
    """Keeps every value, since any may become the best."""

    def __init__(self, spec: Accumulation) -> None:
        super().__init__([Order(spec.type)])
        self._greatest = spec.accumulator == "max"

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        entries = self.lookup(slots, args).slots
        _ends(slots, entries, weights, self._greatest, *self.tree())
        self.prune(entries)

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        entries = self.lookup(slots, args).slots
        (best,) = self.values(_ends(slots, entries, weights, self._greatest, *self.tree()))
        self.prune(entries)
        return best

    def results(self, slots: Ints) -> pl.Series:
        return self.values(_ends(slots, slots, np.zeros(len(slots), np.int8), self._greatest, *self.tree()))[0]


class Extreme(Accumulator):
    """For input that only appends, where the best value so far is all there is to keep."""

    def __init__(self, spec: Accumulation) -> None:
        self._type = spec.type
        self._direction = 1 if spec.accumulator == "max" else -1
        self._best = Values([spec.type])

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        self._compete(slots, args[0], weights != 0)

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        candidates, leaders = self._compete(slots, args[0], weights != 0)
        return arrays.gather([candidates], leaders)[0]

    def results(self, slots: Ints) -> pl.Series:
        return self._best.take(slots)[0]

    def grow(self, capacity: int) -> None:
        self._best.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self._best.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        return self.results(slots)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        self._compete(slots, exported, arrays.validity(exported))

    def _compete(self, slots: Ints, values: pl.Series, counted: Flags) -> tuple[pl.Series, Ints]:
        """The candidates, which are the slots' old values and then the new ones, and the leader after each row."""
        touched, places = distinct_slots(slots)
        old = self.results(touched)
        candidates = pl.concat([old, values], rechunk=True)
        words = encode([candidates], [self._type], len(candidates))
        winners, leaders = _leaders(places, counted, arrays.validity(old), *words, self._direction)
        changed = winners >= len(touched)
        self._best.put(touched[changed], arrays.gather([candidates], winners[changed]))
        return candidates, leaders


@kernel
def _leaders(
    places: Ints, counted: Flags, had_value: Flags, words: Ints, starts: Ints, direction: int
) -> tuple[Ints, Ints]:
    old_count = len(had_value)
    winners, leaders = np.arange(old_count), np.empty(len(places), np.int64)
    for row, place in enumerate(places):
        best, rival = winners[place], old_count + row
        if counted[row] and (
            (best < old_count and not had_value[best])
            or direction * compare(words, starts[rival], starts[best], starts[best + 1]) > 0
        ):
            winners[place] = rival
        leaders[row] = winners[place]
    return winners, leaders


@kernel
def _ends(
    slots: Ints,
    entries: Ints,
    weights: Smalls,
    last: bool,
    roots: MutableInts,
    nodes: MutableInts,
    words: Ints,
    starts: Ints,
) -> Ints:
    ends = np.empty(len(slots), np.int64)
    for row, slot in enumerate(slots):
        if weights[row]:
            add_copies(roots, nodes, words, starts, slot, entries[row], weights[row])
        ends[row] = greatest(roots, nodes, slot) if last else least(roots, nodes, slot)
    return ends
