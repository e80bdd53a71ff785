"""Exact arithmetic on DECIMALs, on their unscaled integers. Results round half up, and are NULL if they do not fit.

Polars' own decimal arithmetic keeps the scale of its inputs and rounds half to even, so it is not used.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.coercion import as_decimal
from tailrace.common.datatypes import MAX_DECIMAL_DIGITS, DataType, Kind
from tailrace.common.expressions import Expr
from tailrace.common.functions.arithmetic import refuse_zero_divisor
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import Signature, TypeRule

_LEAST_SCALE = 6  # What a result that is too wide keeps of its fraction.
_WIDEST = 10**MAX_DECIMAL_DIGITS

_Fraction: TypeAlias = Callable[[Any, Any, Callable[[int], Any]], tuple[Any, Any]]
"""An operation as a dividend and a divisor, from both operands' digits and a function that gives powers of ten.

It runs on columns of 128-bit integers, on doubles to see where those overflow, and on Python's integers for such rows.
"""


def digits_of(exact: pl.Expr) -> pl.Expr:
    """The unscaled value of a DECIMAL or an integer."""
    return physical.unscaled(exact).cast(pl.Int128)


def power_of_ten(exponent: int) -> pl.Expr:
    return pl.lit(10 ** min(exponent, MAX_DECIMAL_DIGITS), pl.Int128)


def half_up(dividend: pl.Expr, positive_divisor: pl.Expr) -> pl.Expr:
    return (dividend.abs() + positive_divisor // 2) // positive_divisor * dividend.sign()


def decimal_or_null(call: Invocation, digits: pl.Expr, target: DataType) -> pl.Expr:
    digits = call.pin(digits)
    return physical.from_unscaled(pl.when(digits.abs() < power_of_ten(target.precision)).then(digits), target)


def rescaled(call: Invocation, exact: pl.Expr, source: DataType, target: DataType) -> pl.Expr:
    """A DECIMAL or an integer as another DECIMAL."""
    source, digits = as_decimal(source), digits_of(exact)
    shift = target.scale - source.scale
    if shift < 0:
        return decimal_or_null(call, half_up(digits, power_of_ten(-shift)), target)
    if source.precision + shift > target.precision:
        digits = pl.when(digits.abs() < power_of_ten(target.precision - shift)).then(digits)
    return physical.from_unscaled(digits * power_of_ten(shift) if shift else digits, target)


def _operator(size: Callable[[DataType, DataType], tuple[int, int]]) -> TypeRule:
    """`size` gives the digits of the result before and after the point. Integers are taken as they are."""

    def rule(args: Sequence[Expr]) -> Signature | None:
        types = [arg.type for arg in args if arg.type.kind is not Kind.NULL]
        kinds = {given.kind for given in types}
        if len(args) != 2 or Kind.DECIMAL not in kinds or not kinds <= t.EXACT_NUMBERS:
            return None
        params = [types[0], types[-1]]
        whole, scale = size(*map(as_decimal, params))
        scale = min(scale, max(MAX_DECIMAL_DIGITS - whole, _LEAST_SCALE))
        return Signature(params, t.decimal(min(whole + scale, MAX_DECIMAL_DIGITS), scale))

    return rule


def _whole(decimal: DataType) -> int:
    return decimal.precision - decimal.scale


_SUM = _operator(lambda a, b: (max(_whole(a), _whole(b)) + 1, max(a.scale, b.scale)))
_PRODUCT = _operator(lambda a, b: (_whole(a) + _whole(b) + 1, a.scale + b.scale))
_QUOTIENT = _operator(lambda a, b: (_whole(a) + b.scale, max(_LEAST_SCALE, a.scale + b.precision + 1)))
_FRACTIONAL_REMAINDER = _operator(lambda a, b: (min(_whole(a), _whole(b)), max(a.scale, b.scale)))


def _remainder_rule(args: Sequence[Expr]) -> Signature | None:
    """The remainder of whole numbers has the type of the divisor."""
    signature = _FRACTIONAL_REMAINDER(args)
    return Signature(signature.params, signature.params[1]) if signature and not signature.result.scale else signature


@function("decimal + decimal", _SUM, "The exact sum; NULL beyond 38 digits.", name="+")
def add_decimals(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    left, right = (given.scale for given in call.types)
    scale = max(left, right)
    return _scaled_down(
        call, a, b, lambda x, y, ten: (x * ten(scale - left) + y * ten(scale - right), ten(scale - call.type.scale))
    )


@function("decimal - decimal", _SUM, "The exact difference; NULL beyond 38 digits.", name="-")
def subtract_decimals(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return add_decimals(call, a, digits_of(b) * pl.lit(-1, pl.Int128))


@function("decimal * decimal", _PRODUCT, "The exact product; NULL beyond 38 digits.", name="*")
def multiply_decimals(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    surplus = sum(given.scale for given in call.types) - call.type.scale
    return _scaled_down(call, a, b, lambda x, y, ten: (x * y, ten(surplus)))


@function("decimal / decimal", _QUOTIENT, "The quotient, to at least 6 places. Fails for a divisor of 0.", name="/")
def divide_decimals(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    refuse_zero_divisor(call, a, b)
    shift = call.type.scale - call.types[0].scale + call.types[1].scale
    return _exactly(
        call,
        (a, b),
        lambda x, y, ten: (x * ten(shift), y),
        lambda dividend, divisor: half_up(dividend, divisor.abs()) * divisor.sign(),
        _rounded_quotient,
    )


@function("MOD(decimal, decimal)", _remainder_rule, "The remainder, with the sign of the first.", aliases=("%",))
def decimal_remainder(call: Invocation, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    refuse_zero_divisor(call, a, b)
    left, right = (call.type.scale - given.scale for given in call.types)
    return _exactly(
        call,
        (a, b),
        lambda x, y, ten: (x * ten(left), y * ten(right)),
        lambda dividend, divisor: dividend.abs() % divisor.abs() * dividend.sign(),
        lambda dividend, divisor: abs(dividend) % abs(divisor) * (-1 if dividend < 0 else 1),
    )


def _scaled_down(call: Invocation, a: pl.Expr, b: pl.Expr, fraction: _Fraction) -> pl.Expr:
    largest, divisor = _bounds(call, fraction)
    if divisor == 1 and largest <= 10**call.type.precision:
        return physical.from_unscaled(fraction(digits_of(a), digits_of(b), power_of_ten)[0], call.type)
    return _exactly(call, (a, b), fraction, half_up if divisor > 1 else lambda dividend, _: dividend, _rounded_quotient)


def _bounds(call: Invocation, fraction: _Fraction) -> tuple[int, int]:
    a, b = (10 ** as_decimal(given).precision - 1 for given in call.types)
    return fraction(a, b, _ten_to)


def _exactly(
    call: Invocation,
    operands: tuple[pl.Expr, pl.Expr],
    fraction: _Fraction,
    on_columns: Callable[[pl.Expr, pl.Expr], pl.Expr],
    on_integers: Callable[[int, int], int],
) -> pl.Expr:
    def slowly(left: pl.Series, right: pl.Series) -> pl.Series:
        results = (on_integers(*fraction(x, y, _ten_to)) for x, y in zip(left.to_list(), right.to_list(), strict=True))
        return pl.Series(values=[value if abs(value) < _WIDEST else None for value in results], dtype=pl.Int128)

    a, b = map(digits_of, operands)
    dividend, divisor = fraction(a, b, power_of_ten)
    digits = on_columns(call.pin(dividend), divisor)
    if max(_bounds(call, fraction)) > _WIDEST:
        sizes = fraction(a.cast(pl.Float64).abs(), b.cast(pl.Float64).abs(), lambda exponent: pl.lit(10.0**exponent))
        overflows = (sizes[0] + sizes[1] > float(_WIDEST)) & (sizes[1] > 0) & a.is_not_null() & b.is_not_null()
        digits = call.patch(digits, overflows, slowly, a, b)
    return decimal_or_null(call, digits, as_decimal(call.type))


def _ten_to(exponent: int) -> int:
    return int(10**exponent)


def _rounded_quotient(dividend: int, divisor: int) -> int:
    size = (abs(dividend) + abs(divisor) // 2) // abs(divisor)
    return size if (dividend < 0) == (divisor < 0) else -size
