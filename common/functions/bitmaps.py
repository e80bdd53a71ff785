"""The scalar BITMAP_ functions. A bitmap is held as its ascending, unsigned 32-bit numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Expr
from tailrace.common.functions import _roaring
from tailrace.common.functions._lists import Elements
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import Signature, TypeRule, any_of, takes

_BITMAP_TYPE = DataType(Kind.BITMAP)
_BITMAP = any_of({Kind.BITMAP}, _BITMAP_TYPE)


def _integer_array(given: DataType) -> DataType | None:
    fits = given.kind is Kind.ARRAY and given.children[0].kind in t.INTEGERS - {Kind.BIGINT}
    return t.array(t.INT) if fits or given.kind is Kind.NULL else None


@function("BITMAP_BUILD(integers)", takes(_integer_array, gives=_BITMAP_TYPE), "The bitmap of an array, without NULLs.")
def build(call: Invocation, integers: pl.Expr) -> pl.Expr:
    unsigned = integers.list.drop_nulls().cast(pl.List(pl.UInt32), wrap_numerical=True).cast(pl.List(pl.Int64))
    return call.apply(lambda lists: Elements.of(lists).distinct().sorted().to_lists(), unsigned)


def _declare(name: str, combine: Callable[[Elements, Elements], Elements], which: str) -> None:
    @function(f"BITMAP_{name}(a, b)", takes(_BITMAP, _BITMAP, gives=_BITMAP_TYPE), f"The numbers that are {which}.")
    def combined(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
        return call.apply(lambda *columns: combine(*map(Elements.of, columns)).to_lists(), a, b)


_declare("AND", Elements.shared_with, "in both bitmaps")
_declare("ANDNOT", Elements.without, "in a but not in b")
_declare("OR", lambda a, b: Elements.chained(a, b).distinct().sorted(), "in either bitmap")
_declare("XOR", lambda a, b: Elements.chained(a.without(b), b.without(a)).sorted(), "in just one of the bitmaps")


@function("BITMAP_CARDINALITY(bitmap)", takes(_BITMAP, gives=t.BIGINT), "How many numbers it holds.")
def bitmap_cardinality(call: Invocation, bitmap: pl.Expr) -> pl.Expr:
    return bitmap.list.len()


@function("BITMAP_TO_ARRAY(bitmap)", takes(_BITMAP, gives=t.array(t.INT)), "Its numbers; the negative ones come last.")
def to_array(call: Invocation, bitmap: pl.Expr) -> pl.Expr:
    return bitmap.cast(pl.List(pl.Int32), wrap_numerical=True)


def _cast_to(target: DataType) -> TypeRule:
    def rule(args: Sequence[Expr]) -> Signature | None:
        fits = args[0].type.kind is Kind.BITMAP and args[1].type.bare() == target
        return Signature([_BITMAP_TYPE, target], target) if fits else None

    return rule


@function("TRY_CAST(bitmap AS STRING)", _cast_to(t.STRING), "As BITMAP_TO_STRING.")
@function("CAST(bitmap AS STRING)", _cast_to(t.STRING), "As BITMAP_TO_STRING.")
@function("BITMAP_TO_STRING(bitmap)", takes(_BITMAP, gives=t.STRING), "Its numbers, unsigned, as in {1,2,3}.")
def to_string(call: Invocation, bitmap: pl.Expr) -> pl.Expr:
    return "{" + bitmap.cast(pl.List(pl.String)).list.join(",") + "}"


@function("TRY_CAST(bitmap AS BYTES)", _cast_to(t.BYTES), "As BITMAP_TO_BYTES.", per_value=True)
@function("CAST(bitmap AS BYTES)", _cast_to(t.BYTES), "As BITMAP_TO_BYTES.", per_value=True)
@function("BITMAP_TO_BYTES(bitmap)", takes(_BITMAP, gives=t.BYTES), "Its portable Roaring form.", per_value=True)
def to_bytes(call: Invocation, bitmap: pl.Expr) -> pl.Expr:
    return call.each(lambda numbers: _roaring.encode(np.array(numbers, np.int64)), bitmap)


@function(
    "BITMAP_FROM_BYTES(bytes)",
    takes(any_of(t.BINARIES, t.BYTES), gives=_BITMAP_TYPE),
    "The bitmap that these bytes hold in the portable Roaring form.",
    per_value=True,
)
def from_bytes(call: Invocation, data: pl.Expr) -> pl.Expr:
    return call.each(lambda given: _roaring.decode(given).tolist(), data)
