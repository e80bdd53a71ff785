"""ROUND, TRUNCATE, FLOOR and CEIL of numbers.

A double is rounded as the decimal number that it prints as, so 1.005 rounds to 1.01 though it is stored a little lower.
"""

from __future__ import annotations

import decimal
from collections.abc import Sequence

import polars as pl
from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.datatypes import MAX_DECIMAL_DIGITS, DataType, Kind
from tailrace.common.expressions import Column, Expr, Literal, literal
from tailrace.common.functions._repeats import Step, per_pattern
from tailrace.common.functions.arithmetic import exact_quotient
from tailrace.common.functions.decimals import decimal_or_null, digits_of, half_up, power_of_ten
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import NUMBER, Signature, cast_from, first_type, takes

EXACT_POWERS = 22  # The greatest power of ten that a double holds exactly.
_SURE_BELOW = 1e14  # Numbers of up to 15 digits all have doubles of their own.
_MOST_PLACES = 400  # No double has a digit further from the point.
_WITH_PLACES = takes(NUMBER, optional=[cast_from(t.INTEGERS, t.INT)], gives=first_type)


def rounded_digits(call: Invocation, value: pl.Expr, places: int, *, cut: bool = False) -> tuple[pl.Expr, pl.Expr]:
    """A double times 10^places as a whole number, and the rows where that is not sure to be right."""
    size, unit = value.abs(), pl.lit(10.0 ** min(max(places, 0), EXACT_POWERS))
    near = call.pin((size * unit + (0.5 if cut else 0)).floor())
    whole = near - (size < exact_quotient(near, unit)) if cut else near + (size >= exact_quotient(near + 0.5, unit))
    unsure = value.is_finite() & ((near >= _SURE_BELOW) | (not 0 <= places <= EXACT_POWERS))
    return whole * value.sign(), unsure


def _places_rule(args: Sequence[Expr]) -> Signature | None:
    """A DECIMAL loses the places that a constant rounds away, and gains a digit for the carry."""
    signature = _WITH_PLACES(args)
    places = 0 if len(args) < 2 else args[1].value if isinstance(args[1], Literal) else None
    if signature is None or signature.result.kind is not Kind.DECIMAL or places is None:
        return signature
    given = signature.result
    if places >= given.scale:
        return signature
    scale = max(places, 0)
    return Signature(
        signature.params, t.decimal(min(given.precision - given.scale + scale + 1, MAX_DECIMAL_DIGITS), scale)
    )


@function("TRUNCATE(number [, places])", _places_rule, "The number cut towards zero, to 0 places by default.")
@function("ROUND(number [, places])", _places_rule, "The number rounded half away from zero, to 0 places by default.")
def to_places(call: Invocation, value: pl.Expr, places: pl.Expr | None = None) -> pl.Expr:
    constant = 0 if places is None else call.constant(1)
    rounded = _float_to_places if call.type.kind in t.FLOATS else _exact_to_places
    if constant is not None:
        return rounded(call, value, constant)
    assert places is not None

    def to_constant_places(count: int) -> Step:
        return call.on_columns(replace(call.node, args=(Column(0, call.types[0]), literal(count, t.INT))))

    return per_pattern(call, to_constant_places, [value], [places.clip(-_MOST_PLACES, _MOST_PLACES)])


def _exact_to_places(call: Invocation, value: pl.Expr, places: int) -> pl.Expr:
    dropped = call.types[0].scale - places
    if dropped <= 0:
        return value
    digits, unit = digits_of(value), power_of_ten(dropped)
    cut = call.node.name == "TRUNCATE" or dropped > MAX_DECIMAL_DIGITS
    kept = digits.abs() // unit * digits.sign() if cut else half_up(digits, unit)
    digits = kept * power_of_ten(call.type.scale - places)
    if call.type.kind is Kind.DECIMAL:
        return decimal_or_null(call, digits, call.type)
    return digits.cast(physical.dtype(call.type), wrap_numerical=True)


def _float_to_places(call: Invocation, value: pl.Expr, places: int) -> pl.Expr:
    cut, value = call.node.name == "TRUNCATE", value.cast(pl.Float64)
    places = min(max(places, -_MOST_PLACES), _MOST_PLACES)
    context = decimal.Context(2 * _MOST_PLACES, decimal.ROUND_DOWN if cut else decimal.ROUND_HALF_UP)
    unit = decimal.Decimal(1).scaleb(-places)

    def slowly(doubles: pl.Series) -> pl.Series:
        return pl.Series([float(context.quantize(decimal.Decimal(repr(each)), unit)) for each in doubles.to_list()])

    whole, unsure = rounded_digits(call, value, places, cut=cut)
    quick = exact_quotient(call.pin(whole), pl.lit(10.0 ** min(places, EXACT_POWERS)))
    result = call.patch(quick, unsure, slowly, value)
    return pl.when(result == 0).then(0.0).otherwise(result)  # A decimal number has no -0.


def _whole_type(number: DataType) -> DataType:
    return t.decimal(number.precision, 0) if number.kind is Kind.DECIMAL else number


@function("FLOOR(number)", takes(NUMBER, gives=_whole_type), "The greatest whole number that is not above it.")
def floor_number(call: Invocation, value: pl.Expr) -> pl.Expr:
    if call.type.kind is Kind.DECIMAL:
        return physical.from_unscaled(digits_of(value) // power_of_ten(call.types[0].scale), call.type)
    return value.floor() if call.type.kind in t.FLOATS else value


@function(
    "CEIL(number)",
    takes(NUMBER, gives=_whole_type),
    "The least whole number that is not below it.",
    aliases=("CEILING",),
)
def ceil_number(call: Invocation, value: pl.Expr) -> pl.Expr:
    return value if call.type.kind in t.INTEGERS else -floor_number(call, -value)
