"""What depends on a row's place in an OVER window. Rows come in order, and none is taken back."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints, MutableInts, Smalls
from tailrace.common.expressions import Literal
from tailrace.common.kernels import kernel
from tailrace.common.plan.aggregation import Accumulation
from tailrace.taskmanager.accumulators.base import Accumulator, accumulator
from tailrace.taskmanager.accumulators.sums import Count
from tailrace.taskmanager.state import Numbers, distinct_slots
from tailrace.taskmanager.state.sliding_rows import SlidingRows
from tailrace.taskmanager.state.words import compare, encode

accumulator("row_number")(Count)


class _ByPlace(Accumulator):
    skips_nulls = False

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        self.trace(slots, args, weights)

    def results(self, slots: Ints) -> pl.Series:
        raise AssertionError("Only a row has a place.")


@accumulator("rank", "dense_rank")
class Rank(Numbers, _ByPlace):
    """Is fed the sort keys, with all rows that tie in one call. Counts rows, or for DENSE_RANK different keys."""

    def __init__(self, spec: Accumulation, retracting: bool) -> None:
        super().__init__()
        self._types = [arg.type for arg in spec.args]
        self._dense = spec.accumulator == "dense_rank"

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        keys = encode(args, self._types, len(slots))
        return arrays.from_numbers(_ranks(*distinct_slots(slots), *keys, self._dense, self.values))


@accumulator("lag")
class Lag(SlidingRows, _ByPlace):
    """Holds the last `offset` values. The one that a row pushes out is its result."""

    def __init__(self, spec: Accumulation, retracting: bool) -> None:
        offset = spec.args[1]
        assert isinstance(offset, Literal)
        super().__init__([spec.type], offset.value - 1)
        self._offset = offset.value

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        values, _, defaults = args
        if not self._offset:
            return values
        _, steps, signs = self.slide(slots, [values])
        earlier = np.flatnonzero(signs > 0) - 1
        chosen = np.where(signs[earlier] < 0, earlier, steps.size + np.arange(len(slots)))
        return arrays.gather([pl.concat([steps.columns[0], defaults], rechunk=True)], chosen)[0]


@kernel
def _ranks(touched: Ints, places: Ints, words: Ints, starts: Ints, dense: bool, counts: MutableInts) -> Ints:
    ranks, latest = np.empty(len(places), np.int64), np.full(len(touched), -1)
    for row, place in enumerate(places):
        other, latest[place] = latest[place], row
        ties = other >= 0 and compare(words, starts[row], starts[other], starts[other + 1]) == 0
        counts[touched[place]] += not (dense and ties)
        ranks[row] = ranks[other] if ties else counts[touched[place]]
    return ranks
