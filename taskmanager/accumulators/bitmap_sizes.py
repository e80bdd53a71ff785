"""How many numbers the union, or the symmetric difference, of bitmaps has, without listing them for each row."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints, Smalls
from tailrace.common.plan.aggregation import Accumulation
from tailrace.taskmanager.accumulators.base import Accumulator, accumulator
from tailrace.taskmanager.state import Bag, Numbers
from tailrace.taskmanager.state.bag import running_sums


@accumulator("bitmap_or_size", "bitmap_xor_size")
class BitmapSize(Accumulator):
    def __init__(self, spec: Accumulation, retracting: bool) -> None:
        self._odd = spec.accumulator == "bitmap_xor_size"
        self._numbers = Bag([t.BIGINT])
        self._sizes = Numbers()

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        self.trace(slots, args, weights)

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        numbers, lengths = arrays.elements_of(args[0])
        changes = self._count(slots.repeat(lengths), [numbers], weights.repeat(lengths).astype(np.int64))
        by_row = np.diff(arrays.offsets_of(changes)[arrays.offsets_of(lengths)])
        return arrays.from_numbers(running_sums(slots, by_row, self._sizes.values))

    def results(self, slots: Ints) -> pl.Series:
        return self._sizes.export(slots)

    def grow(self, capacity: int) -> None:
        self._numbers.grow(capacity)
        self._sizes.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self._numbers.clear(slots)
        self._sizes.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        return self._numbers.export(slots)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        slots, numbers, (copies,) = self._numbers.unpack(slots, exported)
        running_sums(slots, self._count(slots, numbers, copies), self._sizes.values)

    def _count(self, slots: Ints, numbers: Sequence[pl.Series], copies: Ints) -> Ints:
        """By how much each number changes the size."""
        entries = self._numbers.lookup(slots, numbers)
        before, after = (each & 1 if self._odd else each.clip(0, 1) for each in self._numbers.add(entries, copies))
        self._numbers.prune(entries)
        return after - before
