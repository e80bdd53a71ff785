"""Counts and sums."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import INT64_MIN, Flags, Floats, Ints, MutableFloats, MutableInts, Smalls
from tailrace.common.datatypes import Kind
from tailrace.common.intrinsics import wrapping_product, wrapping_sum
from tailrace.common.kernels import kernel
from tailrace.common.plan.aggregation import Accumulation
from tailrace.taskmanager.accumulators.base import Accumulator, accumulator
from tailrace.taskmanager.state import Numbers
from tailrace.taskmanager.state.bag import running_sums

_DECIMAL_LIMIT_HIGH, _DECIMAL_LIMIT_LOW = divmod(10**t.MAX_DECIMAL_DIGITS, 2**64)


@accumulator("count")
class Count(Numbers, Accumulator):
    def __init__(self, spec: Accumulation, retracting: bool) -> None:
        super().__init__()

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        running_sums(slots, weights.astype(np.int64), self.values)

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        return arrays.from_numbers(running_sums(slots, weights.astype(np.int64), self.values))

    def results(self, slots: Ints) -> pl.Series:
        return self.export(slots)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        running_sums(slots, arrays.integers(exported), self.values)


@accumulator("sum")
class Sum(Accumulator):
    """A BIGINT, DOUBLE or DECIMAL total, which is NULL while it holds no value. Totals are kept as 64-bit words."""

    def __init__(self, spec: Accumulation, retracting: bool) -> None:
        self._kind = spec.type.kind
        self._dtype = physical.dtype(spec.type)
        self._width = 2 if self._kind is Kind.DECIMAL else 1
        self._totals = Numbers()
        self._counts = Numbers()

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        self._run(slots, args[0], weights, weights.astype(np.int64))

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        return self._column(*self._run(slots, args[0], weights, weights.astype(np.int64), whole=True))

    def results(self, slots: Ints) -> pl.Series:
        return self._column(self._by_slot()[slots].ravel(), self._counts.values[slots] != 0)

    def grow(self, capacity: int) -> None:
        self._totals.grow(capacity * self._width)
        self._counts.grow(capacity)

    def clear(self, slots: Ints) -> None:
        self._by_slot()[slots] = 0
        self._counts.clear(slots)

    def export(self, slots: Ints) -> pl.Series:
        return arrays.struct_of([self._raw(self._by_slot()[slots].ravel(), None), self._counts.export(slots)])

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        totals, counts = arrays.fields_of(exported)
        self._run(slots, totals, np.ones(len(slots), np.int8), arrays.integers(counts))

    def _by_slot(self) -> Ints:
        return self._totals.values.reshape(-1, self._width)

    def _run(
        self, slots: Ints, values: pl.Series, signs: Smalls, counts: Ints, whole: bool = False
    ) -> tuple[Ints, Flags]:
        """`whole` says that a slot has all of its rows. A part of a window may hold the retractions of other parts'
        values, so its total matters even where its count is 0."""
        held = running_sums(slots, counts, self._counts.values) != 0
        if self._kind is Kind.DECIMAL:
            return _running_decimals(slots, arrays.decimal_halves(values), signs, self._totals.values), held
        if self._kind is Kind.DOUBLE:
            totals = self._totals.values.view(np.float64)
            return _running_floats(slots, arrays.floats(values), signs, held | (not whole), totals).view(np.int64), held
        return _running_integers(slots, arrays.integers(values), signs, self._totals.values), held

    def _column(self, totals: Ints, held: Flags) -> pl.Series:
        return self._raw(totals, held & _fits_38_digits(totals) if self._kind is Kind.DECIMAL else held)

    def _raw(self, totals: Ints, valid: Flags | None) -> pl.Series:
        if isinstance(self._dtype, pl.Decimal):
            return arrays.from_decimal_halves(totals, self._dtype, valid)
        return arrays.from_numbers(totals.view(np.float64) if self._kind is Kind.DOUBLE else totals, valid=valid)


def _fits_38_digits(halves: Ints) -> Flags:
    low, high = halves[::2].view(np.uint64), halves[1::2]
    negative = high < 0
    high, low = np.where(negative, ~high + (low == 0), high), np.where(negative, -low, low)
    fits: Flags = (high < _DECIMAL_LIMIT_HIGH) | ((high == _DECIMAL_LIMIT_HIGH) & (low < _DECIMAL_LIMIT_LOW))
    return fits


@kernel
def _running_integers(slots: Ints, values: Ints, signs: Smalls, totals: MutableInts) -> Ints:
    after = np.empty(len(slots), np.int64)
    for row, slot in enumerate(slots):
        after[row] = totals[slot] = wrapping_sum(totals[slot], wrapping_product(values[row], signs[row]))
    return after


@kernel
def _running_floats(slots: Ints, values: Floats, signs: Smalls, kept: Flags, totals: MutableFloats) -> Floats:
    after = np.empty(len(slots), np.float64)
    for row, slot in enumerate(slots):
        if signs[row] < 0 and not kept[row]:
            totals[slot] = 0.0  # Leave no rounding error behind once the last value is taken back.
        elif signs[row]:
            totals[slot] += values[row] * signs[row]
        after[row] = totals[slot]
    return after


@kernel
def _running_decimals(slots: Ints, halves: Ints, signs: Smalls, totals: MutableInts) -> Ints:
    after = np.empty(2 * len(slots), np.int64)
    for row, slot in enumerate(slots):
        low, high = halves[2 * row], halves[2 * row + 1]
        if signs[row] < 0:
            low, high = wrapping_sum(~low, 1), ~high + (low == 0)
        if signs[row]:
            total = wrapping_sum(totals[2 * slot], low)
            carry = (total ^ INT64_MIN) < (low ^ INT64_MIN)
            totals[2 * slot], totals[2 * slot + 1] = total, wrapping_sum(totals[2 * slot + 1], high + carry)
        after[2 * row], after[2 * row + 1] = totals[2 * slot], totals[2 * slot + 1]
    return after
