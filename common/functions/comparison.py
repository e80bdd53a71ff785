"""Comparisons. As in Java, and unlike in Polars, NaN is neither equal to nor greater than anything."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.coercion import common_type, result_type
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Call, Expr, Literal
from tailrace.common.functions._lists import Elements
from tailrace.common.functions.decimals import digits_of, power_of_ten
from tailrace.common.functions.program import Invocation, column_of
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import Signature

_READ_FROM_TEXT = t.NUMBERS | t.TIMESTAMPS | {Kind.DATE, Kind.TIME, Kind.BOOLEAN}
_Compare: TypeAlias = Callable[[pl.Expr, pl.Expr], pl.Expr]


def comparable(
    args: Sequence[Expr], unify: Callable[[list[DataType]], DataType | None] = result_type
) -> Signature | None:
    """Casts all arguments to one type. Text that is compared with a number, a truth or a time is read as one."""
    types = [arg.type for arg in args]
    if any(given.kind in _READ_FROM_TEXT for given in types):
        types = [given for given in types if given.kind not in t.TEXTS]
    shared = unify(types) if len(args) > 1 else None
    if shared is None:
        return None
    # Texts compare alike whatever their lengths, so a column needs no cast that would hide it from the planner.
    kept = t.TEXTS if shared.kind in t.TEXTS else frozenset()
    if shared.kind is Kind.DECIMAL and any(given.scale > shared.scale for given in types):
        kept = t.EXACT_NUMBERS  # No DECIMAL holds them all, and rounding would make them equal.
    return Signature([arg.type if arg.type.kind in kept else shared for arg in args], t.BOOLEAN)


def _equality(args: Sequence[Expr], *, same_scale: bool = True) -> Signature | None:
    kinds = {arg.type.kind for arg in args}
    if kinds & t.TEXTS and kinds & t.NUMBERS:
        types = " and ".join(str(arg.type.bare()) for arg in args)
        raise SqlError(f"{types} cannot be tested for equality.", "CAST one to the type of the other.")
    signature = comparable(args) if len(args) == 2 else None
    return signature if signature and _same_scale(signature.params) == same_scale else None


def _same_scale(types: Sequence[DataType]) -> bool:
    return len({given.scale for given in types}) == 1


def _order(args: Sequence[Expr]) -> Signature | None:
    signature = comparable(args, common_type) if len(args) == 2 else None
    return signature if signature and _is_scalar(signature.params[0]) else None


def _is_scalar(given: DataType) -> bool:
    return not given.children and given.kind not in (Kind.VARIANT, Kind.BITMAP)


def _compared(call: Invocation, compare: _Compare, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """`compare` on any two values, with NULLs and NaNs as Polars has them."""
    if not _same_scale(call.types):
        scale = max(given.scale for given in call.types)
        (whole, fraction), (other_whole, other_fraction) = (
            (
                digits // power_of_ten(given.scale),
                digits % power_of_ten(given.scale) * power_of_ten(scale - given.scale),
            )
            for digits, given in zip(map(digits_of, (a, b)), call.types, strict=True)
        )
        return (
            pl.when(whole == other_whole).then(compare(fraction, other_fraction)).otherwise(compare(whole, other_whole))
        )
    if _has_map(call.types[0]):
        a, b = (call.apply(functools.partial(_in_key_order, sql_type=call.types[0]), side) for side in (a, b))
    return compare(a, b)


def _has_map(given: DataType) -> bool:
    return given.kind in t.MAPS or any(map(_has_map, given.children))


def _in_key_order(column: pl.Series, sql_type: DataType) -> pl.Series:
    if not _has_map(sql_type):
        return column
    if sql_type.kind is Kind.ROW:
        fields = arrays.struct_of(list(map(_in_key_order, arrays.fields_of(column), sql_type.children)))
        return arrays.gather([fields], np.where(arrays.validity(column), np.arange(len(column)), -1))[0]
    elements = Elements.of(column)
    if sql_type.kind is Kind.ARRAY:
        return replace(elements, values=_in_key_order(elements.values, sql_type.children[0])).to_lists()
    entries = _in_key_order(elements.values, t.row(["key", "value"], sql_type.children))
    return replace(elements, values=entries).sorted().to_lists()


@function("a = b", _equality, "Whether a equals b; NULL if either is NULL.", name="=")
def equals(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """As in Flink, two rows are equal despite NULL fields, but an array or a map that holds a NULL equals nothing."""
    kind = call.types[0].kind
    if kind in t.FLOATS:
        return (a == b) & ~(a.is_nan() & b.is_not_null())
    if not call.types[0].children:
        return _compared(call, operator.eq, a, b)
    alike = _compared(call, pl.Expr.eq_missing, a, b)
    if kind is not Kind.ROW:
        values = pl.element() if kind is Kind.ARRAY else pl.element().struct.field("f1")
        alike &= ~call.pin(a).list.eval(values.is_null()).list.any()
    return pl.when(a.is_not_null(), b.is_not_null()).then(alike)


def _mixed_scales(args: Sequence[Expr]) -> Signature | None:
    """These calls go by other names, as a join would take the two sides of any `=` for keys of one type."""
    return _equality(args, same_scale=False)


@function("decimal = decimal", _mixed_scales, "Exact, whatever their scales.", name="EXACTLY =", aliases=("=",))
def equals_exactly(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return equals(call, a, b)


@function("a <> b", lambda args: _equality(args) or _mixed_scales(args), "The opposite of a = b.", name="<>")
def differs(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return ~equals(call, a, b)


@function(
    "a IS DISTINCT FROM b", _equality, "Like <>, but two NULLs are alike.", name="IS DISTINCT FROM", nulls="never"
)
def is_distinct(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return _compared(call, pl.Expr.ne_missing, a, b)


@function(
    "decimal IS DISTINCT FROM decimal",
    _mixed_scales,
    "Exact, whatever their scales.",
    name="EXACTLY DISTINCT",
    aliases=("IS DISTINCT FROM",),
    nulls="never",
)
def is_exactly_distinct(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return is_distinct(call, a, b)


def _declare(name: str, compare: _Compare, meaning: str) -> None:
    @function(f"a {name} b", _order, f"Whether a {meaning} b; NULL if either is NULL.", name=name)
    def comparison(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        if call.types[0].kind not in t.FLOATS:
            return _compared(call, compare, a, b)
        return compare(a, b) & ~((a.is_nan() | b.is_nan()) & a.is_not_null() & b.is_not_null())


_declare("<", operator.lt, "is less than")
_declare("<=", operator.le, "is at most")
_declare(">", operator.gt, "is greater than")
_declare(">=", operator.ge, "is at least")


@function(
    "a IN (b, c, ...)", comparable, "Whether a equals any item; NULL if a NULL leaves that open.", name="IN", lazy=True
)
def is_in(call: Invocation) -> pl.Expr:
    (tested, *items), value = call.node.args, call.argument(0)
    listable = _is_scalar(tested.type) and _same_scale(call.types)
    constants = [item.value for item in items if listable and isinstance(item, Literal)]
    tests = [
        equals(replace(call, node=Call("=", (tested, item), t.BOOLEAN, equals.__name__)), value, call.compile(item))
        for item in items
        if not (listable and isinstance(item, Literal))
    ]
    if constants:
        # NaN equals nothing, not even itself.
        listed = [each for each in constants if each is not None and each == each]
        tests.append(value.is_in(column_of(listed, tested.type).implode()))
    if None in constants:
        tests.append(pl.lit(None, pl.Boolean))
    return pl.any_horizontal(tests)


def _extreme_rule(args: Sequence[Expr]) -> Signature | None:
    shared = common_type(arg.type for arg in args) if args else None
    return Signature([shared] * len(args), shared) if shared and _is_scalar(shared) else None


@function("GREATEST(a, b, ...)", _extreme_rule, "The greatest value; NULL if any is NULL. NaN is above all numbers.")
@function("LEAST(a, b, ...)", _extreme_rule, "The least value; NULL if any is NULL.")
def extreme(call: Invocation, first: pl.Expr, *others: pl.Expr) -> pl.Expr:
    beats = operator.gt if call.node.name == "GREATEST" else operator.lt
    for other in others:
        first = call.pin(pl.when(beats(other, first) | other.is_null()).then(other).otherwise(first))
    return first
