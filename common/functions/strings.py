"""Measuring, joining, cutting and padding text. Positions count characters, from 1."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow.compute as pc

from tailrace.common import datatypes as t
from tailrace.common.coercion import common_type
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Call, Expr, Literal
from tailrace.common.functions._text_bytes import TextBytes, bytes_if_large
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import AS_BIGINT, TEXT, Signature, first_type, takes

_LONGEST_RESULT = 2**28  # Characters. A mistaken count must not take a worker's memory.


def _part_of(text: DataType, *_others: DataType) -> DataType:
    return DataType(Kind.VARCHAR, text.precision)


def _joined(a: DataType, b: DataType) -> DataType:
    return DataType(a.kind if a.kind is b.kind else Kind.VARCHAR, min(a.precision + b.precision, t.MAX_LENGTH))


@function(
    "CHAR_LENGTH(text)", takes(TEXT, gives=t.INT), "The number of characters.", aliases=("CHARACTER_LENGTH",), lazy=True
)
def length(call: Invocation) -> pl.Expr:
    match call.node.args[0]:
        # SQL's way to count a word is to remove it and measure the rest, for which the rest need not be built.
        case Call("REPLACE", (text, Literal(str(old)), Literal(str(new)))) if old:
            before = call.compile(Call(call.node.name, (text,), call.type, call.node.overload))
            return before + call.apply(lambda texts: _counts(texts, old), call.compile(text)) * (len(new) - len(old))
    return call.argument(0).str.len_chars()


def _counts(texts: pl.Series, word: str) -> pl.Series:
    large = bytes_if_large(texts)
    return large.counts(word.encode()) if large else texts.str.count_matches(word, literal=True).cast(pl.Int64)


def _in_case(texts: pl.Series, *, upper: bool) -> pl.Series:
    large = bytes_if_large(texts)
    if large is None or large.data.max(initial=0) > 127:
        return texts.str.to_uppercase() if upper else texts.str.to_lowercase()
    changing = large.data - np.uint8(ord("a" if upper else "A")) < 26
    return large.with_data(large.data ^ changing.view(np.uint8) * np.uint8(32))


@function("UPPER(text)", takes(TEXT, gives=first_type), "The text in upper case.")
def upper(call: Invocation, text: pl.Expr) -> pl.Expr:
    return call.apply(lambda texts: _in_case(texts, upper=True), text)


@function("LOWER(text)", takes(TEXT, gives=first_type), "The text in lower case.")
def lower(call: Invocation, text: pl.Expr) -> pl.Expr:
    return call.apply(lambda texts: _in_case(texts, upper=False), text)


@function("INITCAP(text)", takes(TEXT, gives=first_type), "Each run of ASCII letters and digits, capitalised.")
def capitalise(call: Invocation, text: pl.Expr) -> pl.Expr:
    def step(texts: pl.Series) -> pl.Series:
        column = TextBytes(texts)
        small = column.data | 32
        letters = small - np.uint8(ord("a")) < 26
        inside_word = np.concatenate([[False], letters | (column.data - np.uint8(ord("0")) < 10)])
        inside_word[column.offsets] = False
        return column.with_data(np.where(letters, np.where(inside_word[:-1], small, small ^ 32), column.data))

    return call.apply(step, text)


@function("REVERSE(text)", takes(TEXT, gives=t.STRING), "The characters in reverse order.")
def reverse(call: Invocation, text: pl.Expr) -> pl.Expr:
    # Polars keeps a letter and its accents together, and CR and LF too.
    clustered = text.str.contains(r"[\r[:^ascii:]]")
    return call.patch(text.str.reverse(), clustered, lambda each: each.str.split("").list.reverse().list.join(""), text)


@function("a || b", takes(TEXT, TEXT, gives=_joined), "Two texts joined.", name="||")
@function("CONCAT(text, ...)", takes(TEXT, rest=TEXT, gives=t.STRING), "The texts joined; NULL if any is NULL.")
def concatenate(call: Invocation, *texts: pl.Expr) -> pl.Expr:
    return pl.concat_str(texts)


def _separated(args: Sequence[Expr]) -> Signature | None:
    return takes(TEXT, rest=TEXT, gives=t.STRING.or_null(not args or args[0].type.nullable))(args)


@function("CONCAT_WS(separator, text, ...)", _separated, "The texts that are not NULL, joined.", nulls="by rule")
def concatenate_with(call: Invocation, separator: pl.Expr, *texts: pl.Expr) -> pl.Expr:
    if texts and call.constant(0) is not None:
        return pl.concat_str(texts, separator=call.constant(0), ignore_nulls=True)
    joined = pl.concat_str([pl.lit(""), *(separator + text for text in texts)], ignore_nulls=True)
    return pl.when(separator.is_not_null()).then(joined.str.strip_prefix(separator))


@function(
    "SUBSTRING(text FROM start [FOR length])",
    takes(TEXT, AS_BIGINT, optional=[AS_BIGINT], gives=_part_of),
    "A part of the text. A negative start counts from the end. Commas may stand for FROM and FOR.",
    aliases=("SUBSTR",),
    nulls="possible",
)
def substring(call: Invocation, text: pl.Expr, start: pl.Expr, count: pl.Expr | None = None) -> pl.Expr:
    start = start.clip(-t.MAX_LENGTH, t.MAX_LENGTH)
    part = text.str.slice(start - (start > 0), None if count is None else count.clip(0, t.MAX_LENGTH))
    if (call.constant(1) or -1) < 0:
        part = pl.when(start < -text.str.len_chars().cast(pl.Int64)).then(pl.lit("")).otherwise(part)
    return part if count is None or (call.constant(2) or -1) > 0 else pl.when(count >= 0).then(part)


@function("LEFT(text, count)", takes(TEXT, AS_BIGINT, gives=_part_of), "The first characters.")
def left(call: Invocation, text: pl.Expr, count: pl.Expr) -> pl.Expr:
    return text.str.head(count.clip(0, t.MAX_LENGTH))


@function("RIGHT(text, count)", takes(TEXT, AS_BIGINT, gives=_part_of), "The last characters.")
def right(call: Invocation, text: pl.Expr, count: pl.Expr) -> pl.Expr:
    return text.str.tail(count.clip(0, t.MAX_LENGTH))


@function(
    "OVERLAY(text PLACING other FROM start [FOR length])",
    takes(TEXT, TEXT, AS_BIGINT, optional=[AS_BIGINT], gives=t.STRING),
    "The text with a part replaced, by default one as long as the other text. A start outside it changes nothing.",
)
def overlay(call: Invocation, text: pl.Expr, other: pl.Expr, start: pl.Expr, count: pl.Expr | None = None) -> pl.Expr:
    count = other.str.len_chars().cast(pl.Int64) if count is None else count
    kept = start.clip(1, t.MAX_LENGTH) - 1
    dropped = pl.when(count < 0).then(t.MAX_LENGTH).otherwise(count.clip(0, t.MAX_LENGTH))
    changed = call.pin(text.str.head(kept) + other + text.str.slice(kept + dropped))
    return pl.when(start.is_between(1, text.str.len_chars()) | changed.is_null()).then(changed).otherwise(text)


def _declare_trim(usage: str, method: str, ends: str) -> None:
    @function(usage, takes(TEXT, optional=[TEXT], gives=_part_of), f"The text without {ends}.")
    def trim(call: Invocation, text: pl.Expr, characters: pl.Expr | None = None) -> pl.Expr:
        trimmed: pl.Expr = getattr(text.str, method)(" " if characters is None else characters)
        return trimmed if characters is None else pl.when(characters.is_not_null()).then(trimmed)


_declare_trim("TRIM([[BOTH | LEADING | TRAILING] characters FROM] text)", "strip_chars", "spaces at its ends")
_declare_trim("BTRIM(text [, characters])", "strip_chars", "spaces, or these characters, at either end")
_declare_trim("LTRIM(text [, characters])", "strip_chars_start", "spaces, or these characters, at its start")
_declare_trim("RTRIM(text [, characters])", "strip_chars_end", "spaces, or these characters, at its end")


@function("REPEAT(text, count)", takes(TEXT, AS_BIGINT, gives=t.STRING), "The text so many times over.")
def repeat(call: Invocation, text: pl.Expr, count: pl.Expr) -> pl.Expr:
    def step(texts: pl.Series, counts: pl.Series) -> pl.Series:
        lengths = texts.str.len_chars().cast(pl.Int64)
        counts = counts.clip(0, t.MAX_LENGTH) * (lengths > 0)
        if (counts * lengths > _LONGEST_RESULT).any():
            raise ValueError(f"the result would be longer than {_LONGEST_RESULT:,} characters.")
        return pl.Series(pc.binary_repeat(texts.to_arrow(), counts.to_arrow()))

    return call.apply(step, text, count)


def _padding(call: Invocation, text: pl.Expr, count: pl.Expr, pad: pl.Expr) -> pl.Expr:
    """NULL for a negative length or an empty pad."""
    missing = call.pin(pl.when(count >= 0, pad != "").then((count - text.str.len_chars()).clip(0, t.MAX_LENGTH)))
    return repeat(call, pad, missing // pad.str.len_chars() + 1).str.head(missing)


_PADS = takes(TEXT, AS_BIGINT, TEXT, gives=t.STRING)


@function("LPAD(text, length, pad)", _PADS, "The text cut to a length, or padded in front.", nulls="possible")
def pad_start(call: Invocation, text: pl.Expr, count: pl.Expr, pad: pl.Expr) -> pl.Expr:
    return _padding(call, text, count, pad) + left(call, text, count)


@function("RPAD(text, length, pad)", _PADS, "The text cut to a length, or padded behind.", nulls="possible")
def pad_end(call: Invocation, text: pl.Expr, count: pl.Expr, pad: pl.Expr) -> pl.Expr:
    return left(call, text, count) + _padding(call, text, count, pad)


def _choices(args: Sequence[Expr]) -> Signature | None:
    shared = common_type(arg.type for arg in args[1:]) if len(args) > 1 else None
    if shared is None or shared.kind not in t.TEXTS | t.BINARIES or not AS_BIGINT(args[0].type):
        return None
    return Signature([t.BIGINT, *[shared] * (len(args) - 1)], shared)


@function("ELT(index, text, ...)", _choices, "The text with this number, from 1; or NULL.", nulls="possible")
def choose(call: Invocation, index: pl.Expr, *choices: pl.Expr) -> pl.Expr:
    return pl.coalesce(pl.when(index == number).then(choice) for number, choice in enumerate(choices, 1))
