"""CAST and TRY_CAST: which types convert, and the conversions between numbers. The `cast_*` modules have the rest."""

from __future__ import annotations

import re
from collections.abc import Sequence

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.coercion import castable
from tailrace.common.config import LEGACY_CAST
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Column, Expr
from tailrace.common.functions import cast_from_text, cast_nested, cast_times, cast_to_text
from tailrace.common.functions.arithmetic import exact_quotient
from tailrace.common.functions.calls import cast
from tailrace.common.functions.decimals import decimal_or_null, digits_of, power_of_ten, rescaled
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.rounding import EXACT_POWERS, rounded_digits
from tailrace.common.functions.signatures import ANY, BOOLEAN, Signature, takes

_LONG_DIGITS = 18
_FULL_NAMES = {
    "STRING": f"VARCHAR({t.MAX_LENGTH})",
    "BYTES": f"VARBINARY({t.MAX_LENGTH})",
    r"TIMESTAMP_LTZ(\(\d\))": r"TIMESTAMP\1 WITH LOCAL TIME ZONE",
}


def _rule(args: Sequence[Expr]) -> Signature | None:
    """`calls.cast` passes the value, and a NULL of the target type."""
    source, target = (arg.type for arg in args)
    if source.kind in t.NUMBERS and target.kind in t.TIMESTAMPS:
        raise SqlError(f"{source.bare()} cannot be cast to {target.bare()}.", "Use TO_TIMESTAMP_LTZ(number, 3).")
    if source.kind in t.TIMESTAMPS and target.kind in t.NUMBERS:
        raise SqlError(
            f"{source.bare()} cannot be cast to {target.bare()}.", "Use UNIX_TIMESTAMP(CAST(timestamp AS STRING))."
        )
    for part in source.children if target.kind in t.TEXTS else ():
        cast(Column(0, part), t.STRING)  # Refuses a part that has no text.
    return Signature([source, target], target) if castable(source, target) else None


@function(
    "TYPEOF(value [, in_full])",
    takes(ANY, optional=[BOOLEAN], gives=t.STRING),
    "The name of the value's type. If in_full is TRUE, it has no short forms such as STRING.",
    nulls="never",
    lazy=True,
)
def type_name(call: Invocation) -> pl.Expr:
    name = str(call.types[0])
    if len(call.types) > 1 and call.constant(1):
        for short, full in _FULL_NAMES.items():
            name = re.sub(rf"{short}(?=[^`]*(`[^`]*`[^`]*)*$)", full, name)  # Not inside a field's quotes.
    return pl.lit(name)


@function("TRY_CAST(value AS type)", _rule, "The value as another type, or NULL if it does not convert.")
@function("CAST(value AS type)", _rule, "The value as another type.")
def cast_value(call: Invocation, value: pl.Expr) -> pl.Expr:
    source, target = call.types[0], call.type
    legacy = LEGACY_CAST.read(call.program.config) == "ENABLED"
    strict = call.node.name == "CAST" and not legacy
    if source.kind is Kind.NULL:
        return pl.lit(None, physical.dtype(target))
    if target.children:
        return cast_nested.converted(call, value, strict=strict)
    if target.kind in t.TEXTS:
        text = cast_to_text.text_of(call, value, legacy=legacy)
        return text if legacy else _fitted_text(text, source, target)
    if target.kind in t.BINARIES:
        return value.cast(pl.Binary) if legacy else _fitted_bytes(value.cast(pl.Binary), target)
    result = _converted(call, value, source, target)
    refusal = f"{{!r}} is not a valid {target.bare()}."
    if strict and cast_nested.can_fail(source, target):
        result = call.pin(result)
        call.fail_where(result.is_null() & value.is_not_null(), refusal, value)
    if strict and source.kind in t.FLOATS and target.kind is Kind.DECIMAL:
        call.fail_where(~value.is_finite(), refusal, value)
    return result


def _converted(call: Invocation, value: pl.Expr, source: DataType, target: DataType) -> pl.Expr:
    """NULL where the value does not convert."""
    if source.kind in t.TEXTS:
        return cast_from_text.parsed(call, value, target)
    if target.kind in t.TIMESTAMPS | {Kind.DATE, Kind.TIME}:
        return cast_times.converted(call, value, source, target)
    if source.kind is target.kind and source.kind is not Kind.DECIMAL:
        return value
    if target.kind is Kind.BOOLEAN:
        return value != 0
    if source.kind is Kind.BOOLEAN:
        value, source = value.cast(pl.Int64), t.BIGINT
    if target.kind is Kind.DECIMAL:
        if source.kind in t.FLOATS:
            return _double_as_decimal(call, value.cast(pl.Float64), target)
        return rescaled(call, value, source, target)
    if source.kind is Kind.DECIMAL:
        value = _decimal_as_double(call, value, source) if target.kind in t.FLOATS else _whole_part(value, source)
    elif source.kind in t.FLOATS and target.kind in (Kind.TINYINT, Kind.SMALLINT):
        value = value.cast(pl.Int32, wrap_numerical=True)
    # As in Java, integers wrap and floats stop at the ends of the range.
    return value.cast(physical.dtype(target), wrap_numerical=True)


def _whole_part(decimal: pl.Expr, source: DataType) -> pl.Expr:
    digits = digits_of(decimal)
    return digits.abs() // power_of_ten(source.scale) * digits.sign()


def _decimal_as_double(call: Invocation, decimal: pl.Expr, source: DataType) -> pl.Expr:
    digits = digits_of(decimal)
    quick = exact_quotient(call.pin(digits.cast(pl.Int64, strict=False).cast(pl.Float64)), pl.lit(10.0**source.scale))
    if source.precision <= _LONG_DIGITS:
        return quick
    rounded_twice = (digits.abs() > 2**53) | (source.scale > EXACT_POWERS)
    return call.patch(quick, rounded_twice, lambda column: column.cast(pl.Float64), decimal)


def _double_as_decimal(call: Invocation, value: pl.Expr, target: DataType) -> pl.Expr:
    whole, unsure = rounded_digits(call, value, target.scale)
    quick = decimal_or_null(call, whole.cast(pl.Int64, strict=False).cast(pl.Int128), target)
    return call.patch(quick, unsure, lambda doubles: cast_from_text.decimals(doubles.cast(pl.String), target), value)


def _fitted_text(text: pl.Expr, source: DataType, target: DataType) -> pl.Expr:
    if target.precision < (source.precision if source.kind in t.TEXTS else t.MAX_LENGTH):
        text = text.str.head(target.precision)
    return text.str.pad_end(target.precision) if target.kind is Kind.CHAR else text


def _fitted_bytes(value: pl.Expr, target: DataType) -> pl.Expr:
    if target.kind is Kind.BINARY:
        value += pl.lit(bytes(target.precision))
    return value.bin.head(target.precision) if target.precision < t.MAX_LENGTH else value
