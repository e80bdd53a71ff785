"""The functions that take Java's regular expressions. As in Flink, one that is not valid gives NULL."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.expressions import Expr, Literal
from tailrace.common.functions._lists import Elements, to_maps
from tailrace.common.functions._regex import Regex, compiled
from tailrace.common.functions._regex_chain import Chain
from tailrace.common.functions._regex_syntax import Character
from tailrace.common.functions._repeats import Step, each_value, once_per_value, per_pattern, refused_while_planning
from tailrace.common.functions._text_bytes import bytes_if_large
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import AS_BIGINT, TEXT, Param, Signature, TypeRule, takes

_TEXTS = pl.List(pl.String)


def _searches(*required: Param, optional: Sequence[Param] = (), gives: t.DataType) -> TypeRule:
    """A text and a pattern come first. A literal pattern that cannot be run is refused while planning."""

    def rule(args: Sequence[Expr]) -> Signature | None:
        signature = takes(TEXT, TEXT, *required, optional=optional, gives=gives)(args)
        if signature and isinstance(args[1], Literal):
            with refused_while_planning():
                compiled(args[1].value or "")
        return signature

    return rule


def _nothing(texts: pl.Series) -> pl.Series:
    return pl.Series(dtype=pl.Null).clear(len(texts))


def _search(call: Invocation, prepare: Callable[..., Step], text: pl.Expr, patterns: Sequence[pl.Expr]) -> pl.Expr:
    def prepare_if_valid(pattern: str, *others: Any) -> Step:
        regex = compiled(pattern)
        return prepare(regex, *others) if regex else _nothing

    return per_pattern(call, prepare_if_valid, [text], patterns)


def _key(group: int) -> int | str:
    return group and f"g{group}"


@function(
    "REGEXP(text, regex)", _searches(gives=t.BOOLEAN), "Whether a part of the text matches. An empty regex never does."
)
def contains(call: Invocation, text: pl.Expr, pattern: pl.Expr) -> pl.Expr:
    def prepare(given: str) -> Step:
        if not (regex := compiled(given)) or not given:
            return lambda texts: texts.str.len_bytes() < 0
        return regex.step(
            lambda texts: texts.str.contains(regex.rust), lambda each: any(regex.matches(each)), pl.Boolean()
        )

    return per_pattern(call, prepare, [text], [pattern])


def _extractor(regex: Regex, group: int = 0) -> Step:
    if not 0 <= group <= regex.groups:
        return _nothing
    chain = Chain.of(regex.tree, group) if regex.rust else None
    by_polars = once_per_value(lambda texts: texts.str.extract(regex.rust, group))

    def on_column(texts: pl.Series) -> pl.Series:
        return chain.extract(large) if chain and (large := bytes_if_large(texts)) else by_polars(texts)

    return regex.step(
        on_column, lambda text: next((found[_key(group)] for found in regex.matches(text)), None), pl.String()
    )


@function("REGEXP_SUBSTR(text, regex)", _searches(gives=t.STRING), "The first match, or NULL.", nulls="possible")
@function(
    "REGEXP_EXTRACT(text, regex [, group])",
    _searches(optional=[AS_BIGINT], gives=t.STRING),
    "A group of the first match, by default all of it; or NULL.",
    nulls="possible",
)
def extract(call: Invocation, text: pl.Expr, *pattern: pl.Expr) -> pl.Expr:
    return _search(call, _extractor, text, pattern)


@function(
    "REGEXP_EXTRACT_ALL(text, regex [, group])",
    _searches(optional=[AS_BIGINT], gives=t.array(t.STRING)),
    "A group of each match, by default the first group.",
    nulls="possible",
)
def extract_all(call: Invocation, text: pl.Expr, *pattern: pl.Expr) -> pl.Expr:
    def prepare(regex: Regex, group: int = 1) -> Step:
        if not 0 <= group <= regex.groups:
            return _nothing
        return regex.step_on_all_matches(
            None if group else lambda texts: texts.str.extract_all(regex.rust),
            lambda each: [found[_key(group)] for found in regex.matches(each)],
            _TEXTS,
        )

    return _search(call, prepare, text, pattern)


@function("REGEXP_COUNT(text, regex)", _searches(gives=t.INT), "The number of matches.", nulls="possible")
def count(call: Invocation, text: pl.Expr, pattern: pl.Expr) -> pl.Expr:
    def prepare(regex: Regex) -> Step:
        return regex.step_on_all_matches(
            lambda texts: texts.str.count_matches(regex.rust), lambda each: len([*regex.matches(each)]), pl.Int32()
        )

    return _search(call, prepare, text, [pattern])


@function("REGEXP_INSTR(text, regex)", _searches(gives=t.INT), "Where the first match starts, or 0.", nulls="possible")
def first_position(call: Invocation, text: pl.Expr, pattern: pl.Expr) -> pl.Expr:
    def prepare(regex: Regex) -> Step:
        start = pl.first().str.find(regex.rust) + 1
        return regex.step(
            lambda texts: (
                texts.to_frame().select(pl.when(pl.first().is_not_null()).then(start.fill_null(0))).to_series()
            ),
            lambda each: next((found.start() + 1 for found in regex.matches(each)), 0),
            pl.Int32(),
        )

    return _search(call, prepare, text, [pattern])


def _between_matches(text: str, spans: Sequence[tuple[int, int]]) -> list[str]:
    edges = [0, *itertools.chain(*spans), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


@function(
    "REGEXP_REPLACE(text, regex, replacement)",
    _searches(TEXT, gives=t.STRING),
    "The text with each match replaced. The replacement is plain text, in which $1 means nothing.",
    nulls="possible",
)
def replace_matches(call: Invocation, text: pl.Expr, *pattern: pl.Expr) -> pl.Expr:
    def prepare(regex: Regex, new: str) -> Step:
        return regex.step_on_all_matches(
            lambda texts: texts.str.replace_all(regex.rust, new.replace("$", "$$")),
            lambda each: new.join(_between_matches(each, [found.span() for found in regex.matches(each)])),
            pl.String(),
        )

    return _search(call, prepare, text, pattern)


def _splitter(pattern: str, *, once: bool) -> Step:
    """As Java's `String.split`, but for the empty pieces at the end, which stay."""
    if not (regex := compiled(pattern)):
        raise ValueError(f"'{pattern}' is not a valid regular expression.")
    parts = regex.tree.branches[0]
    word = "".join(part.text for part in parts if isinstance(part, Character))
    if word and len(word) == len(parts) and len(regex.tree.branches) == 1:
        if once:
            return lambda texts: Elements.across(*arrays.fields_of(texts.str.splitn(word, 2))).to_lists()
        return lambda texts: texts.str.split(word)

    def split(text: str) -> list[str]:
        spans = [found.span() for found in regex.matches(text) if found.end()]
        return _between_matches(text, spans[:1] if once else spans)

    return each_value(split, _TEXTS)


