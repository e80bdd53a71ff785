"""Making values fit their declared type, a list at a time and a field at a time, so that the loops run in C."""

from __future__ import annotations

import array
import datetime
import decimal
import itertools
import numbers
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tailrace.common import typeinfo as ti
from tailrace.common.errors import DataError
from tailrace.common.row import Row, RowKind, make_row
from tailrace.common.time import Instant
from tailrace.common.typeinfo import TypeInformation, Types
from tailrace.common.user_code import user_error
from tailrace.common.user_code.failures import brief

# For each type: the class of its values, the other classes that it takes, and how it converts those.
_INTEGER = (int, (numbers.Integral,), int)
_FLOAT = (float, (numbers.Real, decimal.Decimal), float)
_SCALARS: dict[TypeInformation, tuple[type, tuple[type, ...], Callable[[Any], Any]]] = {
    **dict.fromkeys([Types.BYTE(), Types.SHORT(), Types.INT(), Types.LONG(), Types.BIG_INT()], _INTEGER),
    **dict.fromkeys([Types.FLOAT(), Types.DOUBLE()], _FLOAT),
    **dict.fromkeys([Types.STRING(), Types.CHAR()], (str, (str,), str.__str__)),
    Types.BOOLEAN(): (bool, (np.bool_,), bool),
    Types.BIG_DEC(): (decimal.Decimal, (int, float), lambda number: decimal.Decimal(str(number))),
    Types.INSTANT(): (Instant, (datetime.datetime,), lambda moment: instant_of(moment)),
    Types.SQL_DATE(): (datetime.date, (datetime.datetime,), datetime.datetime.date),
    Types.SQL_TIME(): (datetime.time, (), lambda time: time),
    Types.SQL_TIMESTAMP(): (datetime.datetime, (datetime.datetime,), lambda moment: moment),
    ti.BYTES: (bytes, (bytearray, memoryview, list), bytes),
}
_ARRAY_CODES = {Types.BYTE(): "b", Types.SHORT(): "h", Types.INT(): "i", Types.LONG(): "q"}
_NONE = type(None)
_names_of_row, _values_of_row = operator.attrgetter("_fields"), operator.attrgetter("_values")


def conform(values: list[Any], type_info: TypeInformation, maker: str) -> list[Any]:
    """`values` themselves where they need no change. `maker` names what made them, for errors."""
    try:
        return _conform(values, type_info)
    except DataError:
        for value in values:
            try:
                _conform([value], type_info)
            except DataError as error:
                raise user_error(error, maker, f"to fit {type_info} with the record", value) from None
        raise


def instant_of(moment: datetime.datetime) -> Instant:
    return Instant(round(moment.replace(microsecond=0).timestamp()), 1000 * moment.microsecond)


def fields_of(records: list[Any], type_info: ti.CompositeTypeInfo) -> list[list[Any]]:
    """A list for each field, of records that have been conformed and are not None."""
    if isinstance(type_info, ti.ClassTypeInfo):
        return [list(map(operator.attrgetter(name), records)) for name in type_info.get_field_names()]
    sequences = list(map(_values_of_row, records)) if isinstance(type_info, ti.RowTypeInfo) else records
    return [list(map(operator.itemgetter(index), sequences)) for index in range(len(type_info.get_field_types()))]


def assembled(fields: list[list[Any]], type_info: ti.CompositeTypeInfo, kinds: list[RowKind]) -> list[Any]:
    """The reverse of `fields_of`."""
    records = zip(*fields, strict=True) if fields else itertools.repeat((), len(kinds))
    names = type_info.get_field_names()
    if isinstance(type_info, ti.RowTypeInfo):
        return list(map(make_row, map(list, records), itertools.repeat(names), kinds))
    if isinstance(type_info, ti.ClassTypeInfo):
        return [type_info.cls(**dict(zip(names, record, strict=True))) for record in records]
    return list(records)


def around_none(convert: Callable[[list[Any]], list[Any]], values: list[Any]) -> list[Any]:
    """Convert the values that are not None."""
    present = [value for value in values if value is not None]
    converted = convert(present)
    if converted is present:
        return values
    rest = iter(converted)
    return [None if value is None else next(rest) for value in values]


