"""Reading values from text, as CAST does. Text that is not a value of the type gives NULL."""

from __future__ import annotations

import decimal
import functools
import re

import polars as pl
import pyarrow as pa

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.functions import cast_times
from tailrace.common.functions._calendar import DAY_MS
from tailrace.common.functions.program import Invocation

_TRUTHS = {
    **dict.fromkeys(["t", "true", "y", "yes", "1"], True),
    **dict.fromkeys(["f", "false", "n", "no", "0"], False),
}
_SCIENTIFIC = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)[eE][+-]?\d{1,9}", re.ASCII)
_HOUR, _MINUTE = r"(?P<hour>[01]?\d|2[0-3])", r"(?P<minute>[0-5]?\d)"
_SECOND = r"(?P<second>[0-5]?\d)(?:\.(?P<fraction>\d{0,9}))?"
_TIMESTAMP = rf"(?P<year>\d{{4}})-(?P<month>\d\d?)-(?P<day>\d\d?)(?: {_HOUR}:{_MINUTE}:{_SECOND})?"
_PATTERNS = {
    Kind.DATE: r" *(?P<year>\d{1,4})(?:-(?P<month>\d\d?)(?:-(?P<day>\d\d?))?)?(?: .*)?",
    Kind.TIME: f" *{_HOUR}(?::{_MINUTE}(?::{_SECOND})?)? *",
    **dict.fromkeys(t.TIMESTAMPS, _TIMESTAMP),
}
_USUAL = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}( [0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6})?)?$"


def parsed(call: Invocation, text: pl.Expr, target: DataType) -> pl.Expr:
    if target.kind is Kind.BOOLEAN:
        return text.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
    if target.kind in _PATTERNS:
        return _temporal(call, text, target)
    parse = decimals if target.kind is Kind.DECIMAL else _floats if target.kind in t.FLOATS else _integers
    return call.apply(functools.partial(parse, target=target), text)


def _integers(text: pl.Series, target: DataType) -> pl.Series:
    """A fraction is cut off."""
    numbers = text.cast(physical.dtype(target), strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    whole = text.str.strip_chars(" ").str.replace(r"^([+-]?)([0-9]*)\.[0-9]*$", "${1}0${2}")
    return whole.cast(physical.dtype(target), strict=False)


def _floats(text: pl.Series, target: DataType) -> pl.Series:
    numbers = text.cast(physical.dtype(target), strict=False)
    if numbers.null_count() == text.null_count() and numbers.is_finite().all():
        return numbers
    # Polars also reads `inf` and `nan`.
    return text.str.extract(r"^\s*([+-]?(?:NaN|Infinity|[0-9.]\S*))\s*$").cast(physical.dtype(target), strict=False)


def decimals(text: pl.Series, target: DataType) -> pl.Series:
    """Polars rounds half to even, so a 5 in the first place that is dropped is first made a 9."""
    dtype, half = physical.dtype(target), rf"(\.[0-9]{{{target.scale}}})5"
    if not text.str.contains(rf"[eE\s]|{half}").any():
        return text.cast(dtype, strict=False)
    text = text.str.strip_chars()
    scientific = text.filter(text.str.contains("[eE]")).unique()
    if len(scientific):
        text = text.replace(scientific, pl.Series([_plain(each) for each in scientific], dtype=pl.String))
    return text.str.replace(half, "${1}9").cast(dtype, strict=False)


def _plain(scientific: str) -> str | None:
    if not _SCIENTIFIC.fullmatch(scientific):
        return None
    number = decimal.Decimal(scientific)
    if not number or number.adjusted() < -t.MAX_DECIMAL_DIGITS - 1:
        return "0"
    return f"{number:f}" if number.adjusted() < t.MAX_DECIMAL_DIGITS else None


def _temporal(call: Invocation, text: pl.Expr, target: DataType) -> pl.Expr:
    """Picking the parts out of a text is slow, so the usual spellings are left to Arrow."""
    local = t.timestamp(target.precision) if target.kind is Kind.TIMESTAMP_LTZ else target
    if target.kind is Kind.TIME:
        return call.apply(functools.partial(_from_parts, target=target), text)
    usual = call.apply(_usual_moments, text)
    quick = call.pin(cast_times.converted(call, usual, t.timestamp(6), local))
    value = call.patch(quick, quick.is_null() & text.is_not_null(), functools.partial(_from_parts, target=local), text)
    return value if local is target else cast_times.converted(call, value, local, target)


def _usual_moments(text: pl.Series) -> pl.Series:
    is_usual = text.str.contains(_USUAL)
    usual = text if is_usual.all() else text.set(~is_usual.fill_null(False), None)
    try:
        return pl.Series(usual.rechunk().to_arrow().cast(pa.timestamp("us")))
    except pa.ArrowInvalid:  # Such as 30 February.
        return physical.nulls(t.timestamp(6), len(text))


def _from_parts(text: pl.Series, target: DataType) -> pl.Series:
    pattern = _PATTERNS[target.kind].replace(r"\d", "[0-9]")
    parts = text.str.extract_groups(f"^{pattern}$").struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    millis = nanos = pl.lit(0, pl.Int64)
    if target.kind is not Kind.TIME:
        year, month, day = pl.col("year").str.zfill(4), pl.col("month").fill_null("1"), pl.col("day").fill_null("1")
        date = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
        millis = date.cast(pl.Int64) * DAY_MS
    if target.kind is not Kind.DATE:
        fraction = pl.col("fraction").fill_null("").str.pad_end(9, "0").cast(pl.Int64)
        if target.kind is Kind.TIME:
            fraction = (fraction + 10**6 // 2).clip(upper_bound=10**9 - 1)  # Unlike a timestamp, it is rounded.
        seconds = number("hour") * 3600 + number("minute") * 60 + number("second")
        millis, nanos = millis + seconds * 1000 + fraction // 10**6, fraction % 10**6
    return parts.select(pl.when(pl.first().is_not_null()).then(cast_times.moment_of(millis, nanos, target))).to_series()
