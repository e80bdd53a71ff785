"""Functions that look into JSON text. The binder turns their clauses into arguments: a symbol for each behaviour."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Column, Expr, Literal
from tailrace.common.functions.calls import cast
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import ANY, SYMBOL, TEXT, Signature, TypeRule, takes
from tailrace.common.json_text import documents, search
from tailrace.common.json_text.paths import Path, parse_path
from tailrace.common.json_text.search import ARRAY, EMPTY, ERROR, NULL_DOCUMENT, OBJECT, SCALAR

_NOTHING = "The path finds nothing in {!r:.200}."
_FAULT = "The path does not lead to a value of the wanted kind in {!r:.200}."


def _with_path(rule: TypeRule) -> TypeRule:
    def checked(args: Sequence[Expr]) -> Signature | None:
        if signature := rule(args):
            if not isinstance(args[1], Literal) or args[1].value is None:
                raise SqlError("A JSON path must be a constant text.", "Write it like '$.items[0].name'.")
            parse_path(args[1].value)
        return signature

    return checked


def _search(call: Invocation, text: pl.Expr, path: Path) -> tuple[pl.Expr, pl.Expr]:
    result = call.apply(lambda texts: search.search(texts, path), text)
    return call.pin(result.struct.field("f0")), call.pin(result.struct.field("f1"))


@function(
    "text IS [NOT] JSON [VALUE | OBJECT | ARRAY | SCALAR]",
    takes(TEXT, SYMBOL, gives=t.BOOLEAN),
    "Whether the text is JSON, of that kind.",
    name="IS JSON",
    nulls="never",
)
def is_json(call: Invocation, text: pl.Expr, kind: pl.Expr) -> pl.Expr:
    outcomes = {"OBJECT": [OBJECT], "ARRAY": [ARRAY], "SCALAR": [SCALAR, NULL_DOCUMENT]}
    outcome, _ = _search(call, text, Path(()))
    return outcome.is_in(outcomes.get(call.constant(1), [OBJECT, ARRAY, SCALAR, NULL_DOCUMENT])).fill_null(False)


@function(
    "JSON_EXISTS(text, path [TRUE | FALSE | UNKNOWN | ERROR ON ERROR])",
    _with_path(takes(TEXT, TEXT, SYMBOL, gives=t.BOOLEAN)),
    "Whether the path finds a value other than null.",
    nulls="possible",
)
def json_exists(call: Invocation, text: pl.Expr, *_: pl.Expr) -> pl.Expr:
    outcome, _found = _search(call, text, parse_path(call.constant(1)))
    failed = outcome.is_in([ERROR, NULL_DOCUMENT])
    if call.constant(2) == "ERROR":
        call.fail_where(failed, _NOTHING, text)
    on_error = pl.lit({"TRUE": True, "FALSE": False}.get(call.constant(2)), pl.Boolean)
    return pl.when(failed).then(on_error).otherwise(outcome != EMPTY)


def _sort_out(
    call: Invocation, text: pl.Expr, outcome: pl.Expr, fits: pl.Expr, value: pl.Expr, substitutes: Sequence[pl.Expr]
) -> pl.Expr:
    """Applies ON EMPTY and ON ERROR, which are arguments 2 and 3. In lax mode a value of the wrong kind is empty."""
    lax = parse_path(call.constant(1)).lax
    empty = call.pin((outcome == EMPTY) | ((outcome >= SCALAR) & ~fits & lax))
    failed = call.pin(outcome.is_not_null() & ~empty & (~fits | value.is_null()))
    for index, condition, cause in ((2, empty, _NOTHING), (3, failed, _FAULT)):
        if call.constant(index) == "ERROR":
            call.fail_where(condition, cause, text)
    return pl.when(empty).then(substitutes[0]).when(failed).then(substitutes[1]).otherwise(value)


@function(
    "JSON_VALUE(text, path [RETURNING type] [NULL | ERROR | DEFAULT value ON EMPTY] [... ON ERROR])",
    _with_path(takes(TEXT, TEXT, SYMBOL, SYMBOL, ANY, ANY, gives=lambda *types: types[-1])),
    "The scalar that the path finds.",
    nulls="possible",
)
def json_value(call: Invocation, text: pl.Expr, *args: pl.Expr) -> pl.Expr:
    outcome, value = _search(call, text, parse_path(call.constant(1)))
    if call.type.kind not in t.TEXTS:
        value = call.apply(call.on_columns(cast(Column(0, t.STRING), call.type, "TRY_CAST")), value)
    return _sort_out(call, text, outcome, outcome == SCALAR, value, args[-2:])


@function(
    "JSON_QUERY(text, path [RETURNING ARRAY<STRING>] [WITH [CONDITIONAL] ARRAY WRAPPER] "
    "[NULL | ERROR | EMPTY ARRAY | EMPTY OBJECT ON EMPTY] [... ON ERROR])",
    _with_path(takes(TEXT, TEXT, SYMBOL, SYMBOL, SYMBOL, ANY, gives=lambda *types: types[-1])),
    "The object or the array that the path finds.",
    nulls="possible",
    per_value=True,
)
def json_query(call: Invocation, text: pl.Expr, *_: pl.Expr) -> pl.Expr:
    path, wrapper, listing = parse_path(call.constant(1)), call.constant(4), bool(call.type.children)
    dtype = physical.dtype(call.type)

    def query(each: str | None) -> tuple[int | None, str | list[str | None] | None]:
        found: Any
        outcome, found = (None, None) if each is None else search.search_text(each, path)
        if found is not None and (wrapper == "UNCONDITIONAL" or (wrapper == "CONDITIONAL" and outcome != ARRAY)):
            outcome, found = ARRAY, [found]
        if not listing:
            return outcome, None if found is None else documents.dump(found)
        return outcome, [None if item is None else search.text_of(item) for item in found] if outcome == ARRAY else None

    def run(texts: pl.Series) -> pl.Series:
        return pl.DataFrame(list(map(query, texts)), {"outcome": pl.Int8, "value": dtype}, orient="row").to_struct()

    result = call.apply(run, text)
    outcome, value = call.pin(result.struct.field("outcome")), call.pin(result.struct.field("value"))
    empties = {"EMPTY ARRAY": [] if listing else "[]", "EMPTY OBJECT": "{}"}
    substitutes = [pl.lit(empties.get(call.constant(index)), dtype) for index in (2, 3)]
    return _sort_out(call, text, outcome, outcome >= OBJECT, value, substitutes)
