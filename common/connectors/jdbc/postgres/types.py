"""Which of PostgreSQL's types go with which declared ones, and the casts between them."""

from __future__ import annotations

from typing import NamedTuple

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind

_INTEGERS = {"int2", "int4", "int8"}
_NUMBERS = {*_INTEGERS, "numeric", "float4", "float8"}
_TIMESTAMPS = {"timestamp", "timestamptz"}
_UUID = "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"

NAMES = {
    Kind.BOOLEAN: "bool",
    Kind.TINYINT: "int2",
    Kind.SMALLINT: "int2",
    Kind.INT: "int4",
    Kind.BIGINT: "int8",
    Kind.DECIMAL: "numeric",
    Kind.FLOAT: "float4",
    Kind.DOUBLE: "float8",
    Kind.DATE: "date",
    Kind.TIME: "time",
    Kind.TIMESTAMP: "timestamp",
    Kind.TIMESTAMP_LTZ: "timestamptz",
    **dict.fromkeys(t.TEXTS, "text"),
    **dict.fromkeys(t.BINARIES, "bytea"),
}


class StoredType(NamedTuple):
    sql: str
    """Quoted, and without a length: a cast to that would cut text short without a word."""
    name: str
    """For an array, of its elements."""
    is_array: bool
    is_text: bool

    def __str__(self) -> str:
        return self.name + "[]" * self.is_array


def goes_with(stored: StoredType, declared: DataType, writing: bool) -> bool:
    """Any type can be read and written as text. No fraction is ever dropped to make an integer."""
    kind = (declared.children[0] if declared.children else declared).kind
    if declared.kind in t.TEXTS:
        return True
    if stored.is_array != (declared.kind is Kind.ARRAY):
        return False
    if kind in t.INTEGERS:
        return stored.name in (_NUMBERS if writing else _INTEGERS)
    if kind in t.NUMBERS:
        return stored.name in (_NUMBERS - _INTEGERS if writing else _NUMBERS)
    return kind in t.TEXTS or stored.name in (_TIMESTAMPS if kind in t.TIMESTAMPS else {NAMES[kind]})


def selected(column: str, stored: StoredType, declared: DataType) -> str:
    """A column in the form that `decoding` reads."""
    scalar, brackets = (declared.children[0], "[]") if declared.children else (declared, "")
    if scalar.kind is Kind.DECIMAL:
        value = f"{column}::numeric({scalar.precision}, {scalar.scale}){brackets}::text{brackets}"
    elif stored.name == "bpchar" and stored.is_array == bool(brackets):  # As text it would lose its padding.
        value = f"{column}::bpchar{brackets}"
    else:
        value = f"{column}::{NAMES[scalar.kind]}{brackets}"
    return f"array_send({value})" if brackets else value


def sent_as(declared: DataType) -> str:
    """The type of the array that holds a column. Arrays of arrays cannot be ragged, so those are text."""
    return f"{NAMES.get(declared.kind, 'text')}[]"


def assigned(value: str, stored: StoredType, declared: DataType) -> str:
    """What was `sent_as`, ready to be stored."""
    if declared.kind is Kind.ARRAY:
        return f"{value}::{NAMES[declared.children[0].kind]}[]::{stored.sql}"
    return f"{value}::{stored.sql}" if declared.kind in t.TEXTS else value


def equality(column: str, value: str, stored: StoredType, declared: DataType) -> str:
    """A test that the column's index can serve, and that no text makes fail."""
    if declared.kind not in t.TEXTS or (stored.is_text and not stored.is_array):
        return f"{column} = {assigned(value, stored, declared)}"
    if str(stored) == "uuid":
        return f"{column} = CASE WHEN {value} ~ '{_UUID}' THEN {value}::uuid END"
    return f"{column}::text = {value}"
