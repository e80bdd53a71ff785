"""Three-valued logic and conditionals. A branch that a row does not take cannot fail for it."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.coercion import common_type, result_type
from tailrace.common.expressions import Expr
from tailrace.common.functions import calls
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import ANY, BOOLEAN, Signature, takes

_CONNECTIVE = takes(BOOLEAN, rest=BOOLEAN, gives=t.BOOLEAN)
_TEST = takes(BOOLEAN, gives=t.BOOLEAN)
_LONGEST_CHAIN = 8  # Polars takes quadratic time over a chain of `when`.


def _terms(call: Invocation, deciding: bool) -> list[pl.Expr]:
    """The operands of AND or OR, each computed for the rows that none before it has decided."""
    terms = []
    for index in range(len(call.types)):
        terms.append(call.argument(index))
        call = call.where(terms[-1].ne_missing(deciding))
    return terms


@function("a AND b", _CONNECTIVE, "True if both are, false if either is false, else NULL.", name="AND", lazy=True)
def all_of(call: Invocation) -> pl.Expr:
    return pl.all_horizontal(_terms(call, deciding=False))


@function("a OR b", _CONNECTIVE, "True if either is, false if both are false, else NULL.", name="OR", lazy=True)
def any_of(call: Invocation) -> pl.Expr:
    return pl.any_horizontal(_terms(call, deciding=True))


@function("NOT a", _TEST, "The opposite; NULL stays NULL.")
def negation(call: Invocation, value: pl.Expr) -> pl.Expr:
    return ~value


@function("a IS NULL", takes(ANY, gives=t.BOOLEAN), "Whether the value is NULL.", name="IS NULL", nulls="never")
def is_null(call: Invocation, value: pl.Expr) -> pl.Expr:
    return value.is_null()


@function("a IS TRUE", _TEST, "Whether the value is true; never NULL.", name="IS TRUE", nulls="never")
def is_true(call: Invocation, value: pl.Expr) -> pl.Expr:
    return value.eq_missing(True)


@function("a IS FALSE", _TEST, "Whether the value is false; never NULL.", name="IS FALSE", nulls="never")
def is_false(call: Invocation, value: pl.Expr) -> pl.Expr:
    return value.eq_missing(False)


def _case_rule(args: Sequence[Expr]) -> Signature | None:
    """The arguments are condition, result, condition, result, ..., and the result of ELSE."""
    result = result_type(arg.type for arg in (*args[1::2], args[-1])) if len(args) % 2 else None
    if result is None or not all(BOOLEAN(condition.type) for condition in args[:-1:2]):
        return None
    return Signature([t.BOOLEAN, result] * (len(args) // 2) + [result], result)


@function(
    "IF(condition, a, b)",
    lambda args: _case_rule(args) if len(args) == 3 else None,
    "a if the condition is true, else b.",
    nulls="by rule",
    lazy=True,
)
@function(
    "CASE WHEN condition THEN result ... ELSE result END",
    _case_rule,
    "The result of the first condition that is true. All results must share a type.",
    nulls="by rule",
    lazy=True,
)
def case(call: Invocation) -> pl.Expr:
    branches, undecided = [], call
    for index in range(0, len(call.types) - 1, 2):
        condition = undecided.argument(index)
        branches.append((condition, undecided.where(condition).argument(index + 1)))
        undecided = undecided.where(condition.ne_missing(True))
    chosen = undecided.argument(len(call.types) - 1)
    for count, (condition, result) in enumerate(reversed(branches), 1):
        chosen = pl.when(condition).then(result).otherwise(chosen)
        if count % _LONGEST_CHAIN == 0:
            chosen = call.pin(chosen)
    return chosen


def _coalesce_rule(args: Sequence[Expr]) -> Signature | None:
    result = common_type(arg.type for arg in args) if args else None
    if result is None:
        return None
    return Signature([result] * len(args), result.or_null(all(arg.type.nullable for arg in args)))


@function(
    "IFNULL(a, b)",
    lambda args: _coalesce_rule(args) if len(args) == 2 else None,
    "a, or b if a is NULL.",
    nulls="by rule",
    lazy=True,
)
@function("COALESCE(a, b, ...)", _coalesce_rule, "The first value that is not NULL.", nulls="by rule", lazy=True)
def coalesce(call: Invocation) -> pl.Expr:
    candidates = []
    for index in range(len(call.types)):
        candidates.append(call.argument(index))
        call = call.where(candidates[-1].is_null())
    return pl.coalesce(candidates)


def _nullif_rule(args: Sequence[Expr]) -> Signature | None:
    return Signature([arg.type for arg in args], args[0].type) if len(args) == 2 and calls.call("=", *args) else None


@function("NULLIF(a, b)", _nullif_rule, "NULL if a equals b, else a.", nulls="possible", lazy=True)
def null_if(call: Invocation) -> pl.Expr:
    return pl.when(call.compile(calls.call("=", *call.node.args)).ne_missing(True)).then(call.argument(0))
