"""What a function returns, as a column of its declared type."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.row import Row
from tailrace.common.streaming.columns import to_columns, type_info_of
from tailrace.common.streaming.conforming import conform, fields_of
from tailrace.common.typeinfo import CompositeTypeInfo
from tailrace.common.user_code import UserCodeError, user_error
from tailrace.common.user_code.failures import brief

_RECORDS = (Row, tuple)


def column_of(values: list[Any], sql_type: DataType, maker: str) -> pl.Series:
    """Raises for a value that does not fit. `maker` names the function."""
    if sql_type.kind is Kind.ROW and (fields := _by_position(values, len(sql_type.children))):
        return arrays.struct_of(list(map(column_of, fields, sql_type.children, itertools.repeat(maker))))
    column = _column(conform(values, type_info_of(sql_type), maker), sql_type, maker)
    require_values(column, sql_type, maker)
    return column


def require_values(column: pl.Series, sql_type: DataType, maker: str) -> None:
    if not sql_type.nullable and column.null_count():
        raise UserCodeError(f"{maker} gave None, where {sql_type} is declared.")


def rows_of(result: Any) -> list[Any]:
    """The rows in what a table function returns. As in PyFlink, a tuple is one row and a list is many."""
    if result is None:
        return []
    return list(result) if isinstance(result, Iterator | list | range) else [result]


def tables_of(tables: list[list[Any]], sql_type: DataType, maker: str) -> pl.Series:
    """A column with an ARRAY of ROWs for each list of rows."""
    row_type = sql_type.children[0]
    rows = list(itertools.chain.from_iterable(tables))
    if len(row_type.children) == 1:
        rows = [row if isinstance(row, _RECORDS) else (row,) for row in rows]
    elements = column_of(rows, row_type, maker)
    return arrays.lists_of(elements, np.fromiter(map(len, tables), np.int64, len(tables)))


def spread(column: pl.Series, present: arrays.Flags) -> pl.Series:
    """The values in the rows that are `present`, and NULL in the others."""
    return arrays.gather([column], np.where(present, np.cumsum(present) - 1, -1))[0]


def _by_position(records: list[Any], width: int) -> list[list[Any]] | None:
    """The fields of tuples, or of Rows without names. This spares making a named Row of each."""
    kinds = set(map(type, records))
    if kinds == {Row} and not any(map(operator.attrgetter("_fields"), records)):
        records = list(map(operator.attrgetter("_values"), records))
    elif kinds != {tuple}:
        return None
    if set(map(len, records)) != {width}:
        return None
    return [list(map(operator.itemgetter(index), records)) for index in range(width)]


def _column(values: list[Any], sql_type: DataType, maker: str) -> pl.Series:
    """Of values that have been conformed."""
    type_info = type_info_of(sql_type)
    if isinstance(type_info, CompositeTypeInfo):
        present = [value is not None for value in values]
        fields = fields_of(list(itertools.compress(values, present)), type_info)
        rows = arrays.struct_of(list(map(_column, fields, sql_type.children, itertools.repeat(maker))))
        return rows if len(rows) == len(values) else spread(rows, np.array(present))
    if sql_type.kind is Kind.ARRAY:
        elements = _column(list(itertools.chain.from_iterable(filter(None, values))), sql_type.children[0], maker)
        lengths = np.array([-1 if value is None else len(value) for value in values], np.int64)
        return arrays.lists_of(elements, lengths.clip(0), lengths >= 0)
    try:
        (column,) = to_columns(values, type_info, [sql_type])
    except (TypeError, ValueError, ArithmeticError) as error:
        raise user_error(error, maker, f"to give values of {sql_type}") from None
    if sql_type.kind is Kind.DECIMAL and column.null_count():
        for row in column.is_null().arg_true():
            if values[row] is not None:
                raise UserCodeError(f"{maker} gave {brief(values[row])}, which is too large for {sql_type}.")
    return column
