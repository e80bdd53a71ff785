"""Columns as the Series and DataFrames that pandas and Polars functions take and give."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.udf.results import column_of, require_values, spread
from tailrace.common.user_code import UserCodeError
from tailrace.common.values import to_python


def as_pandas(column: pl.Series, sql_type: DataType) -> Any:
    """As in PyFlink, integers among which there is a NULL become floats, and a ROW becomes a DataFrame."""
    import pandas as pd

    if sql_type.kind is Kind.ROW:
        fields = map(as_pandas, arrays.fields_of(column), sql_type.children)
        return pd.DataFrame(dict(zip(sql_type.names, fields, strict=True)))
    if sql_type.kind in t.MAPS or any(child.children for child in sql_type.children):
        return pd.Series(to_python(column, sql_type), dtype=object)
    series = as_polars(column, sql_type).to_arrow().to_pandas()
    return series.copy()  # The function may write to it, and Arrow's memory is shared.


def as_polars(column: pl.Series, sql_type: DataType) -> pl.Series:
    if sql_type.kind is Kind.ROW:
        return column.struct.rename_fields(sql_type.names)
    if sql_type.kind in t.TIMESTAMPS and sql_type.precision > 6:
        column = column.to_physical().cast(pl.Int64).cast(pl.Datetime("ns"))
    if sql_type.kind is Kind.TIMESTAMP_LTZ:
        return column.dt.replace_time_zone("UTC")
    return column.cast(pl.Duration("ms")) if sql_type.kind is Kind.INTERVAL_MILLIS else column


def column_from(result: Any, sql_type: DataType, size: int, maker: str) -> pl.Series:
    """Of a Series or an array; for a ROW also of a DataFrame, whose columns are taken in order."""
    if isinstance(result, pl.Expr):
        result = pl.select(result).to_series()
    if not hasattr(result, "shape") or result.shape[:1] != (size,):
        given = f"{result.shape[0]} rows" if getattr(result, "shape", ()) else f"a {type(result).__name__}"
        raise UserCodeError(f"{maker} must return a Series as long as its arguments, {size}, but gave {given}.")
    if isinstance(result, pl.Series) and result.dtype == pl.Struct:
        rows = column_from(result.drop_nulls().struct.unnest(), sql_type, size - result.null_count(), maker)
        return spread(rows, arrays.validity(result)) if result.null_count() else rows
    if hasattr(result, "columns"):
        return _rows_from(
            result.get_columns() if isinstance(result, pl.DataFrame) else _series(result), sql_type, maker
        )
    column = _whole(result, sql_type)
    if column is None:
        return column_of(_values(result), sql_type, maker)
    require_values(column, sql_type, maker)
    return column


def without_nan(value: Any) -> Any:
    """To pandas, NaN and its like stand for NULL."""
    import pandas as pd

    return None if pd.api.types.is_scalar(value) and pd.isna(value) else value


def _series(frame: Any) -> list[Any]:
    return [series for _, series in frame.items()]


def _rows_from(fields: Sequence[Any], sql_type: DataType, maker: str) -> pl.Series:
    if sql_type.kind is not Kind.ROW or len(fields) != len(sql_type.children):
        raise UserCodeError(f"{maker} gave {len(fields)} columns, where {sql_type} is declared.")
    typed = zip(fields, sql_type.children, strict=True)
    return arrays.struct_of([column_from(field, child, len(field), maker) for field, child in typed])


def _whole(result: Any, sql_type: DataType) -> pl.Series | None:
    """The column, if it converts at once and without loss. Otherwise each value gets a look."""
    target = physical.dtype(sql_type)
    try:
        column = result if isinstance(result, pl.Series) else pl.Series(pa.array(result, from_pandas=True))
        if (
            column.dtype == target
            and sql_type.kind is not Kind.TIMESTAMP_LTZ
            and (column is result or not sql_type.children)
        ):
            return column
        if column.dtype == pl.Datetime and target == pl.Datetime and sql_type.kind is Kind.TIMESTAMP:
            return column.dt.replace_time_zone(None).cast(target)
        if column.dtype.is_numeric() and sql_type.kind in t.INTEGERS | t.FLOATS:
            converted = column.cast(target)
            return converted if sql_type.kind in t.FLOATS or (converted == column).all() else None
        if sql_type.kind is Kind.ARRAY and column.dtype == pl.List and sql_type.children[0].kind in t.INTEGERS:
            elements, lengths = arrays.elements_of(column)
            whole = _whole(elements.fill_nan(None) if elements.dtype.is_float() else elements, sql_type.children[0])
            return None if whole is None else arrays.lists_of(whole, lengths, arrays.validity(column))
    except (pa.ArrowException, pl.exceptions.PolarsError, OverflowError):
        pass
    return None


def _values(result: Any) -> list[Any]:
    return result.to_list() if isinstance(result, pl.Series) else list(map(without_nan, result.tolist()))
