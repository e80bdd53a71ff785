"""The current time and the current watermark. The clock is read once for each batch."""

from __future__ import annotations

import time
import weakref

import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.batch import START_OF_TIME
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.functions._moments import from_millis, wall_clock
from tailrace.common.functions.program import Invocation, Program
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import TIMESTAMP, takes

_INSTANT = t.timestamp_ltz(3)
_READINGS: weakref.WeakKeyDictionary[Program, pl.Expr] = weakref.WeakKeyDictionary()


def _now(program: Program) -> pl.Expr:
    """One column for a whole program, so that CURRENT_DATE and CURRENT_TIME agree at midnight too."""

    def read() -> pl.Series:
        return pl.Series([time.time_ns() // 10**6]).new_from_index(0, owner.batch.size)

    if program not in _READINGS:
        owner = weakref.proxy(program)
        _READINGS[program] = program.python_step(read, [])
    return _READINGS[program]


def _declare(usage: str, result: DataType, meaning: str) -> None:
    @function(usage, takes(gives=result), meaning, deterministic=False)
    def current(call: Invocation) -> pl.Expr:
        now = _now(call.program)
        if result.kind is not Kind.TIMESTAMP_LTZ:
            now = wall_clock(call, now, _INSTANT)
        return from_millis(now // 1000 * 1000 if result.kind is Kind.TIME else now, result)


_declare("PROCTIME()", _INSTANT, "The current instant. As a column, it is a processing-time attribute.")
_declare("NOW()", _INSTANT, "The current instant.")
_declare("CURRENT_TIMESTAMP", _INSTANT, "The current instant.")
_declare("CURRENT_ROW_TIMESTAMP()", _INSTANT, "The current instant.")
_declare("LOCALTIMESTAMP", t.timestamp(3), "The current date and time in the session's zone.")
_declare("CURRENT_DATE", t.DATE, "The current date in the session's zone.")
_declare("CURRENT_TIME", t.TIME, "The current time in the session's zone.")
_declare("LOCALTIME", t.TIME, "The current time in the session's zone.")


@function("UNIX_TIMESTAMP()", takes(gives=t.BIGINT), "The seconds since 1970.", deterministic=False)
def current_seconds(call: Invocation) -> pl.Expr:
    return _now(call.program) // 1000


@function(
    "CURRENT_WATERMARK(rowtime)",
    takes(TIMESTAMP, gives=lambda rowtime: DataType(rowtime.kind, 3)),
    "The watermark that the row meets, or NULL before the first one.",
    nulls="possible",
    deterministic=False,
)
def current_watermark(call: Invocation, rowtime: pl.Expr) -> pl.Expr:
    def read() -> pl.Series:
        watermarks = call.program.batch.watermarks(call.program.watermark)
        return arrays.from_numbers(watermarks, valid=watermarks != START_OF_TIME)

    return from_millis(call.apply(read), call.type)
