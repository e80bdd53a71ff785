"""Arithmetic on intervals and points in time. A TIMESTAMP_LTZ moves as if it were in UTC, as in Flink."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.arrays import Ints
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Expr, symbol
from tailrace.common.functions._calendar import DAY_MS, UNIT_MILLIS, UNIT_MONTHS, UNIT_NANOS, add_months, months_of
from tailrace.common.functions._moments import MOMENT, from_millis, millis, nanos_of_second, on_integers, ticks_of
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import NUMBER, SYMBOL, Signature, any_of, first_type, takes

_INTERVAL = any_of(t.INTERVALS, t.INTERVAL_MILLIS)
_SHIFT = takes(MOMENT, _INTERVAL, gives=first_type)


def _last_type(*types: DataType) -> DataType:
    return types[-1]


def _two_intervals(args: Sequence[Expr]) -> Signature | None:
    types = {arg.type.bare() for arg in args} - {t.NULL}
    if len(args) != 2 or len(types) != 1 or (shared := types.pop()).kind not in t.INTERVALS:
        return None
    return Signature([shared, shared], shared)


@function("interval + interval", _two_intervals, "The sum of two intervals of one kind.", name="+")
def add_intervals(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a + b


@function("interval - interval", _two_intervals, "The difference of two intervals of one kind.", name="-")
def subtract_intervals(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a - b


@function("time + interval", _SHIFT, "A later date, time or timestamp. Months stop at a month's last day.", name="+")
def later(call: Invocation, moment: pl.Expr, interval: pl.Expr) -> pl.Expr:
    start = millis(moment, call.type)
    if Kind.INTERVAL_MONTHS in (given.kind for given in call.types):
        days = start // DAY_MS
        interval = (on_integers(call, add_months, days, interval) - days) * DAY_MS
    if call.type.kind in t.TIMESTAMPS:
        return physical.from_unscaled(physical.unscaled(moment) + ticks_of(interval, call.type), call.type)
    whole = interval.truncdiv(DAY_MS) * DAY_MS if call.type.kind is Kind.DATE else interval
    return from_millis(start + whole, call.type)


@function("interval + time", takes(_INTERVAL, MOMENT, gives=_last_type), "A later date, time or timestamp.", name="+")
def later_reversed(call: Invocation, interval: pl.Expr, moment: pl.Expr) -> pl.Expr:
    return later(call, moment, interval)


@function("time - interval", _SHIFT, "An earlier date, time or timestamp.", name="-")
def earlier(call: Invocation, moment: pl.Expr, interval: pl.Expr) -> pl.Expr:
    return later(call, moment, -interval)


def _as_interval(call: Invocation, length: pl.Expr) -> pl.Expr:
    return length.cast(pl.Int64, strict=False).cast(physical.dtype(call.type), wrap_numerical=True)


@function("interval * number", takes(_INTERVAL, NUMBER, gives=first_type), "A multiple of an interval.", name="*")
def scale_interval(call: Invocation, interval: pl.Expr, factor: pl.Expr) -> pl.Expr:
    kinds = {given.kind for given in call.types}
    if Kind.DECIMAL in kinds:
        scale = max(given.scale for given in call.types)
        return _as_interval(call, (interval.cast(pl.Int128) * physical.unscaled(factor)).truncdiv(10**scale))
    return _as_interval(call, interval * factor.cast(pl.Float64 if kinds & t.FLOATS else pl.Int64))


@function("number * interval", takes(NUMBER, _INTERVAL, gives=_last_type), "A multiple of an interval.", name="*")
def scale_interval_reversed(call: Invocation, factor: pl.Expr, interval: pl.Expr) -> pl.Expr:
    return scale_interval(call, interval, factor)


@function("interval / number", takes(_INTERVAL, NUMBER, gives=first_type), "A part of an interval.", name="/")
def divide_interval(call: Invocation, interval: pl.Expr, divisor: pl.Expr) -> pl.Expr:
    call.fail_where((divisor == 0) & interval.is_not_null(), "division of an interval by zero.")
    if call.types[1].kind in t.FLOATS:
        return _as_interval(call, interval / divisor.cast(pl.Float64))
    return _as_interval(call, (interval.cast(pl.Int128) * 10 ** call.types[1].scale).truncdiv(divisor.to_physical()))


@function("-interval", takes(_INTERVAL, gives=first_type), "The interval with the other sign.", name="NEGATE")
def negate_interval(call: Invocation, interval: pl.Expr) -> pl.Expr:
    return -interval


@function("ABS(interval)", takes(_INTERVAL, gives=first_type), "The interval without its sign.")
def absolute_interval(call: Invocation, interval: pl.Expr) -> pl.Expr:
    return interval.abs()


def _difference_rule(args: Sequence[Expr]) -> Signature | None:
    units = [symbol(name) for name in (*UNIT_MONTHS, *UNIT_MILLIS, *UNIT_NANOS)]
    if not args or args[0] not in units:
        return None
    nanos = args[0] == symbol("NANOSECOND")
    signature = takes(SYMBOL, MOMENT, MOMENT, gives=t.BIGINT if nanos else t.INT)(args)
    kinds = {arg.type.kind for arg in args[1:]} - {Kind.NULL}
    return signature if len(kinds) < 2 or kinds == {Kind.DATE, Kind.TIMESTAMP} else None


@function(
    "TIMESTAMPDIFF(unit, start, end)",
    _difference_rule,
    "The number of whole units from start to end.",
)
def difference(call: Invocation, unit: pl.Expr, start: pl.Expr, end: pl.Expr) -> pl.Expr:
    name, first, last = call.constant(0), millis(start, call.types[1]), millis(end, call.types[2])
    if name in UNIT_MONTHS:
        count = on_integers(call, _months_between, first, last).truncdiv(UNIT_MONTHS[name])
    elif name in UNIT_MILLIS:
        count = (last - first).truncdiv(UNIT_MILLIS[name])
    else:
        nanos = nanos_of_second(end, call.types[2]) - nanos_of_second(start, call.types[1])
        count = ((last // 1000 - first // 1000).cast(pl.Int128) * 10**9 + nanos).truncdiv(UNIT_NANOS[name])
    return count.cast(physical.dtype(call.type), wrap_numerical=True)


def _months_between(start: Ints, end: Ints) -> Ints:
    early_day, early_time = np.divmod(np.minimum(start, end), DAY_MS)
    late = np.maximum(start, end)
    months = months_of(late // DAY_MS) - months_of(early_day)
    months -= add_months(early_day, months) * DAY_MS + early_time > late
    return np.where(start <= end, months, -months)
