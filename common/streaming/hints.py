"""Types that a program did not declare, but shows through its type hints or its values."""

from __future__ import annotations

import collections.abc
import dataclasses
import datetime
import decimal
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any

from tailrace.common import typeinfo as ti
from tailrace.common.row import Row
from tailrace.common.time import Instant
from tailrace.common.typeinfo import ANY, TypeInformation, Types

_BY_CLASS: dict[Any, TypeInformation] = {
    bool: Types.BOOLEAN(),
    int: Types.LONG(),
    float: Types.DOUBLE(),
    str: Types.STRING(),
    bytes: ti.BYTES,
    decimal.Decimal: Types.BIG_DEC(),
    datetime.date: Types.SQL_DATE(),
    datetime.time: Types.SQL_TIME(),
    datetime.datetime: Types.SQL_TIMESTAMP(),
    Instant: Types.INSTANT(),
}


def type_of_result(function: Callable[..., Any], many: bool = False) -> TypeInformation:
    """From the hint on what `function` returns; with `many`, on the elements of that. ANY if there is none."""
    hint = _hints(function).get("return")
    if many:
        hint = _without_none(hint)
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        hint = arguments[0] if arguments and isinstance(origin, type) and issubclass(origin, typing.Iterable) else None
    return type_of_hint(hint)


def type_of_hint(hint: Any, enclosing: tuple[Any, ...] = ()) -> TypeInformation:
    hint = _without_none(hint)
    origin = typing.get_origin(hint)
    inner = [type_of_hint(each, enclosing) for each in typing.get_args(hint) if each is not ...] if origin else []
    if origin is tuple and ... not in typing.get_args(hint):
        return Types.TUPLE(inner)
    if origin in (list, tuple, collections.abc.Sequence) and len(inner) == 1:
        return Types.LIST(*inner)
    if origin in (dict, collections.abc.Mapping) and len(inner) == 2:
        return Types.MAP(*inner)
    if (names := _field_names(hint)) and hint not in enclosing:
        hints = _hints(hint)
        return ti.ClassTypeInfo(hint, [type_of_hint(hints.get(name), (*enclosing, hint)) for name in names], names)
    return _BY_CLASS.get(hint, ANY) if isinstance(hint, type) else ANY


def type_of_values(values: Sequence[Any]) -> TypeInformation:
    """The type that they all have, None apart."""
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if len(kinds) != 1:
        return Types.DOUBLE() if kinds == {int, float} else ANY
    (kind,) = kinds
    if kind is list:
        return Types.LIST(type_of_values([item for value in present for item in value]))
    if kind is dict:
        keys, items = [key for value in present for key in value], [it for value in present for it in value.values()]
        return Types.MAP(type_of_values(keys), type_of_values(items))
    if kind in (tuple, Row) and len(set(map(len, present))) == 1:
        fields = list(map(type_of_values, zip(*present, strict=True)))
        return Types.TUPLE(fields) if kind is tuple else ti.RowTypeInfo(fields, present[0]._fields)
    if names := _field_names(kind):
        hinted = [type_of_hint(_hints(kind).get(name), (kind,)) for name in names]
        seen = (type_of_values([getattr(value, name) for value in present]) for name in names)
        return ti.ClassTypeInfo(kind, [a if a != ANY else b for a, b in zip(hinted, seen, strict=True)], names)
    return _BY_CLASS.get(kind, ANY)


def _hints(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner)
    except Exception:  # Hints are only comments to Python, so they may name anything.
        return {}


def _without_none(hint: Any) -> Any:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        others = [each for each in typing.get_args(hint) if each is not type(None)]
        return others[0] if len(others) == 1 else None
    return hint


def _field_names(cls: Any) -> list[str]:
    if not isinstance(cls, type):
        return []
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return list(getattr(cls, "_fields", ())) if issubclass(cls, tuple) else []
