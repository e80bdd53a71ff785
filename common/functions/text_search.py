"""Finding, replacing and splitting at plain text."""

from __future__ import annotations

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.functions._repeats import Step, per_pattern
from tailrace.common.functions._text_bytes import bytes_if_large
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import AS_BIGINT, INTEGER, TEXT, any_of, takes

TEXT_OR_BYTES = any_of(t.TEXTS | t.BINARIES, t.STRING)
_FINDS = takes(TEXT, TEXT, optional=[AS_BIGINT], gives=t.INT)
_AFFIX = takes(TEXT_OR_BYTES, TEXT_OR_BYTES, gives=t.BOOLEAN)
_JAVA_SPACE = r"[\s\x1c-\x1f&&[^\x{85}\x{a0}\x{2007}\x{202f}]]"


@function("POSITION(part IN text [FROM start])", _FINDS, "Where the part first stands in the text, or 0.")
@function("LOCATE(part, text [, start])", _FINDS, "Where the part first stands in the text, or 0.")
def position(call: Invocation, part: pl.Expr, text: pl.Expr, start: pl.Expr | None = None) -> pl.Expr:
    skipped = pl.lit(0) if start is None else start.clip(1, t.MAX_LENGTH) - 1
    rest = text if start is None else call.pin(text.str.slice(skipped))
    found = rest.str.find(part, literal=True) + skipped + 1
    return pl.when(rest.is_not_null(), part.is_not_null()).then(
        pl.when(part == "").then(1).otherwise(found.fill_null(0))
    )


@function(
    "INSTR(text, part [, start [, nth]])",
    takes(TEXT, TEXT, optional=[AS_BIGINT, AS_BIGINT], gives=t.INT),
    "Where the part stands in the text for the nth time, or 0. A negative start searches backwards.",
)
def nth_position(call: Invocation, text: pl.Expr, part: pl.Expr, *counts: pl.Expr) -> pl.Expr:
    return call.each(_nth_position, text, part, *counts) if counts else position(call, part, text)


def _nth_position(text: str, part: str, start: int, nth: int = 1) -> int:
    if nth <= 0:
        raise ValueError(f"appearances count from 1, so there is none with the number {nth}.")
    if start < 0:
        found = _nth_position(text[::-1], part[::-1], -start, nth)
        return found and len(text) + 2 - found - len(part)
    if not start or not part:
        return min(start, 1)
    found = start - 1
    for _ in range(nth):
        if not (found := text.find(part, found) + 1):
            break
    return found


@function("STARTSWITH(text, prefix)", _AFFIX, "Whether the text or the bytes start so.")
def starts_with(call: Invocation, text: pl.Expr, prefix: pl.Expr) -> pl.Expr:
    return text.cast(pl.Binary).bin.starts_with(prefix.cast(pl.Binary))


@function("ENDSWITH(text, suffix)", _AFFIX, "Whether the text or the bytes end so.")
def ends_with(call: Invocation, text: pl.Expr, suffix: pl.Expr) -> pl.Expr:
    return text.cast(pl.Binary).bin.ends_with(suffix.cast(pl.Binary))


@function("REPLACE(text, old, new)", takes(TEXT, TEXT, TEXT, gives=t.STRING), "The text with each old made new.")
def replace(call: Invocation, text: pl.Expr, old: pl.Expr, new: pl.Expr) -> pl.Expr:
    word, replacement = call.constant(1), call.constant(2)
    if not word or replacement is None:
        pieces = pl.when(text != "", old == "").then(new).otherwise(pl.lit(""))
        between = text.str.split(old).list.join(new)
        return pl.when(old == "").then(new + between + pieces).otherwise(between)

    def step(texts: pl.Series) -> pl.Series:
        if large := bytes_if_large(texts):
            return large.replaced(word.encode(), replacement.encode())
        return texts.str.replace_all(word, replacement, literal=True)

    return call.apply(step, text)


@function(
    "TRANSLATE(text, from, to)",
    takes(TEXT, TEXT, TEXT, gives=t.STRING),
    "The text with each character of `from` changed to the one at its place in `to`, or dropped if there is none.",
)
def translate(call: Invocation, text: pl.Expr, *alphabets: pl.Expr) -> pl.Expr:
    def prepare(old: str, new: str) -> Step:
        changes = {character: new[old.index(character) :][:1] for character in old}
        return lambda texts: texts.str.replace_many(changes) if changes else texts

    return per_pattern(call, prepare, [text], alphabets, for_null="")


@function(
    "SPLIT(text, separator)",
    takes(TEXT, TEXT, gives=t.array(t.STRING)),
    "The pieces between the separators, or the characters if the separator is empty.",
)
def split(call: Invocation, text: pl.Expr, separator: pl.Expr) -> pl.Expr:
    nothing = pl.lit([], physical.dtype(call.type))
    return pl.when(text == "", separator.is_not_null()).then(nothing).otherwise(text.str.split(separator))


def _piece(text: pl.Expr, separator: pl.Expr, index: pl.Expr) -> pl.Expr:
    return pl.when(text != "", index >= 0).then(
        text.str.split(separator).list.get(index.clip(0, t.MAX_LENGTH), null_on_oob=True)
    )


@function(
    "SPLIT_INDEX(text, separator, index)",
    takes(TEXT, TEXT, AS_BIGINT, gives=t.STRING),
    "The piece with this number, from 0; or NULL. An empty separator stands for any white space.",
    nulls="possible",
)
def split_index(call: Invocation, text: pl.Expr, separator: pl.Expr, index: pl.Expr) -> pl.Expr:
    word, number = call.constant(1), call.constant(2)
    if not word:
        text = pl.when(separator == "").then(text.str.replace_all(_JAVA_SPACE, " ")).otherwise(text)
        return _piece(call.pin(text), separator.replace("", " "), index)
    if number is None or not 0 <= number <= t.MAX_LENGTH:
        return _piece(text, separator, index)
    by_polars = _piece(pl.first(), separator, index)

    def step(texts: pl.Series) -> pl.Series:
        large = bytes_if_large(texts)
        return large.piece(word.encode(), number) if large else texts.to_frame().select(by_polars).to_series()

    return call.apply(step, text)


@function(
    "SPLIT_INDEX(text, code, index)",
    takes(TEXT, INTEGER, AS_BIGINT, gives=t.STRING),
    "The same, at the character with a code from 1 to 255.",
    nulls="possible",
)
def split_index_at_code(call: Invocation, text: pl.Expr, code: pl.Expr, index: pl.Expr) -> pl.Expr:
    characters = {number: chr(number) for number in range(1, 256)}
    return _piece(text, code.cast(pl.Int64).replace_strict(characters, default=None), index)
