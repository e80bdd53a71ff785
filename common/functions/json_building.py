"""Functions that make JSON text. The keys of an object come out sorted."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Flags
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Call, Expr
from tailrace.common.functions._lists import Elements, to_maps
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import ANY, BOOLEAN, SYMBOL, TEXT, Signature, takes
from tailrace.common.json_text import documents, writer

VARIANT = DataType(Kind.VARIANT)
CONSTRUCTORS = ("JSON_OBJECT", "JSON_ARRAY")


def _writable(given: DataType) -> DataType | None:
    if given.kind is Kind.BITMAP or (given.kind in t.MAPS and given.children[0].kind not in t.TEXTS):
        return None
    return ANY(given) if all(map(_writable, given.children)) else None


def _object_rule(args: Sequence[Expr]) -> Signature | None:
    return takes(SYMBOL, *[TEXT, _writable] * (len(args) // 2), gives=t.STRING)(args)


@function("JSON_STRING(value)", takes(_writable, gives=t.STRING), "The value as JSON text.")
def json_string(call: Invocation, value: pl.Expr) -> pl.Expr:
    return call.apply(lambda column: writer.joined(writer.Writer().value(column, call.types[0]), len(column)), value)


@function(
    "JSON_ARRAY(value, ... [NULL | ABSENT ON NULL])",
    takes(SYMBOL, rest=_writable, gives=t.STRING),
    "A JSON array of the values. By default NULLs are left out.",
    nulls="never",
)
def json_array(call: Invocation, on_null: pl.Expr, *values: pl.Expr) -> pl.Expr:
    def run(rows: pl.Series, *columns: pl.Series) -> pl.Series:
        items = list(map(writer.Writer().value, columns, call.types[1:]))
        return writer.joined(writer.array_of(items, len(rows), call.constant(0) == "ABSENT"), len(rows))

    return call.apply(run, on_null, *values)


@function(
    "JSON_OBJECT([KEY] key VALUE value, ... [NULL | ABSENT ON NULL])",
    _object_rule,
    "A JSON object of the pairs. By default NULLs are kept.",
    nulls="never",
)
def json_object(call: Invocation, on_null: pl.Expr, *pairs: pl.Expr) -> pl.Expr:
    names = [call.constant(index) for index in range(1, len(pairs), 2)]
    omit_nulls = call.constant(0) == "ABSENT"

    def run(reached: pl.Series, *columns: pl.Series) -> pl.Series:
        values, size = list(map(writer.Writer().value, columns[1::2], call.types[2::2])), len(reached)
        if None in names or len(set(names)) < len(names):
            return _object_by_row(columns[::2], values, arrays.validity(reached), omit_nulls)
        members = sorted(zip(names, values, strict=True), key=lambda member: documents.key_order(member[0]))
        return writer.joined(writer.object_of(members, size, omit_nulls), size)

    return call.apply(run, on_null, *pairs)


def _object_by_row(
    keys: Sequence[pl.Series], values: Sequence[writer.Pieces], reached: Flags, omit_nulls: bool
) -> pl.Series:
    """For keys that may vary or repeat: by way of a map."""
    size = len(reached)
    texts = Elements.across(*(writer.joined(value, size) for value in values))
    entries = replace(texts, values=arrays.struct_of([Elements.across(*keys).values, texts.values]))
    entries = entries.where(reached[texts.rows] & (arrays.validity(texts.values) | (not omit_nulls)))
    return writer.joined(writer.Writer().value(to_maps(entries), t.map_of(t.STRING, VARIANT)), size)


@function(
    "JSON(text)",
    takes(TEXT, gives=VARIANT),
    "Inside JSON_OBJECT or JSON_ARRAY: text that is JSON already, and is not to be quoted.",
    nulls="possible",
    per_value=True,
)
def embedded_json(call: Invocation, text: pl.Expr) -> pl.Expr:
    (source,) = call.node.args
    if isinstance(source, Call) and source.name in CONSTRUCTORS:
        return text
    return call.each(lambda each: documents.dump(documents.parse(each)) if each.strip() else None, text)


@function(
    "PARSE_JSON(text [, allow_duplicate_keys])",
    takes(TEXT, optional=[BOOLEAN], gives=VARIANT),
    "JSON text as a VARIANT.",
    per_value=True,
)
def parse_json(call: Invocation, *args: pl.Expr) -> pl.Expr:
    return call.each(documents.variant, *args)


@function(
    "TRY_PARSE_JSON(text [, allow_duplicate_keys])",
    takes(TEXT, optional=[BOOLEAN], gives=VARIANT),
    "JSON text as a VARIANT, or NULL if it is not JSON.",
    nulls="possible",
    per_value=True,
)
def try_parse_json(call: Invocation, *args: pl.Expr) -> pl.Expr:
    return call.each(documents.variant_or_none, *args)


@function("JSON_QUOTE(text)", takes(TEXT, gives=t.STRING), "The text as a JSON string of ASCII characters.")
def json_quote(call: Invocation, text: pl.Expr) -> pl.Expr:
    plain = text.str.replace_many(list('"\\/\b\f\n\r\t'), [f"\\{letter}" for letter in '"\\/bfnrt'])
    in_ascii = call.apply(lambda texts: writer.escaped(texts, r"[^ -\x7f]", lambda each: json.dumps(each)[1:-1]), plain)
    return '"' + in_ascii + '"'


@function(
    "JSON_UNQUOTE(text)", takes(TEXT, gives=t.STRING), "The text of a JSON string. Any other text is left as it is."
)
def json_unquote(call: Invocation, text: pl.Expr) -> pl.Expr:
    def unquoted(each: str) -> str:
        with contextlib.suppress(ValueError):
            return documents.whole_characters(json.loads(each))
        return each

    plain = pl.when(text.str.contains(r'^"[^"\\\x00-\x1f]*"$')).then(text.str.strip_chars('"')).otherwise(text)
    unsure = text.str.contains(r'(?s)^".*\\.*"$')
    return call.patch(plain, unsure, lambda texts: pl.Series([unquoted(each) for each in texts]), text)
