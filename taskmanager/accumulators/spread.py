"""The sum of squared distances from the mean, by Welford's method: a sum of squares would lose small differences."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Floats, Ints, MutableFloats, Smalls
from tailrace.common.kernels import kernel
from tailrace.common.plan.aggregation import Accumulation
from tailrace.taskmanager.accumulators.base import Accumulator, accumulator

_COUNT, _MEAN, _SQUARES, _WIDTH = range(4)


@accumulator("spread")
class Spread(Accumulator):
    def __init__(self, spec: Accumulation, retracting: bool) -> None:
        self._moments: Floats = np.zeros(0)

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        self.trace(slots, args, weights)

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        counts, means = weights.astype(np.float64), arrays.floats(args[0])
        return _column(_running_squares(slots, counts, means, np.zeros(len(slots)), self._moments))

    def results(self, slots: Ints) -> pl.Series:
        return _column(self._moments[_WIDTH * slots + _SQUARES])

    def grow(self, capacity: int) -> None:
        self._moments = arrays.grown(self._moments, _WIDTH * capacity)

    def clear(self, slots: Ints) -> None:
        self._moments.reshape(-1, _WIDTH)[slots] = 0

    def export(self, slots: Ints) -> pl.Series:
        return arrays.struct_of([arrays.from_numbers(each) for each in self._moments.reshape(-1, _WIDTH)[slots].T])

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        counts, means, squares = map(arrays.floats, arrays.fields_of(exported))
        _running_squares(slots, counts, means, squares, self._moments)


def _column(squares: Floats) -> pl.Series:
    return arrays.from_numbers(np.maximum(squares, 0))  # Rounding can leave a little less after a retraction.


@kernel
def _running_squares(slots: Ints, counts: Floats, means: Floats, squares: Floats, moments: MutableFloats) -> Floats:
    """Each row is a group of values, which has a negative count if it is taken back."""
    after = np.empty(len(slots), np.float64)
    for row, slot in enumerate(slots):
        at = _WIDTH * slot
        old_count, count = moments[at + _COUNT], moments[at + _COUNT] + counts[row]
        if count == 0:
            moments[at + _MEAN], moments[at + _SQUARES] = 0, 0
        elif old_count == 0:
            moments[at + _MEAN], moments[at + _SQUARES] = means[row], squares[row]
        elif counts[row]:
            shift = counts[row] * (means[row] - moments[at + _MEAN])
            moments[at + _MEAN] += shift / count
            moments[at + _SQUARES] += squares[row] + shift * (means[row] - moments[at + _MEAN])
        moments[at + _COUNT], after[row] = count, moments[at + _SQUARES]
    return after
