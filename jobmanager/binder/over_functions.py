"""The functions that can stand before OVER."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common import datatypes as t
from tailrace.common.coercion import common_type
from tailrace.common.expressions import NULL, Column, Expr, literal
from tailrace.common.functions import cast
from tailrace.common.plan.aggregation import Accumulation, Aggregation
from tailrace.common.plan.node import Field
from tailrace.jobmanager.binder.aggregate_calls import AggregationBuilder, is_aggregate
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.scope import Scope, binds_call
from tailrace.jobmanager.sql import Syntax

OVER_FUNCTIONS = {
    "ROW_NUMBER()": "The row's place in its partition, from 1. A filter on it makes Top-N or deduplication.",
    "RANK()": "One more than the number of rows that sort before this one.",
    "DENSE_RANK()": "Like RANK, but rows that tie count once.",
    "LAG(value [, offset [, default]])": "The value of the row `offset` rows earlier, or the default if there is none.",
}
"""Their usage and help. Every aggregate function can stand there too."""

_BY_PLACE = tuple(usage.partition("(")[0] for usage in OVER_FUNCTIONS)
_LOOKING_AHEAD = ("LEAD", "NTILE", "CUME_DIST", "PERCENT_RANK")


def bind_function(scope: Scope, syntax: Syntax, order: Sequence[Expr]) -> tuple[Aggregation, Field]:
    """An aggregation with one result. Rows tie if they agree in `order`; without one, none do."""
    if is_aggregate(syntax):
        builder = AggregationBuilder()
        builder.add(scope, syntax)
        return builder.build(), builder.fields[0]
    if syntax.kind == "filtered":
        raise syntax.error("FILTER can only follow an aggregate function.")
    name, distinct, args, clauses = parts_of(syntax)
    if name not in _BY_PLACE:
        scope.bind(syntax)
        raise syntax.error(f"{name} cannot be used with OVER.", f"Use an aggregate function, {', '.join(_BY_PLACE)}.")
    if distinct or clauses:
        raise syntax.error(f"{name} takes only plain arguments.")
    if name == "LAG":
        accumulation = _lag(scope, syntax, args)
    elif args:
        raise args[0].error(f"{name} takes no arguments.")
    elif name == "ROW_NUMBER" or not order:
        accumulation = Accumulation("row_number", t.BIGINT.not_null(), ())
    else:
        accumulation = Accumulation(name.lower(), t.BIGINT.not_null(), tuple(order))
    return Aggregation((accumulation,), (Column(0, accumulation.type),)), Field(name.lower(), accumulation.type)


def _lag(scope: Scope, syntax: Syntax, args: Sequence[Syntax]) -> Accumulation:
    if not 1 <= len(args) <= 3:
        raise syntax.error("LAG takes one to three arguments.", "Write it as LAG(value, offset, default).")
    outer_clause, scope.clause = scope.clause, "the argument of LAG"
    value, default = scope.bind(args[0]), scope.bind(args[2]) if len(args) == 3 else NULL
    offset = scope.constant(args[1], t.INTEGERS, "a constant number of rows") if len(args) > 1 else 1
    scope.clause = outer_clause
    if offset < 0:
        raise args[1].error("The offset of LAG cannot be negative.")
    if (shared := common_type([value.type, default.type])) is None or shared.kind is not value.type.kind:
        raise args[2].error(f"This default is {default.type.bare()}, but the value is {value.type.bare()}.", "CAST it.")
    result = value.type.or_null()
    return Accumulation("lag", result, (value, literal(offset, t.BIGINT), cast(default, result)))


@binds_call(*_BY_PLACE)
def _without_over(scope: Scope, syntax: Syntax) -> Expr:
    name = parts_of(syntax).name
    raise syntax.error(f"{name} needs OVER.", f"Write it as {name}(...) OVER (PARTITION BY key ORDER BY time).")


@binds_call(*_LOOKING_AHEAD)
def _looking_ahead(scope: Scope, syntax: Syntax) -> Expr:
    raise syntax.error(
        f"{parts_of(syntax).name} is not supported: it depends on rows that have not come yet.",
        "LAG and ROW_NUMBER look only at earlier rows.",
    )
