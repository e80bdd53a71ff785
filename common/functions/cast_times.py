"""Casts between dates, times and timestamps. An instant goes by the wall clock of the session's zone."""

from __future__ import annotations

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Call
from tailrace.common.functions import _moments
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import is_deterministic

_NANOS_PER_MILLI = 1_000_000


def nanos_of_milli(moment: pl.Expr, source: DataType) -> pl.Expr:
    return _moments.nanos_of_second(moment, source) % _NANOS_PER_MILLI


def moment_of(millis: pl.Expr, nanos: pl.Expr, target: DataType) -> pl.Expr:
    """From milliseconds since 1970 and the nanoseconds after those. Digits beyond the precision are dropped."""
    if target.precision > 3:
        kept = (nanos - nanos % 10 ** (9 - target.precision)) // (_NANOS_PER_MILLI // physical.ticks_per_milli(target))
        return physical.from_unscaled(_moments.ticks_of(millis, target) + kept, target)
    if target.precision < 3 and target.kind is not Kind.DATE:
        millis -= millis % 10 ** (3 - target.precision)
    return _moments.from_millis(millis, target)


def converted(call: Invocation, value: pl.Expr, source: DataType, target: DataType) -> pl.Expr:
    millis = _moments.millis(value, source) if source.kind is target.kind else _moments.wall_clock(call, value, source)
    if source.kind is not target.kind and target.kind is Kind.TIMESTAMP_LTZ and not call.zone.is_utc:
        millis = _moments.on_integers(call, call.zone.to_instants, millis)
    return moment_of(millis, _nanos_to_widen(call, value, source, target), target)


def _nanos_to_widen(call: Invocation, value: pl.Expr, source: DataType, target: DataType) -> pl.Expr:
    """Flink's cast to precision p leaves a fraction below 10^p ns uncut, which shows when it is widened again."""
    nanos = nanos_of_milli(value, source)
    match call.node.args[0]:
        case Call("CAST", [fine]) if fine.type.kind is source.kind in t.TIMESTAMPS and is_deterministic(fine):
            if source.precision < min(fine.type.precision, target.precision):
                fraction = _moments.nanos_of_second(call.compile(fine), fine.type)
                return pl.when(fraction < 10**source.precision).then(fraction % _NANOS_PER_MILLI).otherwise(nanos)
    return nanos
