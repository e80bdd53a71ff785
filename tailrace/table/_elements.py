"""Tables of a program's own data. It is checked here, a column at a time, and travels with the job as Arrow IPC."""

from __future__ import annotations

import array
import datetime
import decimal
import itertools
import numbers
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import located
from tailrace.common.expressions import Column
from tailrace.common.functions import Program, cast
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.table_api import Elements
from tailrace.common.plan.tables import Values
from tailrace.common.row import Row
from tailrace.common.streaming.conforming import around_none
from tailrace.common.values import from_python
from tailrace.table import _frames, type_classes
from tailrace.table._selection import check_unique
from tailrace.table._syntax import here, refusal

Columns: TypeAlias = type_classes.DataType | str | Sequence[str] | Sequence[type_classes.DataType] | None
"""A ROW type, or only the columns' names, or only their types."""

_INFERRED: dict[type | tuple[type, ...], DataType] = {
    (bool, np.bool_): t.BOOLEAN,
    numbers.Integral: t.BIGINT,
    numbers.Real: t.DOUBLE,
    str: t.STRING,
    (bytes, bytearray): t.BYTES,
    decimal.Decimal: t.decimal(38, 18),
    datetime.datetime: t.timestamp_ltz(6),
    datetime.date: t.DATE,
    datetime.time: t.TIME,
    datetime.timedelta: t.INTERVAL_MILLIS,
    dict: DataType(Kind.MAP),
    (list, array.array, np.ndarray): DataType(Kind.ARRAY),
    object: DataType(Kind.ROW),
}
_ALSO_TAKES = [
    (t.INTEGERS | {Kind.INTERVAL_MONTHS}, {Kind.BIGINT}),
    (t.FLOATS, {Kind.BIGINT, Kind.DOUBLE}),
    ({Kind.DECIMAL}, {Kind.BIGINT, Kind.DOUBLE}),
    (t.TEXTS, {Kind.VARCHAR}),
    (t.BINARIES, {Kind.VARBINARY}),
    (t.TIMESTAMPS, {Kind.TIMESTAMP_LTZ}),
    ({Kind.DATE}, {Kind.TIMESTAMP_LTZ}),
    ({Kind.ARRAY}, {Kind.ROW}),
    ({Kind.MULTISET}, {Kind.MAP}),
    ({Kind.ROW}, {Kind.ARRAY, Kind.MAP}),
]
_MISFITS = (TypeError, ValueError, OverflowError, LookupError, AttributeError, pl.exceptions.PolarsError)


def of_elements(elements: list[Any], schema: Columns) -> Node:
    if isinstance(schema, type_classes.DataType | str):
        row = type_classes.sql_type_of(schema)
        if row.kind is not Kind.ROW:
            row, elements = t.row(["value"], [row]), [(each,) for each in elements]
    else:
        if not elements or not all(
            _type_of_class(each).kind in (Kind.ROW, Kind.ARRAY, Kind.MAP) for each in _classes(elements)
        ):
            raise refusal(
                "The columns cannot be told from these elements.", "Give tuples, Rows or dicts, or a ROW type."
            )
        row = _inferred_row(elements)
    fields = declared_fields(row.names, row.children, schema)
    try:
        columns = _columns(elements, row, fields)
    except _MISFITS as error:
        while len(elements) > 1:
            half = len(elements) // 2
            elements = elements[half:] if _fits(elements[:half], row, fields) else elements[:half]
        wanted = t.row((field.name for field in fields), (field.type for field in fields))
        raise refusal(
            f"The element {elements[0]!r:.200} does not fit {wanted}.", str(error).partition("\n")[0]
        ) from None
    return _node(Batch(columns, len(elements)), fields)


def of_arrow(table: pa.Table, schema: Columns, config: Config) -> Node:
    if not table.num_columns:
        raise refusal("A table needs at least one column.")
    columns, types = zip(*map(_frames.from_arrow, table.columns, table.column_names), strict=True)
    fields = declared_fields(table.column_names, types, schema)
    with located(here()):
        casts = [cast(Column(index, own), fields[index].type) for index, own in enumerate(types)]
    converted = Program(casts, table.column_names, config)(Batch(columns, table.num_rows))
    for field, before, after in zip(fields, columns, converted, strict=True):
        if after.null_count() > (before.null_count() if field.type.nullable else 0):
            raise refusal(f"A value of the column `{field.name}` does not fit {field.type}.")
    return _node(Batch(converted, table.num_rows), fields)


def _node(rows: Batch, fields: Sequence[Field]) -> Node:
    op = Elements(rows.to_ipc(), rows.size, tuple(range(len(fields))))
    return Node(op, (Node(Values(((),)), (), ()),), tuple(fields), str(here()))


def declared_fields(own_names: Sequence[str], own_types: Sequence[DataType], schema: Columns) -> list[Field]:
    names, types = list(own_names), list(own_types)
    if isinstance(schema, type_classes.DataType | str):
        if (row := type_classes.sql_type_of(schema)).kind is Kind.ROW:
            names, types = list(row.names), list(row.children)
    elif schema and all(isinstance(each, str) for each in schema):
        names[: len(schema)] = map(str, schema)
    elif schema:
        types = list(map(type_classes.sql_type_of, schema))
    if not len(names) == len(types) == len(own_types):
        raise refusal(f"The schema does not match the {len(own_types)} columns of the data.")
    check_unique(names)
    for name, sql_type in zip(names, types, strict=True):
        if _is_unknown(sql_type):
            raise refusal(f"The values of the column `{name}` do not tell its type.", "Give a ROW type as the schema.")
    return list(map(Field, names, types))


