"""Measuring, joining and cutting text. Positions count characters, from 1."""

from __future__ import annotations

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import TEXT, first_type, takes


@function("CHAR_LENGTH(text)", takes(TEXT, gives=t.INT), "The number of characters.", aliases=("CHARACTER_LENGTH",))
def length(call: Invocation, text: pl.Expr) -> pl.Expr:
    return text.str.len_chars()


@function("UPPER(text)", takes(TEXT, gives=first_type), "The text in upper case.")
def upper(call: Invocation, text: pl.Expr) -> pl.Expr:
    return text.str.to_uppercase()


@function("LOWER(text)", takes(TEXT, gives=first_type), "The text in lower case.")
def lower(call: Invocation, text: pl.Expr) -> pl.Expr:
    return text.str.to_lowercase()


@function("a || b", takes(TEXT, TEXT, gives=t.STRING), "Two texts joined.", name="||")
@function("CONCAT(text, ...)", takes(TEXT, rest=TEXT, gives=t.STRING), "The texts joined; NULL if any is NULL.")
def concatenate(call: Invocation, *texts: pl.Expr) -> pl.Expr:
    return pl.concat_str(texts)
