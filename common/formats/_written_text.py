"""Scalar values as the text that Flink's formats write. `_text_values.py` reads it back."""

from __future__ import annotations

import functools

import numpy as np
import polars as pl
from msgspec.structs import replace

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.config import TIME_ZONE
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Column
from tailrace.common.functions import Program, cast
from tailrace.common.functions._repeats import covering_range


def cast_to_text(column: pl.Series, source: DataType) -> pl.Series:
    """As CAST(... AS STRING) does it, in UTC."""
    return _caster(source)(Batch([column], len(column)))[0]


def written_text(column: pl.Series, source: DataType) -> pl.Series:
    if source.kind in t.BINARIES:
        return column.bin.encode("base64")
    if source.kind is Kind.BOOLEAN:
        return column.cast(pl.String)
    if source.kind not in t.TIMESTAMPS | {Kind.TIME}:
        return cast_to_text(column, source)
    if isinstance(column.dtype, pl.Datetime) and (repeats := covering_range(arrays.integers(column))):
        moments, places = repeats
        texts = written_text(arrays.from_numbers(moments, column.dtype), source)
        return arrays.gather([texts], np.where(arrays.validity(column), places, -1))[0]
    text = _without_trailing_zeros(with_all_digits(column, source))
    return text + "Z" if source.kind is Kind.TIMESTAMP_LTZ else text


def java_text(column: pl.Series, source: DataType) -> pl.Series:
    """As `toString` shows the Java value, which is how the print sink and the folders of partitions have it."""
    if source.kind not in t.TIMESTAMPS | {Kind.TIME}:
        return written_text(column, source)
    # Java leaves out a fraction's zeros in threes, and seconds that are zero unless the time is an instant.
    text = (
        with_all_digits(column, source)
        .str.replace(" ", "T")
        .str.replace(r"(\.(?:\d{3})*?)(?:000)+$", "${1}")
        .str.strip_suffix(".")
    )
    return text + "Z" if source.kind is Kind.TIMESTAMP_LTZ else text.str.strip_suffix(":00")


def with_all_digits(column: pl.Series, source: DataType) -> pl.Series:
    """A time or a timestamp with every digit of the fraction that its column holds, and at least three."""
    if source.kind is Kind.TIME:
        return column.dt.strftime("%H:%M:%S%.3f")
    return cast_to_text(column, replace(source, precision=max(3, -(-source.precision // 3) * 3)))


def short_decimals(text: pl.Series, scientific: bool) -> pl.Series:
    """Decimals without trailing zeros. Java's BigDecimal then shows 100 as 1E+2, and 0.0000001 as 1E-7."""
    plain = _without_trailing_zeros(text) if text.str.contains(".", literal=True).any() else text
    if not scientific:
        return plain
    sign, unsigned = (
        pl.when(pl.col("v").str.starts_with("-")).then(pl.lit("-")).otherwise(pl.lit("")),
        pl.col("v").str.strip_prefix("-"),
    )
    digits, length = unsigned.str.strip_chars("0."), unsigned.str.len_bytes().cast(pl.Int64)
    mantissa = pl.concat_str(sign, digits.str.head(1), pl.lit("."), digits.str.slice(1)).str.strip_suffix(".")
    return (
        plain.to_frame("v")
        .select(
            pl.when(pl.col("v").str.ends_with("0") & (length > 1))
            .then(pl.concat_str(mantissa, pl.lit("E+"), length - 1))
            .when(unsigned.str.starts_with("0.000000"))
            .then(pl.concat_str(mantissa, pl.lit("E-"), length - digits.str.len_bytes() - 1))
            .otherwise("v")
        )
        .to_series()
    )


def _without_trailing_zeros(with_a_point: pl.Series) -> pl.Series:
    return with_a_point.str.strip_chars_end("0").str.strip_suffix(".")


@functools.cache
def _caster(source: DataType) -> Program:
    return Program([cast(Column(0, source), t.STRING)], ["value"], {TIME_ZONE.name: "UTC"})
