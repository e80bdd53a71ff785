"""Calls of users' scalar and table functions."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from tailrace.common import arrays, physical
from tailrace.common.datatypes import Kind
from tailrace.common.expressions import Expr
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import Signature
from tailrace.common.udf.declaration import UserFunction

USER_CALL = "$PYTHON"


def _rule(args: Sequence[Expr]) -> Signature | None:
    if not args or args[0].type.kind is not Kind.SYMBOL:
        return None
    return Signature([arg.type for arg in args], UserFunction.of(args[0]).result)


# It never counts as deterministic, so that no planning runs it, or moves it to rows that would not reach it.
@function(USER_CALL, _rule, "A user's function.", name=USER_CALL, nulls="by rule", deterministic=False)
def user_call(call: Invocation, _symbol: pl.Expr, *args: pl.Expr) -> pl.Expr:
    # These import the plan, which imports the functions.
    from tailrace.common.udf.results import spread
    from tailrace.common.udf.running import Running

    running = Running(UserFunction.of(call.node.args[0]), call.types[1:], call.program.config)

    def step(reached: pl.Series, *columns: pl.Series) -> pl.Series:
        count = int(reached.sum())
        if count == 0:
            return physical.nulls(call.type, len(reached))
        if count == len(reached):
            return running(columns, count)
        return spread(running([column.filter(reached) for column in columns], count), arrays.truths(reached))

    return call.program.python_step(step, [call.program.reached(call.guard) if call.guard else pl.lit(True), *args])
