"""Character codes, and tests of what a text is made of."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.datatypes import Kind
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import AS_BIGINT, TEXT, any_of, takes

_TESTS = takes(any_of(t.TEXTS | t.NUMBERS, t.STRING), gives=t.BOOLEAN)
_JAVA_NUMBER = r"\d+|[\x00- ]*[+-]?(NaN|Infinity|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?[fFdD]?)[\x00- ]*"


@function("ASCII(text)", takes(TEXT, gives=t.INT), "The Unicode number of the first character, or 0 if there is none.")
def first_code(call: Invocation, text: pl.Expr) -> pl.Expr:
    def step(characters: pl.Series) -> pl.Series:
        codes = np.frombuffer(characters.fill_null("\0").str.join().item().encode("utf-32-le"), np.int32)
        return arrays.from_numbers(codes, valid=arrays.validity(characters))

    return call.apply(step, text.str.head(1).str.pad_end(1, "\0"))


@function("CHR(code)", takes(AS_BIGINT, gives=t.STRING), "The character with this code modulo 256; empty if negative.")
def character(call: Invocation, code: pl.Expr) -> pl.Expr:
    characters = pl.lit(pl.Series([*map(chr, range(256)), ""]))
    return characters.gather(pl.when(code < 0).then(256).otherwise(code % 256))


def _declare_test(name: str, regex: str, numbers: Collection[Kind], meaning: str) -> None:
    @function(f"{name}(value)", _TESTS, f"Whether the value is {meaning}. FALSE for NULL.", nulls="never")
    def test(call: Invocation, value: pl.Expr) -> pl.Expr:
        if call.types[0].kind in t.TEXTS:
            return value.str.contains(f"^(?:{regex})$").fill_null(False)
        return value.is_not_null() & (call.types[0].kind in numbers)


_declare_test("IS_ALPHA", r"\p{L}+", (), "a text of letters")
_declare_test("IS_DIGIT", r"\d+", t.INTEGERS, "an integer, or a text of digits")
_declare_test("IS_DECIMAL", _JAVA_NUMBER, t.NUMBERS, "a number, or the text of one")
