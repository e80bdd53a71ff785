"""Dates, times and timestamps of any precision as milliseconds, which is what the time functions compute with."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.functions._calendar import DAY_MS
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.signatures import any_of

MOMENTS = t.TIMESTAMPS | {Kind.DATE, Kind.TIME}
MOMENT = any_of(MOMENTS, t.timestamp())
FIRST_MS, LAST_MS = -62_167_219_200_000, 253_402_300_799_999  # The years 0 to 9999.


def ticks_per_milli(moment: DataType) -> int:
    return 10**6 if moment.kind is Kind.TIME else physical.ticks_per_milli(moment)


def millis(moment: pl.Expr, sql_type: DataType) -> pl.Expr:
    """Milliseconds since 1970, or since midnight for a TIME, rounded down."""
    ticks = physical.unscaled(moment)
    if sql_type.kind is Kind.DATE:
        return ticks.cast(pl.Int64) * DAY_MS
    return ticks if ticks_per_milli(sql_type) == 1 else (ticks // ticks_per_milli(sql_type)).cast(pl.Int64)


def nanos_of_second(moment: pl.Expr, sql_type: DataType) -> pl.Expr:
    if sql_type.kind is Kind.DATE:
        return millis(moment, sql_type) * 0
    ticks = ticks_per_milli(sql_type)
    return (physical.unscaled(moment) % (1000 * ticks)).cast(pl.Int64) * (10**6 // ticks)


def ticks_of(milliseconds: pl.Expr, timestamp: DataType) -> pl.Expr:
    ticks = ticks_per_milli(timestamp)
    return milliseconds if ticks == 1 else milliseconds.cast(pl.Int128 if timestamp.precision > 6 else pl.Int64) * ticks


def from_millis(milliseconds: pl.Expr, sql_type: DataType) -> pl.Expr:
    """The reverse of `millis`. A TIME wraps around midnight."""
    if sql_type.kind is Kind.DATE:
        return (milliseconds // DAY_MS).cast(pl.Int32, strict=False).cast(pl.Date)
    within = milliseconds % DAY_MS if sql_type.kind is Kind.TIME else milliseconds
    return physical.from_unscaled(ticks_of(within, sql_type), sql_type)


def on_integers(call: Invocation, compute: Callable[..., Ints], *args: pl.Expr) -> pl.Expr:
    """A BIGINT that NumPy computes from integers; NULL where any of them is."""

    def step(*columns: pl.Series) -> pl.Series:
        valid = None
        for column in columns:
            if column.null_count():
                valid = arrays.validity(column) if valid is None else valid & arrays.validity(column)
        return arrays.from_numbers(compute(*map(arrays.integers, columns)), valid=valid)

    return call.apply(step, *args)


def wall_clock(call: Invocation, moment: pl.Expr, sql_type: DataType) -> pl.Expr:
    """`millis`, but as the session's clocks show a TIMESTAMP_LTZ."""
    if sql_type.kind is Kind.TIMESTAMP_LTZ and not call.zone.is_utc:
        return on_integers(call, call.zone.to_local, millis(moment, sql_type))
    return millis(moment, sql_type)


def from_wall_clock(call: Invocation, local: pl.Expr, sql_type: DataType) -> pl.Expr:
    if sql_type.kind is Kind.TIMESTAMP_LTZ and not call.zone.is_utc:
        local = on_integers(call, call.zone.to_instants, local)
    return from_millis(local, sql_type)
