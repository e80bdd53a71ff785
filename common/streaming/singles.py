"""Values of Types.FLOAT(), which has 32 bits where Python's floats have 64.

PyFlink cuts them down only where records pass through Java: from a collection, at key_by and at a watermark
assigner. Programs print the digits that this leaves, so it is done at the same places here.
"""

from __future__ import annotations

import array
from collections.abc import Callable
from typing import Any

import numpy as np

from tailrace.common import typeinfo as ti
from tailrace.common.row import make_row
from tailrace.common.typeinfo import TypeInformation, Types

_Convert = Callable[[Any], Any]


def to_single(number: float) -> float:
    return array.array("f", (number,))[0]


def to_shortest(number: float) -> float:
    """The 32-bit value with its own digits, as `execute_and_collect` gives it: 0.1, not 0.10000000149011612."""
    return float(str(np.float32(to_single(number))))


def each_single(type_info: TypeInformation, convert: _Convert) -> _Convert | None:
    """Applies `convert` to every FLOAT inside a conformed record. None if the type holds no FLOAT."""
    inner = _inside(type_info, convert)
    return inner and (lambda value: None if value is None else inner(value))


def _inside(type_info: TypeInformation, convert: _Convert) -> _Convert | None:
    match type_info:
        case ti.SequenceTypeInfo(element_type) if element := each_single(element_type, convert):
            return lambda items: list(map(element, items))
        case ti.MapTypeInfo(_, value_type) if value := each_single(value_type, convert):
            return lambda entries: dict(zip(entries, map(value, entries.values()), strict=True))
        case ti.RowTypeInfo() | ti.TupleTypeInfo():
            fields = enumerate(each_single(each, convert) for each in type_info.get_field_types())
            if converters := [(index, field) for index, field in fields if field]:
                return lambda record: _with_fields(record, converters)
    return convert if type_info == Types.FLOAT() else None


def _with_fields(record: Any, converters: list[tuple[int, _Convert]]) -> Any:
    values = list(record)
    for index, convert in converters:
        values[index] = convert(values[index])
    return tuple(values) if type(record) is tuple else make_row(values, record._fields, record.get_row_kind())
