"""How each SQL type is held in a Polars column. Stored state depends on this, so it does not change.

| SQL type | Column |
| --- | --- |
| TIMESTAMP and TIMESTAMP_LTZ | ticks since 1970, without a zone: ms up to precision 3, µs up to 6, else ns |
| intervals | months, or milliseconds |
| ROW | a struct whose fields are named by position: f0, f1, ... |
| MAP, MULTISET | a list of (key, value) structs, since Polars' own maps refuse NULL keys |
| VARIANT, BITMAP | JSON text; a sorted list of numbers |
"""

from __future__ import annotations

from functools import cache

import polars as pl

from tailrace.common.datatypes import DataType, Kind

# 64 bits of nanoseconds end in the year 2262.
_NANOSECONDS = pl.Decimal(30, 0)

_PLAIN: dict[Kind, pl.DataType] = {
    Kind.NULL: pl.Null(),
    Kind.BOOLEAN: pl.Boolean(),
    Kind.TINYINT: pl.Int8(),
    Kind.SMALLINT: pl.Int16(),
    Kind.INT: pl.Int32(),
    Kind.BIGINT: pl.Int64(),
    Kind.FLOAT: pl.Float32(),
    Kind.DOUBLE: pl.Float64(),
    Kind.CHAR: pl.String(),
    Kind.VARCHAR: pl.String(),
    Kind.BINARY: pl.Binary(),
    Kind.VARBINARY: pl.Binary(),
    Kind.DATE: pl.Date(),
    Kind.TIME: pl.Time(),
    Kind.INTERVAL_MONTHS: pl.Int32(),
    Kind.INTERVAL_MILLIS: pl.Int64(),
    Kind.VARIANT: pl.String(),
    Kind.BITMAP: pl.List(pl.Int64),
    Kind.SYMBOL: pl.String(),
}


@cache
def dtype(sql_type: DataType) -> pl.DataType:
    match sql_type.kind:
        case Kind.DECIMAL:
            return pl.Decimal(sql_type.precision, sql_type.scale)
        case Kind.TIMESTAMP | Kind.TIMESTAMP_LTZ:
            if sql_type.precision > 6:
                return _NANOSECONDS
            return pl.Datetime("ms" if sql_type.precision <= 3 else "us")
        case Kind.ARRAY:
            return pl.List(dtype(sql_type.children[0]))
        case Kind.ROW:
            return _struct(sql_type)
        case Kind.MAP | Kind.MULTISET:
            return pl.List(_struct(sql_type))
    return _PLAIN[sql_type.kind]


def _struct(sql_type: DataType) -> pl.Struct:
    return pl.Struct({f"f{index}": dtype(child) for index, child in enumerate(sql_type.children)})


def nulls(sql_type: DataType, size: int) -> pl.Series:
    return pl.Series(dtype=dtype(sql_type)).clear(size)


def ticks_per_milli(timestamp: DataType) -> int:
    return 1 if timestamp.precision <= 3 else 1_000 if timestamp.precision <= 6 else 1_000_000


def unscaled(value: pl.Expr) -> pl.Expr:
    """The integer that a column holds: a DECIMAL's digits, a timestamp's ticks, a date's days."""
    return value.to_physical()


def from_unscaled(integer: pl.Expr, sql_type: DataType) -> pl.Expr:
    """The reverse of `unscaled`. A DECIMAL must fit its precision."""
    target = dtype(sql_type)
    if isinstance(target, pl.Decimal):
        return integer.cast(pl.Int128).reinterpret(dtype=target)
    return integer.cast(target)
