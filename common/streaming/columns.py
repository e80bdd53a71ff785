"""The border between streams and tables: their types, and their values."""

from __future__ import annotations

import datetime
import decimal
import itertools
from collections.abc import Sequence
from typing import Any

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import typeinfo as ti
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.plan.node import Field
from tailrace.common.row import RowKind
from tailrace.common.streaming.conforming import around_none, assembled, fields_of, instant_of
from tailrace.common.typeinfo import TypeInformation, Types
from tailrace.common.values import from_python, to_python

_EPOCH = datetime.datetime.fromtimestamp(0, datetime.UTC)
_SQL_TYPES: dict[TypeInformation, DataType] = {
    Types.CHAR(): DataType(Kind.CHAR, 1),
    Types.STRING(): t.STRING,
    Types.BOOLEAN(): t.BOOLEAN,
    Types.BYTE(): t.TINYINT,
    Types.SHORT(): t.SMALLINT,
    Types.INT(): t.INT,
    Types.LONG(): t.BIGINT,
    Types.FLOAT(): t.FLOAT,
    Types.DOUBLE(): t.DOUBLE,
    Types.BIG_INT(): t.decimal(38, 0),
    Types.BIG_DEC(): t.decimal(38, 18),
    Types.INSTANT(): t.timestamp_ltz(9),
    Types.SQL_DATE(): t.DATE,
    Types.SQL_TIME(): t.TIME,
    Types.SQL_TIMESTAMP(): t.timestamp(9),
    ti.BYTES: t.BYTES,
}
_BY_KIND = {sql.kind: each for each, sql in _SQL_TYPES.items()} | {Kind.CHAR: Types.STRING(), Kind.BINARY: ti.BYTES}
_EXACT = decimal.Context(prec=2 * t.MAX_DECIMAL_DIGITS, rounding=decimal.ROUND_HALF_UP)


def sql_type_of(type_info: TypeInformation) -> DataType:
    if type_info in _SQL_TYPES:
        return _SQL_TYPES[type_info]
    match type_info:
        case ti.CompositeTypeInfo():
            return t.row(type_info.get_field_names(), map(sql_type_of, type_info.get_field_types()))
        case ti.PrimitiveArrayTypeInfo(element):
            return t.array(sql_type_of(element).not_null())
        case ti.SequenceTypeInfo(element):
            return t.array(sql_type_of(element))
        case ti.MapTypeInfo(key, value):
            return t.map_of(sql_type_of(key), sql_type_of(value))
    raise SqlError(
        "The records, or some of their fields, have no known type, and a table needs one.",
        "Give the step that makes them an output_type, such as Types.ROW_NAMED(...), or give its function a type hint.",
    )


def type_info_of(sql_type: DataType) -> TypeInformation:
    children = [type_info_of(child) for child in sql_type.children]
    if sql_type.kind is Kind.ROW:
        return Types.ROW_NAMED(sql_type.names, children)
    if sql_type.kind is Kind.ARRAY:
        return Types.OBJECT_ARRAY(*children)
    return Types.MAP(*children) if sql_type.kind in t.MAPS else _BY_KIND.get(sql_type.kind, ti.ANY)


def fields_for(type_info: TypeInformation) -> list[Field]:
    """The columns that records of this type become."""
    if isinstance(type_info, ti.CompositeTypeInfo):
        return list(map(Field, type_info.get_field_names(), map(sql_type_of, type_info.get_field_types())))
    return [Field("f0", sql_type_of(type_info))]


def to_columns(records: list[Any], type_info: TypeInformation, types: Sequence[DataType]) -> list[pl.Series]:
    """Of records that have been conformed. The `types` may differ from those of `fields_for` in precision."""
    composite = isinstance(type_info, ti.CompositeTypeInfo)
    fields = fields_of(records, type_info) if isinstance(type_info, ti.CompositeTypeInfo) else [records]
    infos = type_info.get_field_types() if composite else [type_info]  # type: ignore[attr-defined]
    return list(map(from_python, map(_for_sql, fields, infos, types), types))


def to_records(
    columns: Sequence[pl.Series], types: Sequence[DataType], type_info: TypeInformation, kinds: list[RowKind]
) -> list[Any]:
    fields = list(map(to_python, columns, types))
    if not isinstance(type_info, ti.CompositeTypeInfo):
        return _from_sql(fields[0], type_info)
    return assembled(list(map(_from_sql, fields, type_info.get_field_types())), type_info, kinds)


def _for_sql(values: list[Any], type_info: TypeInformation, sql_type: DataType) -> list[Any]:
    """As `from_python` wants them."""

    def convert(present: list[Any]) -> list[Any]:
        children = sql_type.children
        match type_info:
            case _ if sql_type.kind is Kind.DECIMAL:
                step = decimal.Decimal(1).scaleb(-sql_type.scale)
                return [_EXACT.quantize(number, step) for number in present]
            case ti.CompositeTypeInfo():
                fields = map(_for_sql, fields_of(present, type_info), type_info.get_field_types(), children)
                return list(zip(*fields, strict=True))
            case ti.SequenceTypeInfo(element):
                return [_for_sql(items, element, children[0]) for items in present]
            case ti.MapTypeInfo(key, value):
                keys = (_for_sql(list(entries), key, children[0]) for entries in present)
                items = (_for_sql(list(entries.values()), value, children[1]) for entries in present)
                return list(map(dict, map(zip, keys, items)))
        return [_EPOCH + datetime.timedelta(0, instant.seconds, instant.nanos // 1000) for instant in present]

    special = sql_type.children or sql_type.kind is Kind.DECIMAL or type_info == Types.INSTANT()
    return around_none(convert, values) if special else values


def _from_sql(values: list[Any], type_info: TypeInformation) -> list[Any]:
    """From what `to_python` gives."""

    def convert(present: list[Any]) -> list[Any]:
        match type_info:
            case ti.CompositeTypeInfo():
                fields = map(_from_sql, map(list, zip(*present, strict=True)), type_info.get_field_types())
                return assembled(list(fields), type_info, list(itertools.repeat(RowKind.INSERT, len(present))))
            case ti.SequenceTypeInfo(element):
                return [_from_sql(items, element) for items in present]
            case ti.MapTypeInfo(_, value):
                return [dict(zip(each, _from_sql(list(each.values()), value), strict=True)) for each in present]
        return list(map(instant_of, present))

    plain = type_info == ti.ANY or (type_info in _SQL_TYPES and type_info != Types.INSTANT())
    return values if plain else around_none(convert, values)
