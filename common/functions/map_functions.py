"""The MAP_ functions. Entries keep the order in which they were written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.coercion import common_type
from tailrace.common.datatypes import Kind
from tailrace.common.expressions import Expr
from tailrace.common.functions._lists import Elements, to_maps
from tailrace.common.functions.containers import ARRAY
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import Signature, any_of, takes

_MAP = any_of({Kind.MAP}, t.map_of(t.NULL, t.NULL))


@function("MAP_KEYS(map)", takes(_MAP, gives=lambda given: t.array(given.children[0])), "The keys, as an array.")
@function("MAP_VALUES(map)", takes(_MAP, gives=lambda given: t.array(given.children[1])), "The values, as an array.")
def one_side(call: Invocation, maps: pl.Expr) -> pl.Expr:
    def run(column: pl.Series) -> pl.Series:
        entries = Elements.of(column)
        keys, values = arrays.fields_of(entries.values)
        return replace(entries, values=keys if call.node.name == "MAP_KEYS" else values).to_lists()

    return call.apply(run, maps)


@function(
    "MAP_ENTRIES(map)",
    takes(_MAP, gives=lambda given: t.array(t.row(["key", "value"], given.children))),
    "An array of rows of key and value.",
)
def entries(call: Invocation, maps: pl.Expr) -> pl.Expr:
    return maps


@function(
    "MAP_FROM_ARRAYS(keys, values)",
    takes(ARRAY, ARRAY, gives=lambda keys, values: t.map_of(keys.children[0], values.children[0])),
    "The map of each key to the value in its place. The arrays must be equally long.",
)
def from_arrays(call: Invocation, keys: pl.Expr, values: pl.Expr) -> pl.Expr:
    def run(*columns: pl.Series) -> pl.Series:
        left, right = map(Elements.of, columns)
        return to_maps(replace(left, values=arrays.struct_of([left.values, right.values])))

    sizes = keys.list.len(), values.list.len()
    call.fail_where(sizes[0] != sizes[1], "the arrays differ in length: {} keys and {} values.", *sizes)
    paired = pl.when(sizes[0] == sizes[1])
    return call.apply(run, paired.then(keys), paired.then(values))


def _union_rule(args: Sequence[Expr]) -> Signature | None:
    shared = common_type(arg.type for arg in args) if args else None
    return Signature([shared] * len(args), shared) if shared and shared.kind is Kind.MAP else None


@function("MAP_UNION(map, ...)", _union_rule, "The entries of all the maps. Of equal keys, the last one counts.")
def union(call: Invocation, *maps: pl.Expr) -> pl.Expr:
    return call.apply(lambda *columns: to_maps(Elements.chained(*map(Elements.of, columns))), *maps)
