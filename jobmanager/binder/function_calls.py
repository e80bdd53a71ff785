"""Calls of scalar functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tailrace.common import datatypes as t
from tailrace.common.errors import suggest
from tailrace.common.expressions import Expr, literal
from tailrace.common.functions import call
from tailrace.common.functions.aggregates import AGGREGATES
from tailrace.common.functions.registry import FUNCTIONS
from tailrace.jobmanager.binder.scope import Scope, binds_call, binds_expression, binds_table_function
from tailrace.jobmanager.binder.user_functions import bind_call, link, linked
from tailrace.jobmanager.sql import Syntax


class CallParts(NamedTuple):
    name: str
    """In upper case. That of a user's function is in quotes, so as not to be taken for a built-in one."""
    distinct: bool
    args: list[Syntax]
    clauses: list[Syntax]


def parts_of(syntax: Syntax) -> CallParts:
    """Takes apart a node of the kind `call`."""
    name, quantifier, args, clauses = syntax.children + [None] * (4 - len(syntax.children))
    distinct = quantifier is not None and quantifier.words == "DISTINCT"
    word = f"`{name.texts[-1]}`" if linked(syntax) else name.texts[-1].upper()
    return CallParts(word, distinct, args.children if args else [], clauses.children if clauses else [])


def call_named(scope: Scope, syntax: Syntax, name: str, args: Sequence[Syntax]) -> Expr:
    if name in AGGREGATES:
        raise syntax.error(
            f"The aggregate function {name} cannot be used in {scope.clause}.",
            "Use it in SELECT or HAVING, and not inside another aggregate.",
        )
    if name in binds_table_function.by_key or name == "UNNEST":
        raise syntax.error(f"{name} cannot be used in {scope.clause}.", "It gives a table: call it in FROM.")
    if name in ("CAST", "TRY_CAST"):
        raise syntax.error(f"{name} needs a type.", f"Write it as {name}(value AS type).")
    if name not in FUNCTIONS:
        if name == "SOURCE_WATERMARK":
            raise syntax.error(
                "SOURCE_WATERMARK is only for the WATERMARK of a table that is made from a DataStream.",
                "Give the watermark as an expression, such as ts - INTERVAL '5' SECOND.",
            )
        known = [*FUNCTIONS, *AGGREGATES, *binds_call.by_key, *binds_table_function.by_key]
        known += scope.binder.catalog.function_names()
        raise syntax.error(f"There is no function {name}.", suggest(name, known))
    return call(name, *scope.bind_all(args))


@binds_expression("call")
def _call(scope: Scope, syntax: Syntax) -> Expr:
    if function := link(scope.binder, syntax):
        return bind_call(scope, syntax, function)
    name, distinct, args, clauses = parts_of(syntax)
    if name in binds_call.by_key:
        return binds_call.by_key[name](scope, syntax)
    if name in FUNCTIONS and (distinct or clauses):
        raise syntax.error(f"{name} takes only plain arguments.")
    return call_named(scope, syntax, name, args)


@binds_call("CURRENT_DATABASE")
def _current_database(scope: Scope, syntax: Syntax) -> Expr:
    if parts_of(syntax).args:
        raise syntax.error("CURRENT_DATABASE takes no arguments.")
    return literal(scope.binder.catalog.current_database, t.STRING)


@binds_expression("filtered")
def _filtered(scope: Scope, syntax: Syntax) -> Expr:
    scope.bind(syntax.children[0])
    raise syntax.error("FILTER can only follow an aggregate function.")
