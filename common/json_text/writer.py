"""Columns as JSON text, byte for byte as Flink writes them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError
from tailrace.common.formats import _written_text
from tailrace.common.json_text import documents

Pieces: TypeAlias = list[str | pl.Series]
"""Constants and columns that spell a text in each row. They are joined only once, however deep a value is nested."""

_SPECIAL = [*map(chr, range(32)), '"', "\\"]
_FOUR_BYTES = 0xF0
_ESCAPES = [documents.dump(character)[1:-1] for character in _SPECIAL]


def joined(pieces: Pieces, size: int) -> pl.Series:
    """NULL where any piece is."""
    parts: list[pl.Expr] = []
    for constant, run in itertools.groupby(pieces, lambda piece: isinstance(piece, str)):
        neighbours = list(run)
        parts += map(pl.lit, ["".join(map(str, neighbours))] if constant else neighbours)
    text = pl.select(pl.concat_str(parts)).to_series()
    return text if len(text) == size else text.new_from_index(0, size)


def or_null(pieces: Pieces, size: int) -> Pieces:
    """The word null in place of NULL."""
    if any(not isinstance(piece, str) and piece.null_count() for piece in pieces):
        return [joined(pieces, size).fill_null("null")]
    return pieces


def object_of(members: Sequence[tuple[str, Pieces]], size: int, omit_nulls: bool) -> Pieces:
    keyed: list[Pieces] = [
        [f",{documents.dump(name)}:", *(value if omit_nulls else or_null(value, size))] for name, value in members
    ]
    return _listed("{", keyed, "}", size, omit_nulls)


def array_of(items: Sequence[Pieces], size: int, omit_nulls: bool) -> Pieces:
    return _listed(
        "[", [[",", *(item if omit_nulls else or_null(item, size))] for item in items], "]", size, omit_nulls
    )


def _listed(opener: str, items: Sequence[Pieces], closer: str, size: int, omit_nulls: bool) -> Pieces:
    """Each item starts with a comma."""
    if not items:
        return [opener, closer]
    if omit_nulls:
        return [
            opener,
            joined([joined(item, size).fill_null("") for item in items], size).str.strip_prefix(","),
            closer,
        ]
    first, *rest = itertools.chain(*items)
    return [opener, str(first)[1:], *rest, closer]


def escaped(text: pl.Series, pattern: str, escape: Callable[[str], str]) -> pl.Series:
    """Replace the characters that match, calling `escape` once for each distinct one."""
    characters = arrays.elements_of(text.str.extract_all(pattern))[0].unique().to_list()
    return text.str.replace_many(characters, list(map(escape, characters))) if characters else text


def _surrogate_pair(character: str) -> str:
    return "\\u" + character.encode("utf-16-be").hex(" ", 2).upper().replace(" ", "\\u")


@dataclass(frozen=True)
class Writer:
    """The defaults are those of the JSON functions."""

    before_time: str = "T"
    numbers: Literal["all digits", "short", "usual"] = "usual"
    """The first two say how a DECIMAL is written. With the last, every number is written as Java's BigDecimal is."""
    sorts_keys: bool = True
    omits_nulls: bool = False
    escapes_emoji: bool = False
    """And all other characters that take four bytes."""
    null_keys: str = "FAIL"
    """FAIL, DROP, or LITERAL for `null_key`."""
    null_key: str = ""
    null_key_fix: str = "Give it another key with COALESCE."

    def value(self, column: pl.Series, source: DataType) -> Pieces:
        """NULL stays NULL."""
        kind = source.kind
        if kind in t.TEXTS:
            return self._quoted(column)
        if kind in (Kind.NULL, Kind.VARIANT) or kind in t.INTEGERS | t.INTERVALS:
            return [column.cast(pl.String)]
        if kind is Kind.ROW:
            pieces = self.row(arrays.fields_of(column), source.names, source.children, len(column))
            return [joined(pieces, len(column)).set(column.is_null(), None)] if column.null_count() else pieces
        if source.children:
            return self._array(column, source) if kind is Kind.ARRAY else self._map(column, source)
        if kind in t.FLOATS:
            return [self._floats(column, source)]
        text = _written_text.written_text(column, source)
        if kind is Kind.DECIMAL:
            return [self._decimals(text, source)]
        if kind in t.TIMESTAMPS and self.before_time != " ":
            text = text.str.replace(" ", self.before_time, literal=True)
        return [text] if kind is Kind.BOOLEAN else ['"', text, '"']

    def row(self, columns: Sequence[pl.Series], names: Sequence[str], types: Sequence[DataType], size: int) -> Pieces:
        members = list(zip(names, map(self.value, columns, types), strict=True))
        if self.sorts_keys:
            members.sort(key=lambda member: documents.key_order(member[0]))
        return object_of(members, size, self.omits_nulls)

    def _quoted(self, text: pl.Series) -> Pieces:
        data = arrays.text_bytes(text)[1]
        if data.min(initial=ord(" ")) < ord(" ") or (data == ord('"')).any() or (data == ord("\\")).any():
            text = text.str.replace_many(_SPECIAL, _ESCAPES)
        if self.escapes_emoji and data.max(initial=0) >= _FOUR_BYTES:
            text = escaped(text, "[\U00010000-\U0010ffff]", _surrogate_pair)
        return ['"', text, '"']

    def _floats(self, column: pl.Series, source: DataType) -> pl.Series:
        if self.numbers == "usual":
            text = documents.usual_numbers(_written_text.written_text(column.cast(pl.Float64), t.DOUBLE))
        else:
            text = _written_text.written_text(column, source)
        finite = column.is_finite().fill_null(True)
        return text if finite.all() else text.zip_with(finite, '"' + text + '"')

    def _decimals(self, text: pl.Series, source: DataType) -> pl.Series:
        if self.numbers == "short":
            return _written_text.short_decimals(text, scientific=True)
        if self.numbers == "usual" and source.scale > 6:
            return documents.usual_numbers(text)
        return text

    def _array(self, column: pl.Series, source: DataType) -> Pieces:
        elements, lengths = arrays.elements_of(column)
        items = joined(self.value(elements, source.children[0]), len(elements)).fill_null("null")
        return ["[", arrays.lists_of(items, lengths, arrays.validity(column)).list.join(","), "]"]

    def _map(self, column: pl.Series, source: DataType) -> Pieces:
        elements, lengths = arrays.elements_of(column)
        keys, values = arrays.fields_of(elements)
        if keys.null_count() and self.null_keys == "FAIL":
            raise DataError(f"A map has a NULL key, which JSON cannot hold.\n  {self.null_key_fix}")
        if self.null_keys == "LITERAL":
            keys = keys.fill_null(self.null_key)
        if self.sorts_keys:
            owners = pl.DataFrame({"map": np.arange(len(column)).repeat(lengths), "key": keys})
            order = arrays.integers(owners.select(pl.arg_sort_by("map", "key")).to_series())
            keys, values = arrays.gather([keys, values], order)
        size = len(keys)
        entries = joined([*self._quoted(keys), ":", *or_null(self.value(values, source.children[1]), size)], size)
        return ["{", arrays.lists_of(entries, lengths, arrays.validity(column)).list.join(",", ignore_nulls=True), "}"]
