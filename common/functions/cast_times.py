"""Casts between dates, times and timestamps. An instant goes by the wall clock of the session's zone."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from tailrace.common import arrays, physical
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.functions.program import Invocation

DAY_MS = 86_400_000
_NANOS_PER_MILLI = 1_000_000


def split(value: pl.Expr, source: DataType) -> tuple[pl.Expr, pl.Expr]:
    """A date, time or timestamp as milliseconds since 1970, and the nanoseconds after those."""
    ticks = physical.unscaled(value)
    if source.kind is Kind.DATE:
        return ticks.cast(pl.Int64) * DAY_MS, pl.lit(0, pl.Int64)
    per_milli = _NANOS_PER_MILLI if source.kind is Kind.TIME else physical.ticks_per_milli(source)
    if per_milli == 1:
        return ticks, pl.lit(0, pl.Int64)
    return (ticks // per_milli).cast(pl.Int64), (ticks % per_milli).cast(pl.Int64) * (_NANOS_PER_MILLI // per_milli)


def joined(millis: pl.Expr, nanos: pl.Expr, target: DataType) -> pl.Expr:
    """The reverse of `split`. Digits beyond the target's precision are dropped."""
    if target.kind is Kind.DATE:
        return (millis // DAY_MS).cast(pl.Int32).cast(pl.Date)
    if target.precision < 3:
        millis -= millis % 10 ** (3 - target.precision)
    if target.kind is Kind.TIME:
        return (millis % DAY_MS * _NANOS_PER_MILLI).cast(pl.Time)
    if target.precision > 3:
        per_milli = physical.ticks_per_milli(target)
        kept = (nanos - nanos % 10 ** (9 - target.precision)) // (_NANOS_PER_MILLI // per_milli)
        millis = (millis.cast(pl.Int128) if target.precision > 6 else millis) * per_milli + kept
    return physical.from_unscaled(millis, target)


def wall_clock(call: Invocation, instants: pl.Expr) -> pl.Expr:
    return _moved(call, instants, call.zone.to_local)


def instants(call: Invocation, wall_clock: pl.Expr) -> pl.Expr:
    return _moved(call, wall_clock, call.zone.to_instants)


def _moved(call: Invocation, millis: pl.Expr, move: Callable[[arrays.Ints], arrays.Ints]) -> pl.Expr:
    if call.zone.is_utc:
        return millis
    return call.apply(
        lambda column: arrays.from_numbers(move(arrays.integers(column)), valid=arrays.validity(column)), millis
    )


def converted(call: Invocation, value: pl.Expr, source: DataType, target: DataType) -> pl.Expr:
    millis, nanos = split(value, source)
    if source.kind is not target.kind and source.kind is Kind.TIMESTAMP_LTZ:
        millis = wall_clock(call, millis)
    if source.kind is not target.kind and target.kind is Kind.TIMESTAMP_LTZ:
        millis = instants(call, millis)
    return joined(millis, nanos, target)
