"""Building arrays, maps and rows, and getting at their parts."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl
from msgspec.structs import replace

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.coercion import common_type, result_type
from tailrace.common.datatypes import Kind
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Expr, Literal
from tailrace.common.functions._lists import Elements, to_maps
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import ANY, Signature, any_of, takes

ARRAY = any_of({Kind.ARRAY}, t.array(t.NULL))


@function(
    "ROW(a, b, ...)",
    takes(ANY, rest=ANY, gives=lambda *fields: t.row([f"EXPR${index}" for index in range(len(fields))], fields)),
    "A row of these fields.",
    nulls="never",
)
def row(call: Invocation, *fields: pl.Expr) -> pl.Expr:
    return pl.struct([field.alias(f"f{index}") for index, field in enumerate(fields)])


def _array_rule(args: Sequence[Expr]) -> Signature | None:
    element = result_type(arg.type for arg in args) if args else None
    return Signature([element] * len(args), t.array(element)) if element else None


@function("ARRAY[a, b, ...]", _array_rule, "An array of one or more values that share a type.", nulls="never")
def array(call: Invocation, *elements: pl.Expr) -> pl.Expr:
    return call.apply(lambda *columns: Elements.across(*columns).to_lists(), *elements)


def _map_rule(args: Sequence[Expr]) -> Signature | None:
    keys, values = _array_rule(args[::2]), _array_rule(args[1::2])
    if not keys or not values or len(args) % 2:
        return None
    entry = [keys.params[0], values.params[0]]
    return Signature(entry * (len(args) // 2), t.map_of(*entry))


@function("MAP[key, value, ...]", _map_rule, "A map. Of equal keys, the last one counts.", nulls="never")
def map_of(call: Invocation, *parts: pl.Expr) -> pl.Expr:
    keys = call.node.args[::2]
    distinct = len({key.value for key in keys if isinstance(key, Literal)}) == len(keys)

    def build(*columns: pl.Series) -> pl.Series:
        entries = Elements.across(*(arrays.struct_of(columns[at : at + 2]) for at in range(0, len(columns), 2)))
        return entries.to_lists() if distinct else to_maps(entries)

    return call.apply(build, *parts)


def _field_rule(args: Sequence[Expr]) -> Signature | None:
    if len(args) != 2 or args[0].type.kind is not Kind.ROW or args[1].type.kind is not Kind.INT:
        return None
    whole, index = args[0].type, args[1]
    if not isinstance(index, Literal) or index.value not in range(len(whole.children)):
        return None
    part = whole.children[index.value]
    return Signature([whole, t.INT], part.or_null(part.nullable or whole.nullable))


@function("row.field", _field_rule, "A field of a row.", name="FIELD", nulls="by rule")
def field(call: Invocation, whole: pl.Expr, _index: pl.Expr) -> pl.Expr:
    return whole.struct.field(f"f{call.constant(1)}")


def _index_rule(args: Sequence[Expr]) -> Signature | None:
    if len(args) != 2 or args[0].type.kind is not Kind.ARRAY or args[1].type.kind not in t.INTEGERS | {Kind.NULL}:
        return None
    if isinstance(args[1], Literal) and args[1].value is not None and args[1].value < 1:
        raise SqlError(f"An array has no element {args[1].value}.", "Its index starts at 1.")
    return Signature([args[0].type, t.BIGINT], args[0].type.children[0])


@function("array[index]", _index_rule, "An element, counted from 1, or NULL.", name="SUBSCRIPT", nulls="possible")
def element_at(call: Invocation, elements: pl.Expr, index: pl.Expr) -> pl.Expr:
    # A negative index would count from the end.
    return call.pin(elements).list.get(pl.when(index.is_between(1, t.MAX_LENGTH)).then(index - 1), null_on_oob=True)


def _key_rule(args: Sequence[Expr]) -> Signature | None:
    if len(args) != 2 or args[0].type.kind not in t.MAPS:
        return None
    key, value = args[0].type.children
    shared = common_type([key, args[1].type])
    return Signature([replace(args[0].type, children=(shared, value)), shared], value) if shared else None


@function("map[key]", _key_rule, "The value of a key, or NULL.", name="SUBSCRIPT", nulls="possible")
def value_at(call: Invocation, maps: pl.Expr, key: pl.Expr) -> pl.Expr:
    def look_up(column: pl.Series, wanted: pl.Series) -> pl.Series:
        entries = Elements.of(column)
        keys, values = arrays.fields_of(entries.values)
        return values.gather(arrays.positions(entries.first_where(arrays.truths(keys == entries.spread(wanted)))))

    return call.apply(look_up, maps, key)


@function(
    "CARDINALITY(collection)",
    takes(any_of(t.MAPS | {Kind.ARRAY}, t.array(t.NULL)), gives=t.INT),
    "How many elements an array has, or how many keys a map.",
)
def cardinality(call: Invocation, collection: pl.Expr) -> pl.Expr:
    return collection.list.len()


@function(
    "ELEMENT(array)",
    takes(ARRAY, gives=lambda given: given.children[0]),
    "The only element, or NULL if there is none. Fails if there are more.",
    nulls="possible",
)
def only_element(call: Invocation, elements: pl.Expr) -> pl.Expr:
    call.fail_where(elements.list.len() > 1, "the array has {} elements, not one.", elements.list.len())
    return elements.list.first()
