"""The arithmetic operators on numbers. Integers wrap and truncate as in Java."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.coercion import result_type
from tailrace.common.datatypes import Kind
from tailrace.common.expressions import Expr
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import NUMBER, Signature, first_type, takes


def _binary(args: Sequence[Expr]) -> Signature | None:
    shared = result_type(arg.type for arg in args) if len(args) == 2 else None
    if shared is None or shared.kind not in t.NUMBERS - {Kind.DECIMAL}:
        return None
    return Signature([shared, shared], shared)


def _remainder_rule(args: Sequence[Expr]) -> Signature | None:
    """The remainder of integers has the type of the divisor."""
    signature = _binary(args)
    if signature is None or signature.result.kind not in t.INTEGERS:
        return None
    return Signature(signature.params, args[1].type) if args[1].type.kind in t.INTEGERS else signature


def exact_quotient(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Divides floats. Polars would multiply by the reciprocal of a constant divisor, which is not exact."""
    return a / (a.is_null().cast(pl.Int8) * 0 + 1).mul(b)


def refuse_zero_divisor(call: Invocation, a: pl.Expr, b: pl.Expr) -> None:
    if not call.constant(1):
        call.fail_where((b == 0) & a.is_not_null(), "division of {} by zero.", a)


@function("a + b", _binary, "The sum.", name="+")
def add(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a + b


@function("a - b", _binary, "The difference.", name="-")
def subtract(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a - b


@function("a * b", _binary, "The product.", name="*")
def multiply(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return a * b


@function("a / b", _binary, "The quotient. That of integers is cut towards zero, and fails if b is 0.", name="/")
def divide(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    if call.type.kind in t.FLOATS:
        return exact_quotient(a, b)
    refuse_zero_divisor(call, a, b)
    return a.truncdiv(b)


@function(
    "MOD(integer, integer)",
    _remainder_rule,
    "The remainder, with the sign of the first.",
    aliases=("%",),
)
def remainder(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    refuse_zero_divisor(call, a, b)
    return a - a.truncdiv(b) * b


@function("-a", takes(NUMBER, gives=first_type), "The number with the other sign.", name="NEGATE")
def negate(call: Invocation, value: pl.Expr) -> pl.Expr:
    return -value


@function("ABS(number)", takes(NUMBER, gives=first_type), "The number without its sign.")
def absolute(call: Invocation, value: pl.Expr) -> pl.Expr:
    return value.abs()