def _is_unknown(sql_type: DataType) -> bool:
    return sql_type.kind is Kind.NULL or any(map(_is_unknown, sql_type.children))


def _classes(values: Sequence[Any]) -> set[type]:
    return set(map(type, values))


def _type_of_class(cls: type) -> DataType:
    return next(sql_type for base, sql_type in _INFERRED.items() if issubclass(cls, base))


def _inferred(values: Sequence[Any]) -> DataType:
    present = [value for value in values if value is not None]
    types = set(map(_type_of_class, _classes(present))) or {t.NULL}
    if len(types) > 1 and types != {t.BIGINT, t.DOUBLE}:
        classes = " and ".join(sorted(each.__name__ for each in _classes(present)))
        raise refusal(f"A column mixes values of {classes}.")
    found = t.DOUBLE if len(types) > 1 else types.pop()
    if found.kind is Kind.ARRAY:
        return t.array(_inferred(list(itertools.chain.from_iterable(present))))
    if found.kind is Kind.MAP:
        items = [item for each in present for item in each.values()]
        return t.map_of(_inferred(list(itertools.chain.from_iterable(present))).not_null(), _inferred(items))
    return _inferred_row(present) if found.kind is Kind.ROW else found


def _inferred_row(rows: list[Any]) -> DataType:
    first = rows[0]
    if isinstance(first, Row | tuple | list):
        names = getattr(first, "_fields", None) or [f"_{number + 1}" for number in range(len(first))]
    elif isinstance(first, dict):
        names = sorted({key for row in rows for key in row})
    elif hasattr(first, "__dict__"):
        names = list(getattr(first, "__dataclass_fields__", None) or sorted(vars(first)))
    else:
        raise refusal(f"SQL has no type for {first!r:.80}.")
    try:
        return t.row(names, map(_inferred, _fields_of(rows, names)))
    except _MISFITS as error:
        raise refusal("The elements are not all alike.", str(error)) from None


def _fields_of(rows: list[Any], names: Sequence[str]) -> list[list[Any]]:
    if not _classes(rows) <= {tuple, list}:
        rows = [_in_order(row, names) for row in rows]
    if wrong := set(map(len, rows)) - {len(names)}:
        raise ValueError(f"A row has {wrong.pop()} fields, not {len(names)}.")
    return [list(map(operator.itemgetter(index), rows)) for index in range(len(names))]


def _in_order(row: Any, names: Sequence[str]) -> Sequence[Any]:
    if isinstance(row, Row):
        return row.get_fields_by_names(list(names)) if set(row._fields or ()) == set(names) else row._values
    if isinstance(row, dict):
        return list(map(row.get, names))
    return row if isinstance(row, tuple | list) else [getattr(row, name) for name in names]


def _columns(rows: list[Any], row: DataType, fields: Sequence[Field]) -> list[pl.Series]:
    types = [field.type for field in fields]
    return list(map(from_python, map(_checked, _fields_of(rows, row.names), types), types))


def _fits(rows: list[Any], row: DataType, fields: Sequence[Field]) -> bool:
    try:
        _columns(rows, row, fields)
    except _MISFITS:
        return False
    return True


def _checked(values: list[Any], sql_type: DataType) -> list[Any]:
    """As `from_python` takes them. Polars would turn many a misfit into some value, or into NULL."""
    classes, kind, children = _classes(values), sql_type.kind, sql_type.children
    if type(None) in classes:
        if not sql_type.nullable:
            raise ValueError(f"None is not a {sql_type}.")
        return around_none(lambda present: _checked(present, sql_type), values)
    taken = {kind}.union(*(sources for targets, sources in _ALSO_TAKES if kind in targets))
    if wrong := [each for each in classes if _type_of_class(each).kind not in taken]:
        raise TypeError(f"A {wrong[0].__name__} is not a {sql_type.bare()}.")
    if kind is Kind.ROW:
        return list(zip(*map(_checked, _fields_of(values, sql_type.names), children), strict=True))
    if kind is Kind.ARRAY:
        return _each_checked(values, children[0])
    if children:
        keys, items = _each_checked(values, children[0]), _each_checked([each.values() for each in values], children[1])
        return list(map(dict, map(zip, keys, items)))
    if kind is Kind.DECIMAL and from_python(values, sql_type).null_count():
        raise OverflowError(f"A number is too large for {sql_type.bare()}.")
    if kind in t.TEXTS | t.BINARIES and max(map(len, values), default=0) > sql_type.precision:
        raise OverflowError(f"A value is too long for {sql_type.bare()}.")
    return list(map(bytes, values)) if kind in t.BINARIES else list(map(float, values)) if kind in t.FLOATS else values


def _each_checked(collections: list[Any], element: DataType) -> list[list[Any]]:
    checked = iter(_checked(list(itertools.chain.from_iterable(collections)), element))
    return [list(itertools.islice(checked, len(each))) for each in collections]
