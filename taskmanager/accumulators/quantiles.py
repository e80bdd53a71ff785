"""Accumulators that read the values at some places in an order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Floats, Ints, MutableInts, Smalls
from tailrace.common.expressions import Literal
from tailrace.common.kernels import kernel
from tailrace.common.plan.aggregation import Accumulation
from tailrace.taskmanager.accumulators.base import accumulator
from tailrace.taskmanager.accumulators.holding import Changes, Holding, InArrivalOrder, InSortedOrder
from tailrace.taskmanager.state.treap import add_copies, kth, size


class End(Holding):
    """The least, greatest, first or last value under retraction, where any value may come to the end."""

    def __init__(self, spec: Accumulation) -> None:
        by_value = spec.accumulator in ("min", "max")
        super().__init__(InSortedOrder([spec.type]) if by_value else InArrivalOrder(spec.type, retracting=True))
        self._fractions = np.array([spec.accumulator in ("max", "last")], np.float64)

    def _read(self, changes: Changes) -> pl.Series:
        ends = _quantiles(changes.slots, changes.entries, changes.copies, self._fractions, *self._held.tree())[0]
        return self._held.columns(ends)[0]


@accumulator("percentiles")
class Percentiles(Holding):
    """Takes a value, how many times it counts, and constant fractions. Gives an array with a number for each."""

    def __init__(self, spec: Accumulation, retracting: bool) -> None:
        super().__init__(InSortedOrder([t.DOUBLE]))
        self._fractions = np.array([arg.value for arg in spec.args[2:] if isinstance(arg, Literal)], np.float64)

    def _changes(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> Changes:
        return self._held.changes(slots, args[:1], arrays.integers(args[1]).clip(0) * weights.astype(np.int64))

    def _read(self, changes: Changes) -> pl.Series:
        *neighbours, places = _quantiles(
            changes.slots, changes.entries, changes.copies, self._fractions, *self._held.tree()
        )
        lower, higher = (arrays.floats(self._held.columns(entries)[0]) for entries in neighbours)
        with np.errstate(invalid="ignore", over="ignore"):
            between = (np.ceil(places) - places) * lower + (places - np.floor(places)) * higher
        numbers, width = np.where(neighbours[0] == neighbours[1], lower, between), len(self._fractions)
        held = neighbours[0][::width] >= 0
        return arrays.lists_of(arrays.from_numbers(numbers[held.repeat(width)]), held * width, held)


@kernel
def _quantiles(
    slots: Ints,
    entries: Ints,
    copies: Ints,
    fractions: Floats,
    roots: MutableInts,
    nodes: MutableInts,
    words: Ints,
    starts: Ints,
) -> tuple[Ints, Ints, Floats]:
    """After each change and for each fraction: the entries on either side of its place, and that place, from 1."""
    count, at = len(slots) * len(fractions), 0
    lower, higher, places = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.float64)
    for row, slot in enumerate(slots):
        add_copies(roots, nodes, words, starts, slot, entries[row], copies[row])
        for fraction in fractions:
            places[at] = fraction * (size(roots, nodes, slot) - 1) + 1
            whole = int(places[at])
            lower[at] = kth(roots, nodes, slot, whole - 1)
            higher[at] = lower[at] if whole == places[at] else kth(roots, nodes, slot, whole)
            at += 1
    return lower, higher, places
