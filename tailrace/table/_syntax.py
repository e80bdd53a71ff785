"""Building the parser's trees from Python. Each node is placed at the call in the user's program that asks for it."""

from __future__ import annotations

import datetime
import functools
import itertools
import linecache
import sys
from collections.abc import Iterable
from decimal import Decimal
from types import CodeType
from typing import Any

import numpy as np

from tailrace.common import datatypes as t
from tailrace.common.errors import Script, Span, SqlError
from tailrace.common.expressions import NULL, Expr, literal
from tailrace.jobmanager.binder.literals import number
from tailrace.jobmanager.sql import Syntax, parse_name, parse_type
from tailrace.table.type_classes import DataType, sql_type_of


def here() -> Span:
    """The innermost call that is not ours."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tailrace."):
        frame = frame.f_back
    return _span(frame.f_code.co_filename, frame.f_code, frame.f_lasti)


def refusal(cause: str, fix: str = "") -> SqlError:
    return SqlError(cause, fix, here())


def node(kind: str, *children: Any, text: str = "") -> Syntax:
    return Syntax(kind, list(children), text, here())


def token(text: str) -> Syntax:
    if not isinstance(text, str):
        raise refusal(f"A name is wanted here, not {text!r}.")
    return node("NAME", text=text)


def words(text: str) -> Syntax:
    """Keywords, or the name of a function."""
    return node("name", *map(token, text.split()))


def names(texts: Iterable[str]) -> Syntax:
    return node("names", *map(token, texts))


def path(text: str) -> Syntax:
    """Of a table or a function, as SQL spells it. A reserved word needs no quotes."""
    parts = parse_name(text).texts if "`" in token(text).text else text.split(".")
    return node("name", *map(token, parts))


def column(name: str) -> Syntax:
    return node("column", node("name", token(name)))


def called(name: str, *args: Syntax, clauses: Iterable[Syntax] = ()) -> Syntax:
    listed = list(clauses)
    return node("call", path(name), None, node("arguments", *args), node("call_clauses", *listed) if listed else None)


def type_syntax(data_type: DataType | str) -> Syntax:
    return parse_type(str(sql_type_of(data_type)))


def constant(value: Expr) -> Syntax:
    return node("constant", value)


def literal_syntax(value: object) -> Syntax:
    match value:
        case np.generic():
            return literal_syntax(value.item())
        case None:
            return constant(NULL)
        case bool():
            return constant(literal(value, t.BOOLEAN))
        case int():
            return constant(number(str(value), node("NUMBER")))
        case float():
            return constant(literal(value, t.DOUBLE))
        case Decimal() if value.is_finite():
            spelt = number(f"{value:f}", node("NUMBER"))
            whole = spelt.type.kind in t.INTEGERS
            return constant(literal(value, t.decimal(len(str(abs(spelt.value))), 0)) if whole else spelt)
        case str():
            return node("STRING", text=value)
        case bytes() | bytearray():
            return node("BINARY", text=value.hex())
        case datetime.datetime() if value.tzinfo:
            micros = (value - datetime.datetime.fromtimestamp(0, datetime.UTC)) // datetime.timedelta(microseconds=1)
            return constant(literal(micros, t.timestamp_ltz(6)))
        case datetime.datetime():
            return node("temporal", words("TIMESTAMP"), node("STRING", text=value.isoformat(" ")))
        case datetime.date() | datetime.time():
            kind = "DATE" if isinstance(value, datetime.date) else "TIME"
            return node("temporal", words(kind), node("STRING", text=value.isoformat()))
        case datetime.timedelta():
            return constant(literal(value // datetime.timedelta(milliseconds=1), t.INTERVAL_MILLIS))
    raise refusal(f"A {type(value).__name__} cannot be a literal: {value!r:.80}.", "Use an expression.")


@functools.lru_cache(4096)
def _span(filename: str, code: CodeType, offset: int) -> Span:
    first, last, start, end = next(itertools.islice(code.co_positions(), offset // 2, None))
    first, last, lines = first or 1, last or 1, linecache.getlines(filename)
    if len(lines) < last:  # As at the interactive prompt.
        return Span(Script(filename, "\n" * (first - 1)), first - 1, first - 1)
    before = [0, *itertools.accumulate(map(len, lines[:last]))]
    return Span(_script(filename, len(lines)), before[first - 1] + (start or 0), before[last - 1] + (end or 0))


@functools.lru_cache(64)
def _script(filename: str, line_count: int) -> Script:
    return Script(filename, "".join(linecache.getlines(filename)))
