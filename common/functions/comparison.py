"""Comparisons. As in Java, and unlike in Polars, NaN is neither equal to nor greater than anything."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.coercion import common_type
from tailrace.common.datatypes import Kind
from tailrace.common.expressions import Expr, Literal
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import Signature

_TEMPORAL = t.TIMESTAMPS | {Kind.DATE, Kind.TIME}


def comparable(args: Sequence[Expr]) -> Signature | None:
    """Casts all arguments to one type. Text that is compared with a date or a time is read as one."""
    types = [arg.type for arg in args]
    if any(given.kind in _TEMPORAL for given in types):
        types = [given for given in types if given.kind not in t.TEXTS]
    shared = common_type(types) if len(args) > 1 else None
    if shared is None:
        return None
    # Texts compare alike whatever their lengths, so a column needs no cast that would hide it from the planner.
    keep = shared.kind in t.TEXTS
    return Signature([arg.type if keep and arg.type.kind in t.TEXTS else shared for arg in args], t.BOOLEAN)


def _pair(args: Sequence[Expr]) -> Signature | None:
    return comparable(args) if len(args) == 2 else None


def _declare(name: str, compare: Callable[[pl.Expr, pl.Expr], pl.Expr], meaning: str) -> None:
    @function(f"a {name} b", _pair, f"Whether a {meaning} b; NULL if either is NULL.", name=name)
    def comparison(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        if call.types[0].kind not in t.FLOATS:
            return compare(a, b)
        return (
            pl.when(a.is_nan() | b.is_nan(), a.is_not_null(), b.is_not_null())
            .then(name == "<>")
            .otherwise(compare(a, b))
        )


_declare("=", operator.eq, "equals")
_declare("<>", operator.ne, "differs from")
_declare("<", operator.lt, "is less than")
_declare("<=", operator.le, "is at most")
_declare(">", operator.gt, "is greater than")
_declare(">=", operator.ge, "is at least")


@function("a IS DISTINCT FROM b", _pair, "Like <>, but two NULLs are alike.", name="IS DISTINCT FROM", nulls="never")
def is_distinct(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a.ne_missing(b)


@function(
    "a IN (b, c, ...)", comparable, "Whether a equals any item; NULL if a NULL leaves that open.", name="IN", lazy=True
)
def is_in(call: Invocation) -> pl.Expr:
    value, value_type, items = call.argument(0), call.types[0], call.node.args[1:]
    listed = value_type.kind in t.EXACT_NUMBERS | t.TEXTS
    constants = [item.value for item in items if listed and isinstance(item, Literal)]
    others = [index for index, item in enumerate(items, 1) if not (listed and isinstance(item, Literal))]
    tests = [value == call.argument(index) for index in others]
    if constants:
        tests.append(value.is_in(pl.Series(values=constants, dtype=physical.dtype(value_type)).implode()))
    if None in constants:
        tests.append(pl.lit(None, pl.Boolean))
    found = pl.any_horizontal(tests)
    return found & ~value.is_nan() if value_type.kind in t.FLOATS else found
