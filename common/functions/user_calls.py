"""Calls of users' scalar and table functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from tailrace.common import arrays, physical

if TYPE_CHECKING:
    from tailrace.common.functions.program import Invocation


def user_call(call: Invocation, *args: pl.Expr) -> pl.Expr:
    # These import the plan, which imports the functions.
    from tailrace.common.udf.results import spread
    from tailrace.common.udf.running import Running

    assert call.node.function
    running = Running(call.node.function, call.types, call.program.config)

    def step(reached: pl.Series, *columns: pl.Series) -> pl.Series:
        count = int(reached.sum())
        if count == 0:
            return physical.nulls(call.type, len(reached))
        if count == len(reached):
            return running(columns, count)
        return spread(running([column.filter(reached) for column in columns], count), arrays.truths(reached))

    return call.program.python_step(step, [call.program.reached(call.guard) if call.guard else pl.lit(True), *args])
