"""Calls of users' functions. The last token of such a call's name has the function as its child.

The Table API builds calls so. One that only names its function is linked to it each time that it is bound.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Container, Sequence

from msgspec.structs import replace

from tailrace.common.coercion import assignable
from tailrace.common.config import RUNTIME_MODE, Config
from tailrace.common.expressions import Call, Expr
from tailrace.common.functions import cast
from tailrace.common.functions.aggregates import AGGREGATES, AggregateFunction, Keep
from tailrace.common.functions.registry import FUNCTIONS
from tailrace.common.functions.signatures import Signature
from tailrace.common.plan.aggregation import GroupAggregate, WindowAggregate
from tailrace.common.plan.node import Node
from tailrace.common.plan.unnest import unnest
from tailrace.common.udf.declaration import UserFunction
from tailrace.jobmanager.binder.scope import Binder, Scope, binds_call, binds_table_function
from tailrace.jobmanager.sql import Syntax

GIVEN = "FUNCTION"
"""The kind of a token whose function was given, and is not looked up."""
WHOLE_TABLE = "table"
"""The text of a call that wants the rows of a table aggregate function as one value."""


def linked(call_syntax: Syntax) -> UserFunction | None:
    return next(iter(call_syntax.children[0].children[-1].children), None)


def is_user_aggregate(call_syntax: Syntax) -> bool:
    function = linked(call_syntax)
    return function is not None and (function.role == "aggregate" or call_syntax.text == WHOLE_TABLE)


def link(binder: Binder, call_syntax: Syntax, in_from: bool = False) -> UserFunction | None:
    """As in Flink, system functions hide built-in ones, and those hide the others."""
    name = call_syntax.children[0]
    if (token := name.children[-1]).kind != GIVEN:
        word = name.words
        built_ins: Sequence[Container[str]] = (
            [binds_table_function.by_key] if in_from else [FUNCTIONS, AGGREGATES, binds_call.by_key]
        )
        hidden = any(word in names for names in built_ins)
        function = binder.catalog.function(name, binder.database, only_system=hidden)
        token.children = [function] if function else []
    return linked(call_syntax)


def link_call(binder: Binder, syntax: Syntax) -> UserFunction | None:
    """Like `link`, for any expression: it may be a call, or one with a FILTER."""
    found = syntax.children[0] if syntax.kind == "filtered" else syntax
    return link(binder, found) if found.kind == "call" else None


def bind_table(binder: Binder, syntax: Syntax, function: UserFunction) -> Scope:
    """Unnests over one empty row, for which a join puts its left side."""
    scope = binder.scope_of_fields()
    scope.clause, one_row = "FROM", scope.node
    rows = bind_call(scope, syntax, function, "table")
    if scope.node is not one_row:
        raise syntax.error(f"`{function.name}` cannot take subqueries or OVER.", "Select them first.")
    return binder.scope(unnest(one_row, rows, ordinality=False))


def bind_call(scope: Scope, syntax: Syntax, function: UserFunction, role: str = "scalar") -> Expr:
    """Of a scalar or a table function."""
    if function.role != role:
        places = {
            "scalar": "Call it in SELECT or WHERE.",
            "table": "Call it in FROM, as LATERAL TABLE(...), or with `join_lateral` or `flat_map`.",
            "aggregate": "Use it in SELECT or HAVING, and not inside another aggregate.",
            "table aggregate": "Call it with `flat_aggregate`.",
        }
        raise syntax.error(
            f"The {function.role} function `{function.name}` cannot be used in {scope.clause}.", places[function.role]
        )
    _, quantifier, arguments, clauses = [*syntax.children, None, None, None][:4]
    if quantifier or clauses:
        raise syntax.error(f"`{function.name}` takes only plain arguments.")
    args = scope.bind_all(arguments.children if arguments else [])
    if (signature := _signature(function, args)) is None:
        given = ", ".join(str(arg.type.bare()) for arg in args)
        raise syntax.error(f"`{function.name}` cannot take ({given}).", f"Use it as {_usage(function)}.")
    return Call(f"`{function.name}`", tuple(map(cast, args, signature.params)), function.result, "", function)


def as_aggregate(function: UserFunction) -> AggregateFunction:
    def formula(keep: Keep, *args: Expr) -> Expr:
        return keep("python", function.result, *args)

    return AggregateFunction(function.name, _usage(function), lambda args: _signature(function, args), "", formula, {})


def for_groups(node: Node, config: Config) -> Node:
    """An aggregate whose users' functions know how their accumulators will be used."""
    op = node.op
    assert isinstance(op, GroupAggregate | WindowAggregate)
    if isinstance(op, WindowAggregate):
        name = "python" if op.window.kind == "TUMBLE" else "python_merging"
    else:
        name = "python_final" if RUNTIME_MODE.read(config) == "batch" else "python"
    accumulations = tuple(
        replace(each, accumulator=name) if each.accumulator == "python" else each
        for each in op.aggregation.accumulations
    )
    aggregation = replace(op.aggregation, accumulations=accumulations)
    return dataclasses.replace(node, op=replace(op, aggregation=aggregation))


def _signature(function: UserFunction, args: Sequence[Expr]) -> Signature | None:
    given = [arg.type for arg in args]
    params = given if function.params is None else function.params
    fits = len(params) == len(given) and all(map(assignable, given, params))
    return Signature(params, function.result) if fits else None


def _usage(function: UserFunction) -> str:
    return f"{function.name}({'...' if function.params is None else ', '.join(map(str, function.params))})"
