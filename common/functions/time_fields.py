"""The fields of dates, times and intervals, and rounding to a unit."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError, suggest
from tailrace.common.expressions import Expr, Literal
from tailrace.common.functions._calendar import (
    DAY_MS,
    FIELDS,
    UNIT_MILLIS,
    UNIT_MONTHS,
    UNIT_NANOS,
    first_days,
    months_of,
)
from tailrace.common.functions._moments import (
    MOMENT,
    MOMENTS,
    from_millis,
    from_wall_clock,
    millis,
    nanos_of_second,
    on_integers,
    wall_clock,
)
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import SYMBOL, Signature, TypeRule, any_of, first_type, takes

_HAS_FIELDS = any_of(MOMENTS | t.INTERVALS, t.timestamp())
_CLOCK = {"HOUR": 24, "MINUTE": 60, "SECOND": 60}
_TIME_FIELDS = [*_CLOCK, *UNIT_NANOS]
_FIELDS_BY_KIND: dict[Kind, Collection[str]] = {
    Kind.TIME: _TIME_FIELDS,
    Kind.INTERVAL_MONTHS: UNIT_MONTHS,
    Kind.INTERVAL_MILLIS: ["DAY", *_TIME_FIELDS, "EPOCH"],
}
_SUNDAY_MS = 3 * DAY_MS


def _require(unit: str, known: Collection[str], owner: DataType) -> None:
    if unit not in known:
        raise SqlError(f"{owner.bare()} has no {unit}.", suggest(unit, known))


def _with_field(rule: TypeRule, name: str = "") -> TypeRule:
    """Also checks that the last argument has this field, or else the one that the first argument names."""

    def checked(args: Sequence[Expr]) -> Signature | None:
        if signature := rule(args):
            owner, field = signature.params[-1], name or getattr(args[0], "value", "")
            _require(field, _FIELDS_BY_KIND.get(owner.kind, [*FIELDS, *_TIME_FIELDS, "EPOCH"]), owner)
        return signature

    return checked


def _field(call: Invocation, name: str, value: pl.Expr) -> pl.Expr:
    source = call.types[-1]
    if source.kind in t.INTERVALS:
        return _interval_field(name, value.cast(pl.Int64).abs()) * value.sign()
    if name == "EPOCH":
        return wall_clock(call, value, source).truncdiv(1000)
    if name in UNIT_NANOS:
        return nanos_of_second(value, source) // UNIT_NANOS[name]
    local = wall_clock(call, value, source)
    if name in _CLOCK:
        return local // UNIT_MILLIS[name] % _CLOCK[name]
    return on_integers(call, FIELDS[name], local // DAY_MS)


def _interval_field(name: str, length: pl.Expr) -> pl.Expr:
    if name == "QUARTER":
        return (length % 12 - 1).truncdiv(3) + 1
    if name in UNIT_MONTHS:
        return length % 12 if name == "MONTH" else length // UNIT_MONTHS[name]
    if name in UNIT_NANOS:
        return length % 1000 * (10**6 // UNIT_NANOS[name])
    count = length // UNIT_MILLIS["SECOND" if name == "EPOCH" else name]
    return count % _CLOCK[name] if name in _CLOCK else count


@function(
    "EXTRACT(field FROM time)",
    _with_field(takes(SYMBOL, _HAS_FIELDS, gives=t.BIGINT)),
    f"A field of a date, time, timestamp or interval: {', '.join([*FIELDS, *_TIME_FIELDS])} or EPOCH.",
)
def extract(call: Invocation, field: pl.Expr, value: pl.Expr) -> pl.Expr:
    return _field(call, call.constant(0), value)


def _declare_field(name: str, field: str, meaning: str) -> None:
    @function(f"{name}(time)", _with_field(takes(_HAS_FIELDS, gives=t.BIGINT), field), meaning)
    def named_field(call: Invocation, value: pl.Expr) -> pl.Expr:
        return _field(call, field, value)


_declare_field("YEAR", "YEAR", "The year.")
_declare_field("QUARTER", "QUARTER", "The quarter of the year, from 1 to 4.")
_declare_field("MONTH", "MONTH", "The month, from 1 to 12.")
_declare_field("WEEK", "WEEK", "The ISO week of the year, from 1 to 53.")
_declare_field("DAYOFYEAR", "DOY", "The day of the year, from 1 to 366.")
_declare_field("DAYOFMONTH", "DAY", "The day of the month, from 1 to 31.")
_declare_field("DAYOFWEEK", "DOW", "The day of the week, from 1 for Sunday to 7.")
_declare_field("HOUR", "HOUR", "The hour, from 0 to 23.")
_declare_field("MINUTE", "MINUTE", "The minute, from 0 to 59.")
_declare_field("SECOND", "SECOND", "The second, from 0 to 59.")


def _rounding(args: Sequence[Expr]) -> Signature | None:
    signature = takes(MOMENT, SYMBOL, gives=first_type)(args)
    if signature and isinstance(args[1], Literal):
        units = [*_CLOCK, "MILLISECOND"] if signature.result.kind is Kind.TIME else [*UNIT_MONTHS, *UNIT_MILLIS]
        _require(args[1].value, units, signature.result)
    return signature


def _period_start(unit: str, periods_later: int) -> Callable[[Ints], Ints]:
    length = UNIT_MONTHS[unit]
    first = 12 if unit in ("CENTURY", "MILLENNIUM") else 0  # There was no year 0.
    return lambda days: first_days(((months_of(days) - first) // length + periods_later) * length + first)


def _rounded(call: Invocation, moment: pl.Expr, *, up: bool) -> pl.Expr:
    """To round up is to step back by a millisecond, round down, and go on to the next unit."""
    unit, local = call.constant(1), wall_clock(call, moment, call.type)
    inside = local - int(up)
    if unit in UNIT_MONTHS:
        rounded = on_integers(call, _period_start(unit, up), inside // DAY_MS) * DAY_MS
    else:
        rounded = inside - (inside - _SUNDAY_MS) % UNIT_MILLIS[unit] + up * UNIT_MILLIS[unit]
    if call.type.kind is Kind.TIMESTAMP_LTZ and UNIT_MILLIS.get(unit, DAY_MS) < DAY_MS:
        # A time in a repeated hour must stay in its own pass through it.
        return from_millis(millis(moment, call.type) + rounded - local, call.type)
    return from_wall_clock(call, rounded, call.type)


@function("FLOOR(time TO unit)", _rounding, "The start of the unit that a time is in. Weeks start on Sunday.")
def floor_time(call: Invocation, moment: pl.Expr, unit: pl.Expr) -> pl.Expr:
    return _rounded(call, moment, up=False)


@function("CEIL(time TO unit)", _rounding, "The time rounded up to a unit.", aliases=("CEILING",))
def ceil_time(call: Invocation, moment: pl.Expr, unit: pl.Expr) -> pl.Expr:
    return _rounded(call, moment, up=True)
