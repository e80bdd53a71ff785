"""DISTINCT, for any accumulator."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints, Smalls
from tailrace.common.datatypes import DataType
from tailrace.taskmanager.accumulators.base import Accumulator
from tailrace.taskmanager.state import Bag


class Distinct(Accumulator):
    """Passes on only the first copy of a value, and only the retraction of its last."""

    def __init__(self, inner: Accumulator, types: Sequence[DataType]) -> None:
        self.skips_nulls = inner.skips_nulls
        self._inner = inner
        self._seen = Bag(types)

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        self._inner.add(slots, args, self._changes(slots, args, weights))

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        return self._inner.trace(slots, args, self._changes(slots, args, weights))

    def results(self, slots: Ints) -> pl.Series:
        return self._inner.results(slots)

    def grow(self, capacity: int) -> None:
        self._inner.grow(capacity)
        self._seen.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self._inner.clear(slots)
        self._seen.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        return self._seen.export(slots)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        slots, values, copies = Bag.unpack(slots, exported)
        self._inner.add(slots, values, self._seen.add(slots, values, copies))

    def _changes(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> Smalls:
        if weights.all():
            return self._seen.add(slots, args, weights.astype(np.int64))
        rows, changes = np.flatnonzero(weights), np.zeros_like(weights)
        changes[rows] = self._seen.add(slots[rows], arrays.gather(args, rows), weights[rows].astype(np.int64))
        return changes
