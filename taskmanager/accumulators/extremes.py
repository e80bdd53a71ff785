"""The least, greatest, first and last value of input that only appends, where the leader is all there is to keep."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays, physical
from tailrace.common.arrays import INT64_MAX, Flags, Ints, MutableInts, Smalls
from tailrace.common.kernels import inlined, kernel
from tailrace.common.plan.aggregation import Accumulation
from tailrace.taskmanager.accumulators.base import Accumulator, accumulator
from tailrace.taskmanager.accumulators.quantiles import End
from tailrace.taskmanager.state import Numbers, Values, distinct_slots
from tailrace.taskmanager.state.words import compare, encode

_LEAST, _FIRST, _GREATEST, _LAST = -1, 0, 1, 2
_RULES = {"min": _LEAST, "first": _FIRST, "max": _GREATEST, "last": _LAST}
_DIGITS_IN_A_WORD = 18


@accumulator(*_RULES)
def leader(spec: Accumulation, retracting: bool) -> Accumulator:
    if retracting:
        return End(spec)
    dtype = physical.dtype(spec.type)
    if isinstance(dtype, pl.Decimal):
        return NarrowLeader(spec) if dtype.precision <= _DIGITS_IN_A_WORD else WideLeader(spec)
    return NarrowLeader(spec) if dtype.is_numeric() or dtype.is_temporal() else WideLeader(spec)


class _Leader(Accumulator):
    def __init__(self, spec: Accumulation) -> None:
        self._type = spec.type
        self._rule = _RULES[spec.accumulator]
        self.keeps_order = self._rule in (_FIRST, _LAST)

    def export(self, slots: Ints) -> pl.Series:
        return self.results(slots)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        self.add(slots, [exported], arrays.validity(exported).astype(np.int8))


class NarrowLeader(_Leader):
    """For values that fit 64 bits, which are kept as they are."""

    def __init__(self, spec: Accumulation) -> None:
        super().__init__(spec)
        self._dtype = physical.dtype(spec.type)
        self._best, self._held = Numbers(), Numbers()

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        self._compete(slots, args[0], weights)

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        return self._column(*self._compete(slots, args[0], weights))

    def results(self, slots: Ints) -> pl.Series:
        return self._column(self._best.values[slots], self._held.values[slots] != 0)

    def grow(self, capacity: int) -> None:
        self._best.grow(capacity)
        self._held.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self._held.clear(slots)

    def _compete(self, slots: Ints, values: pl.Series, weights: Smalls) -> tuple[Ints, Flags]:
        if isinstance(self._dtype, pl.Decimal):
            bits = arrays.decimal_halves(values)[::2].copy()
        elif self._dtype.is_float():
            bits = arrays.floats(values.fill_nan(np.nan)).view(np.int64)  # A NaN may have its sign set.
        else:
            bits = arrays.integers(values)
        flipped = INT64_MAX if self._dtype.is_float() else 0
        return _running_leaders(slots, bits, weights, self._rule, flipped, self._best.values, self._held.values)

    def _column(self, bits: Ints, held: Flags) -> pl.Series:
        if isinstance(self._dtype, pl.Decimal):
            return arrays.from_decimal_halves(np.column_stack([bits, bits >> 63]).ravel(), self._dtype, held)
        return arrays.from_numbers(bits.view(np.float64) if self._dtype.is_float() else bits, self._dtype, held)


class WideLeader(_Leader):
    """For values of any type, which are compared by their words."""

    def __init__(self, spec: Accumulation) -> None:
        super().__init__(spec)
        self._best = Values([spec.type])

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        self._compete(slots, args[0], weights)

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        candidates, leaders = self._compete(slots, args[0], weights)
        return arrays.gather([candidates], leaders)[0]

    def results(self, slots: Ints) -> pl.Series:
        return self._best.take(slots)[0]

    def grow(self, capacity: int) -> None:
        self._best.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self._best.clear(slots)

    def _compete(self, slots: Ints, values: pl.Series, weights: Smalls) -> tuple[pl.Series, Ints]:
        """The candidates, which are the slots' old values and then the new ones, and the leader after each row."""
        touched, places = distinct_slots(slots)
        old = self.results(touched)
        candidates = pl.concat([old, values], rechunk=True)
        words = encode([] if self.keeps_order else [candidates], [self._type], len(candidates))
        winners, leaders = _leading_rows(places, weights, arrays.validity(old), *words, self._rule)
        changed = winners >= len(touched)
        self._best.put(touched[changed], arrays.gather([candidates], winners[changed]))
        return candidates, leaders


@inlined
def _takes_the_lead(rule: int, held: bool, order: int) -> bool:
    """`order` is negative, zero or positive as the new value sorts before, with or after the leader."""
    return not held or rule == _LAST or rule * order > 0


@kernel
def _running_leaders(
    slots: Ints, values: Ints, weights: Smalls, rule: int, flipped: int, best: MutableInts, held: MutableInts
) -> tuple[Ints, Flags]:
    """A negative value is compared with its `flipped` bits inverted, which makes those of floats sort as numbers."""
    after, valid = np.empty(len(slots), np.int64), np.empty(len(slots), np.bool_)
    for row, slot in enumerate(slots):
        new, old = values[row] ^ (values[row] >> 63 & flipped), best[slot] ^ (best[slot] >> 63 & flipped)
        if weights[row] and _takes_the_lead(rule, held[slot] != 0, int(new > old) - int(new < old)):
            best[slot], held[slot] = values[row], 1
        after[row], valid[row] = best[slot], held[slot] != 0
    return after, valid


@kernel
def _leading_rows(
    places: Ints, weights: Smalls, had_value: Flags, words: Ints, starts: Ints, rule: int
) -> tuple[Ints, Ints]:
    old_count = len(had_value)
    winners, leaders = np.arange(old_count), np.empty(len(places), np.int64)
    for row, place in enumerate(places):
        best, rival = winners[place], old_count + row
        order = compare(words, starts[rival], starts[best], starts[best + 1])
        if weights[row] and _takes_the_lead(rule, best >= old_count or had_value[best], order):
            winners[place] = rival
        leaders[row] = winners[place]
    return winners, leaders