def _conform(values: list[Any], type_info: TypeInformation) -> list[Any]:
    if type_info == ti.ANY or not values:
        return values
    kinds = set(map(type, values))
    if _NONE in kinds:
        return around_none(lambda present: _conform(present, type_info), values)
    if type_info in _SCALARS:
        return _scalars(values, kinds, type_info)
    if isinstance(type_info, ti.CompositeTypeInfo):
        return _composites(values, kinds, type_info)
    if isinstance(type_info, ti.MapTypeInfo):
        _require(values, kinds, (Mapping,), type_info)
        keys = _nested([list(value) for value in values], type_info.key_type_info)
        items = _nested([list(value.values()) for value in values], type_info.value_type_info)
        return list(map(dict, map(zip, keys, items)))
    assert isinstance(type_info, ti.SequenceTypeInfo)
    _require(values, kinds, (list, tuple, np.ndarray), type_info)
    return _nested(values if kinds == {list} else list(map(list, values)), type_info.elem_type)


def _scalars(values: list[Any], kinds: set[type], type_info: TypeInformation) -> list[Any]:
    own, others, convert = _SCALARS[type_info]
    try:
        if kinds != {own}:
            _require(values, kinds, (own, *others), type_info)
            values = [value if type(value) is own else convert(value) for value in values]
        if type_info in _ARRAY_CODES:
            array.array(_ARRAY_CODES[type_info], values)
    except (OverflowError, TypeError, ValueError):
        raise DataError(f"{brief(values[0])} is outside the range of {type_info}.") from None
    return values


def _nested(lists: list[list[Any]], element_type: TypeInformation) -> list[list[Any]]:
    elements = list(itertools.chain.from_iterable(lists))
    conformed = _conform(elements, element_type)
    rest = iter(conformed)
    return lists if conformed is elements else [list(itertools.islice(rest, len(each))) for each in lists]


def _composites(values: list[Any], kinds: set[type], type_info: ti.CompositeTypeInfo) -> list[Any]:
    names, types = type_info.get_field_names(), type_info.get_field_types()
    if isinstance(type_info, ti.ClassTypeInfo):
        _require(values, kinds, (type_info.cls,), type_info)
    elif isinstance(type_info, ti.RowTypeInfo):
        if kinds != {Row} or list(map(_names_of_row, values)).count(names) < len(values):
            values = [_as_row(value, names, type_info) for value in values]
        _require_length(list(map(_values_of_row, values)), type_info)
    else:
        _require(values, kinds, (tuple, list, Row), type_info)
        values = values if kinds == {tuple} else list(map(tuple, values))
        _require_length(values, type_info)
    fields = fields_of(values, type_info)
    conformed = list(map(_conform, fields, types))
    if all(map(operator.is_, fields, conformed)):
        return values
    row_kinds = [row.get_row_kind() for row in values] if isinstance(type_info, ti.RowTypeInfo) else []
    return assembled(conformed, type_info, row_kinds)


def _as_row(value: Any, names: list[str], type_info: TypeInformation) -> Row:
    """Fields are matched by name where the value has all the names, and else by position."""
    if isinstance(value, Row):
        by_name = value._fields is not None and set(names) <= set(value._fields)
        return make_row([value[name] for name in names] if by_name else list(value), names, value.get_row_kind())
    if isinstance(value, tuple | list):
        return make_row(list(value), names)
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    if fields.keys().isdisjoint(names):
        raise _misfit(value, type_info)
    return make_row([fields.get(name) for name in names], names)


def _require(values: list[Any], kinds: set[type], allowed: tuple[type, ...], type_info: TypeInformation) -> None:
    if not all(issubclass(kind, allowed) for kind in kinds):
        raise _misfit(next(value for value in values if not isinstance(value, allowed)), type_info)


def _require_length(sequences: list[Any], type_info: ti.CompositeTypeInfo) -> None:
    wanted = len(type_info.get_field_types())
    if wrong := set(map(len, sequences)) - {wanted}:
        raise DataError(f"There are {wrong.pop()} fields, where {type_info} has {wanted}.")


def _misfit(value: object, type_info: TypeInformation) -> DataError:
    return DataError(f"{brief(value)} is of type {type(value).__name__}, where {type_info} is declared.")
