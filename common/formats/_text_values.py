"""Reading typed values from the text of a field, as every text format does.

Polars' own conversions guess: they read 01/02/2024 as a date, and round decimals to even.
"""

from __future__ import annotations

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Column
from tailrace.common.functions import Program, cast

_DATE = r"(?P<year>[0-9]{4})[-/](?P<month>[0-9]{1,2})[-/](?P<day>[0-9]{1,2})"
_TIME = r"(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9])(?:\.(?P<fraction>[0-9]{0,9}))?)?"
_TIME += r"(?: ?(?P<half>[AaPp])[Mm])?"
_OFFSET = r"(?: ?(?:[Zz]|UTC|(?P<sign>[+-])(?P<hours>[01][0-9])(?::?(?P<minutes>[0-5][0-9]))?))?"
_PATTERNS = {Kind.DATE: _DATE, Kind.TIME: _TIME, **dict.fromkeys(t.TIMESTAMPS, f"{_DATE}(?:[ Tt]{_TIME}{_OFFSET})?")}


def parse_values(text: pl.Series, target: DataType) -> pl.Series:
    """A column of a scalar type, with NULL where the text is not a value of it. Spaces around a value do not count.

    A timestamp with an offset is moved to UTC, and a TIMESTAMP_LTZ without one is taken to be in UTC.
    """
    if target.kind in t.TEXTS or target.kind is Kind.VARIANT:
        return text
    text = text.str.strip_chars()
    if target.kind in t.BINARIES:
        return text.str.decode("base64", strict=False)
    if target.kind is Kind.BOOLEAN:
        return text.str.to_lowercase().replace_strict(
            {"true": True, "false": False}, default=None, return_dtype=pl.Boolean
        )
    if target.kind in t.INTEGERS | t.INTERVALS:
        numbers = text.cast(physical.dtype(target), strict=False)
        if numbers.null_count() > text.null_count():  # 12.0 is whole, but 12.000 may be twelve thousand.
            return text.str.replace(r"\.00?$", "").cast(physical.dtype(target), strict=False)
        return numbers
    if target.kind in _PATTERNS:
        return _temporal(text, target)
    return Program([cast(Column(0, t.STRING), target, "TRY_CAST")], ["value"], {})(Batch([text], len(text)))[0]


def _temporal(text: pl.Series, target: DataType) -> pl.Series:
    parts = text.str.extract_groups(f"^{_PATTERNS[target.kind]}$").struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64)

    date = pl.concat_str("year", "month", "day", separator="-").str.to_date("%Y-%m-%d", strict=False)
    if target.kind is Kind.DATE:
        return parts.select(date).to_series()
    hour, afternoon = number("hour").fill_null(0), pl.col("half").str.to_lowercase() == "p"
    hour = pl.when(pl.col("half").is_null()).then(hour).when(hour <= 12).then(hour % 12 + afternoon * 12)
    minute = number("minute") if target.kind is Kind.TIME else number("minute").fill_null(0)
    seconds = hour * 3600 + minute * 60 + number("second").fill_null(0)
    nanos = pl.col("fraction").fill_null("").str.pad_end(9, "0").cast(pl.Int64)
    if target.kind is Kind.TIME:
        unit = 10 ** (9 - target.precision)
        return parts.select((seconds * 10**9 + nanos // unit * unit).cast(pl.Time)).to_series()
    offset = (number("hours") * 3600 + number("minutes").fill_null(0) * 60).fill_null(0)
    seconds += date.cast(pl.Int64) * 86_400 - pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)
    ticks_per_milli = physical.ticks_per_milli(target)
    ticks = seconds.cast(pl.Int128) * (1000 * ticks_per_milli) + nanos // (10**6 // ticks_per_milli)
    return parts.select(physical.from_unscaled(ticks, target)).to_series()