def _map_rule(args: Sequence[Expr]) -> Signature | None:
    return takes(TEXT, optional=[TEXT, TEXT], gives=t.map_of(t.STRING, t.STRING))(args) if len(args) != 2 else None


@function(
    "STR_TO_MAP(text [, between_pairs, inside_pair])",
    _map_rule,
    "The pairs of a text such as 'a=1,b=2'. Both separators are regular expressions.",
    nulls="possible",
)
def to_map(call: Invocation, text: pl.Expr, *separators: pl.Expr) -> pl.Expr:
    def prepare(between: str = ",", inside: str = "=") -> Step:
        into_pairs, into_halves = _splitter(between, once=False), _splitter(inside, once=True)

        def step(texts: pl.Series) -> pl.Series:
            pairs = Elements.of(into_pairs(texts))
            filled = pl.DataFrame({"row": pairs.rows, "filled": pairs.values != ""})
            pairs = pairs.where(
                filled.select(pl.col("filled").cum_max(reverse=True).over("row")).to_series().to_numpy()
            )
            halves = into_halves(pairs.values)
            entries = arrays.struct_of([halves.list.get(place, null_on_oob=True) for place in (0, 1)])
            return to_maps(Elements(entries, pairs.rows, pairs.valid))

        return step

    return per_pattern(call, prepare, [text], separators)
