"""The ARRAY_ functions. In all of them a NULL element equals another NULL element."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Flags
from tailrace.common.coercion import common_type, is_ordered
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Expr
from tailrace.common.functions._lists import Elements
from tailrace.common.functions._repeats import Step, per_pattern
from tailrace.common.functions.containers import ARRAY
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import AS_BIGINT, BOOLEAN, TEXT, Signature, TypeRule, first_type, takes


def _with_element(gives: DataType | None = None) -> TypeRule:
    """An array and a value, both widened until the value could be an element. Gives that array by default."""

    def rule(args: Sequence[Expr]) -> Signature | None:
        shared = common_type([args[0].type, t.array(args[1].type).not_null()]) if len(args) == 2 else None
        if shared is None:
            return None
        return Signature([shared, shared.children[0]], (gives or shared).or_null(args[0].type.nullable))

    return rule


def _of_arrays(count: int | None) -> TypeRule:
    def rule(args: Sequence[Expr]) -> Signature | None:
        shared = common_type(arg.type for arg in args) if args and count in (None, len(args)) else None
        return Signature([shared] * len(args), shared) if shared and shared.kind is Kind.ARRAY else None

    return rule


def _ordered_array(given: DataType) -> DataType | None:
    return given if given.kind is Kind.ARRAY and is_ordered(given.children[0]) else None


def _text_array(given: DataType) -> DataType | None:
    return given if given.kind is Kind.ARRAY and given.children[0].kind in t.TEXTS else None


def _on_elements(call: Invocation, compute: Callable[..., Elements], *lists: pl.Expr) -> pl.Expr:
    return call.apply(lambda *columns: compute(*map(Elements.of, columns)).to_lists(), *lists)


def _equal_to(elements: Elements, wanted: pl.Series) -> Flags:
    return arrays.truths(elements.values.eq_missing(elements.spread(wanted)))


@function("ARRAY_APPEND(array, value)", _with_element(), "The array with one more element at its end.", nulls="by rule")
@function("ARRAY_PREPEND(array, value)", _with_element(), "The array with a new first element.", nulls="by rule")
def extended(call: Invocation, array: pl.Expr, value: pl.Expr) -> pl.Expr:
    def run(lists: pl.Series, added: pl.Series) -> pl.Series:
        parts = [Elements.of(lists), Elements.across(added)]
        return Elements.chained(*(parts if call.node.name == "ARRAY_APPEND" else parts[::-1])).to_lists()

    return call.apply(run, array, value)


@function("ARRAY_CONCAT(array, ...)", _of_arrays(None), "The elements of one array after another.")
def concatenated(call: Invocation, *lists: pl.Expr) -> pl.Expr:
    return _on_elements(call, Elements.chained, *lists)


@function(
    "ARRAY_CONTAINS(array, value)", _with_element(t.BOOLEAN), "Whether any element is the value.", nulls="by rule"
)
def contains(call: Invocation, array: pl.Expr, value: pl.Expr) -> pl.Expr:
    return call.apply(_first_places, array, value) > 0


@function("ARRAY_POSITION(array, value)", _with_element(t.INT), "Where the value first occurs, from 1; else 0.")
def position(call: Invocation, array: pl.Expr, value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_not_null()).then(call.apply(_first_places, array, value))


def _first_places(lists: pl.Series, wanted: pl.Series) -> pl.Series:
    elements = Elements.of(lists)
    first = elements.first_where(_equal_to(elements, wanted))
    return arrays.from_numbers(np.append(elements.places + 1, 0)[first], valid=elements.valid)


@function("ARRAY_REMOVE(array, value)", _with_element(), "The elements that are not the value.", nulls="by rule")
def without(call: Invocation, array: pl.Expr, value: pl.Expr) -> pl.Expr:
    def run(lists: pl.Series, unwanted: pl.Series) -> pl.Series:
        elements = Elements.of(lists)
        return elements.where(~_equal_to(elements, unwanted)).to_lists()

    return call.apply(run, array, value)


@function("ARRAY_DISTINCT(array)", _of_arrays(1), "The first of each set of equal elements.")
@function("ARRAY_UNION(a, b)", _of_arrays(2), "The distinct elements of a and then of b.")
def distinct(call: Invocation, *lists: pl.Expr) -> pl.Expr:
    return _on_elements(call, lambda *parts: Elements.chained(*parts).distinct(), *lists)


@function("ARRAY_INTERSECT(a, b)", _of_arrays(2), "The distinct elements of a that b has too.")
def intersection(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return _on_elements(call, lambda first, second: first.distinct().shared_with(second), a, b)


@function("ARRAY_EXCEPT(a, b)", _of_arrays(2), "The distinct elements of a that b lacks.")
def difference(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return _on_elements(call, lambda first, second: first.distinct().without(second), a, b)


@function("ARRAY_REVERSE(array)", takes(ARRAY, gives=first_type), "The elements from last to first.")
def reversed_array(call: Invocation, array: pl.Expr) -> pl.Expr:
    return array.list.reverse()


@function(
    "ARRAY_SLICE(array, first [, last])",
    takes(ARRAY, AS_BIGINT, optional=[AS_BIGINT], gives=first_type),
    "The elements from first to last, both included. They count from 1, or from the end if negative.",
)
def sliced(call: Invocation, array: pl.Expr, first: pl.Expr, last: pl.Expr | None = None) -> pl.Expr:
    def place(bound: pl.Expr) -> pl.Expr:
        from_one = pl.when(bound < 0).then(bound + array.list.len() + 1).otherwise(bound)
        return from_one - (from_one > 0).cast(pl.Int64)

    def run(lists: pl.Series, starts: pl.Series, ends: pl.Series) -> pl.Series:
        elements = Elements.of(lists)
        places, valid = elements.places, elements.valid & arrays.validity(starts) & arrays.validity(ends)
        kept = (places >= arrays.integers(starts)[elements.rows]) & (places <= arrays.integers(ends)[elements.rows])
        return replace(elements, valid=valid).where(kept).to_lists()

    return call.apply(run, array, place(first), array.list.len() if last is None else place(last))


@function(
    "ARRAY_SORT(array [, ascending [, nulls_first]])",
    takes(_ordered_array, optional=[BOOLEAN, BOOLEAN], gives=first_type),
    "The elements in order. By default it ascends, and NULL is least.",
)
def sorted_array(call: Invocation, array: pl.Expr, *options: pl.Expr) -> pl.Expr:
    def sorting(ascending: bool = True, nulls_first: bool | None = None) -> Step:
        nulls_last = not (ascending if nulls_first is None else nulls_first)
        return lambda lists: Elements.of(lists).sorted(descending=not ascending, nulls_last=nulls_last).to_lists()

    return per_pattern(call, sorting, [array], options)


_EXTREME = takes(_ordered_array, gives=lambda given: given.children[0])


@function("ARRAY_MAX(array)", _EXTREME, "The greatest element that is not NULL.", nulls="possible")
@function("ARRAY_MIN(array)", _EXTREME, "The least element that is not NULL.", nulls="possible")
def extreme(call: Invocation, array: pl.Expr) -> pl.Expr:
    greatest = call.node.name == "ARRAY_MAX"
    if call.type.kind in t.INTEGERS | t.FLOATS:
        return array.list.max() if greatest else array.list.min()
    return call.apply(
        lambda lists: Elements.of(lists).sorted(descending=greatest, nulls_last=True).to_lists().list.first(), array
    )


@function(
    "ARRAY_JOIN(texts, separator [, for_null])",
    takes(_text_array, TEXT, optional=[TEXT], gives=t.STRING),
    "The texts with a separator between them. NULL elements are left out, unless for_null is given.",
)
def joined(call: Invocation, texts: pl.Expr, separator: pl.Expr, for_null: pl.Expr | None = None) -> pl.Expr:
    def filled(lists: pl.Series, substitutes: pl.Series) -> pl.Series:
        elements = Elements.of(lists)
        values = elements.values.zip_with(elements.values.is_not_null(), elements.spread(substitutes))
        return Elements(values, elements.rows, elements.valid & arrays.validity(substitutes)).to_lists()

    return (texts if for_null is None else call.apply(filled, texts, for_null)).list.join(separator)
