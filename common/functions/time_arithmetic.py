"""Adding intervals to points in time."""

from __future__ import annotations

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.datatypes import Kind
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import TIMESTAMP, any_of, first_type, takes

_SHIFT = takes(TIMESTAMP, any_of({Kind.INTERVAL_MILLIS}, t.INTERVAL_MILLIS), gives=first_type)


@function("timestamp + interval", _SHIFT, "A later time.", name="+")
def later(call: Invocation, moment: pl.Expr, millis: pl.Expr) -> pl.Expr:
    return physical.from_unscaled(physical.unscaled(moment) + millis * physical.ticks_per_milli(call.type), call.type)


@function("timestamp - interval", _SHIFT, "An earlier time.", name="-")
def earlier(call: Invocation, moment: pl.Expr, millis: pl.Expr) -> pl.Expr:
    return later(call, moment, -millis)
