"""Writing values as text, as CAST does, which for numbers is as Java does."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl
import pyarrow as pa

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Column
from tailrace.common.functions import _moments, cast_times
from tailrace.common.functions._calendar import DAY_MS
from tailrace.common.functions.calls import cast
from tailrace.common.functions.program import Invocation

# Java writes at least two digits, and picks the nearest two.
_SMALLEST = {
    sign + ours: sign + java for ours, java in [("5.0E-324", "4.9E-324"), ("1.0E-45", "1.4E-45")] for sign in ("", "-")
}


def text_of(call: Invocation, value: pl.Expr, *, legacy: bool) -> pl.Expr:
    source = call.types[0]
    if source.kind in t.TEXTS:
        return value
    if source.children:
        return call.apply(_nested(call, source, legacy=legacy), value)
    if source.kind in t.FLOATS:
        return call.apply(float_text, value)
    if source.kind in t.BINARIES:
        return call.apply(_decoded, value)
    if source.kind in _moments.MOMENTS:
        return _moment(call, value, source)
    if source.kind in t.INTERVALS:
        return _interval(call, value, source)
    if source.kind is Kind.BOOLEAN and not legacy:
        return pl.when(value).then(pl.lit("TRUE")).when(~value).then(pl.lit("FALSE"))
    return value.cast(pl.String)


def float_text(numbers: pl.Series) -> pl.Series:
    """The shortest digits that read back as the same FLOAT or DOUBLE; with an exponent outside 0.001 to 10^7."""
    text, size = numbers.cast(pl.String), numbers.abs()
    unusual = ((size >= 1e7) | (size < 1e-3)) & (size != 0) & size.is_not_nan()
    if not unusual.any():
        return text
    return text.scatter(unusual.arg_true(), _scientific(text.filter(unusual)))


def _scientific(text: pl.Series) -> pl.Series:
    pattern = r"(?P<sign>-?)(?P<whole>\d*)\.?(?P<fraction>\d*)(?:e(?P<power>.*))?"
    digits, significant = pl.col("whole") + pl.col("fraction"), pl.col("significant")
    shift = significant.str.len_bytes().cast(pl.Int32) - pl.col("fraction").str.len_bytes() - 1
    rest = significant.str.slice(1).str.strip_chars_end("0").str.pad_end(1, "0")
    finite = pl.format("{}.{}E{}", significant.str.head(1), rest, pl.col("power").cast(pl.Int32).fill_null(0) + shift)
    spelled = pl.col("sign") + pl.when(digits == "").then(pl.lit("Infinity")).otherwise(finite)
    parts = text.str.extract_groups(pattern).struct.unnest()
    return (
        parts.with_columns(significant=digits.str.strip_chars_start("0")).select(spelled).to_series().replace(_SMALLEST)
    )


def _decoded(data: pl.Series) -> pl.Series:
    try:
        return data.cast(pl.String)
    except pl.exceptions.PolarsError:
        return pl.Series([None if each is None else each.decode(errors="replace") for each in data], dtype=pl.String)


def _padded(number: pl.Expr, width: int) -> pl.Expr:
    return number.cast(pl.String).str.zfill(width)


def _spelled(call: Invocation, millis: pl.Expr) -> pl.Expr:
    """Arrow is twice as fast at this as Polars."""
    moments = millis.cast(pl.Datetime("ms"))
    return call.apply(lambda column: pl.Series(column.rechunk().to_arrow().cast(pa.large_string())), moments)


def _moment(call: Invocation, value: pl.Expr, source: DataType) -> pl.Expr:
    millis = call.pin(_moments.wall_clock(call, value, source))
    writable = millis.is_between(_moments.FIRST_MS, _moments.LAST_MS)
    if call.node.name == "CAST":
        call.fail_where(~writable, "the time {} ms from 1970 is outside the years 0 to 9999.", millis)
    if source.kind is Kind.DATE:
        return pl.when(writable).then(value).cast(pl.String)
    text = _spelled(call, pl.when(writable).then(millis))
    if source.kind is Kind.TIME:
        clock = text.str.slice(11, 9 + source.precision if source.precision else 8)
        return clock.str.replace(r"(\.\d+?)0+$", "${1}") if source.precision > 1 else clock
    if source.precision <= 3:
        return text if source.precision == 3 else text.str.head(source.precision - 3 if source.precision else -4)
    nanos = cast_times.nanos_of_milli(value, source)
    return text + _padded(nanos // 10 ** (9 - source.precision), source.precision - 3)


def _interval(call: Invocation, value: pl.Expr, source: DataType) -> pl.Expr:
    sign, size = pl.when(value < 0).then(pl.lit("-")).otherwise(pl.lit("+")), value.abs()
    if source.kind is Kind.INTERVAL_MONTHS:
        return pl.format("{}{}-{}", sign, size // 12, _padded(size % 12, 2))
    clock = _spelled(call, size % DAY_MS).str.slice(11)
    return pl.format("{}{} {}", sign, size // DAY_MS, clock)


def _nested(call: Invocation, source: DataType, *, legacy: bool) -> Callable[[pl.Series], pl.Series]:
    writers = [call.on_columns(cast(Column(0, child), t.STRING)) for child in source.children]

    def texts(columns: list[pl.Series], separator: str) -> pl.Series:
        parts = [
            write(part).fill_null("null" if legacy else "NULL") for write, part in zip(writers, columns, strict=True)
        ]
        return arrays.frame_of(parts).select(pl.concat_str(pl.all(), separator=separator)).to_series()

    def run(column: pl.Series) -> pl.Series:
        if source.kind is Kind.ROW:
            inside = texts(arrays.fields_of(column), "," if legacy else ", ")
            return ("(" + inside + ")").set(column.is_null(), None)
        elements, lengths = arrays.elements_of(column)
        items = texts([elements] if source.kind is Kind.ARRAY else arrays.fields_of(elements), "=")
        inside = arrays.lists_of(items, lengths, arrays.validity(column)).list.join(", ")
        return "[" + inside + "]" if source.kind is Kind.ARRAY else "{" + inside + "}"

    return run
