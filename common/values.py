"""Columns as the Python values that programs see, and back."""

from __future__ import annotations

import datetime
import decimal
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError
from tailrace.common.row import Row, RowKind, make_row

_ROW_KINDS = list(RowKind)
_PYTHON_DAYS = (-719_162, 2_932_896)
_NUMBER = decimal.Decimal | int | float
_HALF_UP = decimal.Context(decimal.MAX_PREC, decimal.ROUND_HALF_UP)


def to_rows(batch: Batch, types: Sequence[DataType], names: list[str] | None = None) -> list[Row]:
    columns = [to_python(column, sql_type) for column, sql_type in zip(batch.columns, types, strict=True)]
    kinds = batch.row_kinds().tolist()
    records = zip(*columns, strict=True) if columns else itertools.repeat((), batch.size)
    return [make_row(list(values), names, _ROW_KINDS[kind]) for values, kind in zip(records, kinds, strict=True)]


def to_python(column: pl.Series, sql_type: DataType) -> list[Any]:
    """TIMESTAMP_LTZ becomes an aware datetime in UTC. Python's times end at microseconds."""
    kind = sql_type.kind
    if kind is Kind.ROW:
        fields = Batch(arrays.fields_of(column), len(column))
        return _or_none(to_rows(fields, sql_type.children, list(sql_type.names)), column)
    if kind is Kind.ARRAY or kind in t.MAPS:
        elements, lengths = arrays.elements_of(column)
        if kind is Kind.ARRAY:
            items = iter(to_python(elements, sql_type.children[0]))
            return _or_none([list(itertools.islice(items, length)) for length in lengths.tolist()], column)
        keys, values = map(to_python, arrays.fields_of(elements), sql_type.children)
        entries = zip(map(_hashable, keys) if sql_type.children[0].children else keys, values, strict=True)
        return _or_none([dict(itertools.islice(entries, length)) for length in lengths.tolist()], column)
    if kind is Kind.INTERVAL_MILLIS:
        column = column.cast(pl.Duration("ms"))
    if kind in t.TIMESTAMPS and sql_type.precision > 6:
        column = (column.to_physical() // 1000).cast(pl.Int64).cast(pl.Datetime("us"))
    if kind in t.TIMESTAMPS or kind is Kind.DATE:
        _check_years(column)
    if kind is Kind.TIMESTAMP_LTZ:
        return [moment and moment.replace(tzinfo=datetime.UTC) for moment in column.to_list()]
    return column.to_list()


def from_python(values: Sequence[Any], sql_type: DataType) -> pl.Series:
    """The reverse of `to_python`. Raises TypeError or OverflowError for a value that does not fit."""
    kind = sql_type.kind
    if sql_type.children:
        valid = np.array([value is not None for value in values], np.bool_)
        present = [value for value in values if value is not None]
        if kind is Kind.ROW:
            fields = [from_python([row[at] for row in present], child) for at, child in enumerate(sql_type.children)]
            return arrays.gather([arrays.struct_of(fields)], np.where(valid, np.cumsum(valid) - 1, -1))[0]
        lengths = np.array([0 if value is None else len(value) for value in values], np.int64)
        if kind is Kind.ARRAY:
            elements = from_python([item for value in present for item in value], sql_type.children[0])
        else:
            entry = t.row(["key", "value"], sql_type.children)
            elements = from_python([item for value in present for item in value.items()], entry)
        return arrays.lists_of(elements, lengths, valid)
    if kind is Kind.INTERVAL_MILLIS:
        return pl.Series(values=values, dtype=pl.Duration("ms")).to_physical()
    if kind in t.TIMESTAMPS:
        if kind is Kind.TIMESTAMP_LTZ:
            values = [moment and moment.astimezone(datetime.UTC).replace(tzinfo=None) for moment in values]
        micros = pl.lit(pl.Series(values=values, dtype=pl.Datetime("us"))).to_physical().cast(pl.Int128)
        return pl.select(
            physical.from_unscaled(micros * physical.ticks_per_milli(sql_type) // 1000, sql_type)
        ).to_series()
    if kind is Kind.DECIMAL:
        values = [None if value is None else _fitted(value, sql_type) for value in values]
    return pl.Series(values=values, dtype=physical.dtype(sql_type))


def _fitted(number: Any, target: DataType) -> decimal.Decimal | None:
    """As in Flink, it rounds half up and is NULL if too large. Polars would round half to even."""
    exact = (
        decimal.Decimal(str(number) if isinstance(number, float) else number) if isinstance(number, _NUMBER) else None
    )
    if exact is None or not exact.is_finite():
        raise TypeError(f"{number!r} is not a {target.bare()}")
    rounded = _HALF_UP.quantize(exact, decimal.Decimal(1).scaleb(-target.scale))
    return rounded if rounded.copy_abs() < 10 ** (target.precision - target.scale) else None


def _check_years(moments: pl.Series) -> None:
    days = moments.cast(pl.Date).to_physical()
    if not (fits := days.is_between(*_PYTHON_DAYS)).all():
        raise DataError(f"A time {days.filter(~fits)[0]} days from 1970 is outside Python's years, 1 to 9999.")


def _or_none(values: list[Any], column: pl.Series) -> list[Any]:
    if not column.null_count():
        return values
    return [value if valid else None for value, valid in zip(values, arrays.validity(column), strict=True)]


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return tuple((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list | Row) else value
