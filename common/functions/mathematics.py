"""Powers, logarithms, trigonometry and the digits of integers. Outside its domain, a function gives NaN."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.datatypes import Kind
from tailrace.common.functions.arithmetic import exact_quotient
from tailrace.common.functions.decimals import decimal_or_null, digits_of, power_of_ten
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import AS_BIGINT, AS_DOUBLE, NUMBER, first_type, takes

_OF_ONE = takes(AS_DOUBLE, gives=t.DOUBLE)
_OF_TWO = takes(AS_DOUBLE, AS_DOUBLE, gives=t.DOUBLE)


def _declare(name: str, compute: Callable[[pl.Expr], pl.Expr], help: str) -> None:
    @function(f"{name}(x)", _OF_ONE, help)
    def of_double(call: Invocation, x: pl.Expr) -> pl.Expr:
        return compute(x)


_declare("SQRT", lambda x: x.sqrt().abs(), "The square root.")
_declare("EXP", pl.Expr.exp, "e to the power of x.")
_declare("LN", pl.Expr.log, "The natural logarithm.")
_declare("LOG", pl.Expr.log, "The natural logarithm.")
_declare("LOG2", lambda x: exact_quotient(x.log(), pl.lit(math.log(2))), "The logarithm to base 2.")
_declare("SIN", pl.Expr.sin, "The sine of an angle in radians.")
_declare("COS", pl.Expr.cos, "The cosine of an angle in radians.")
_declare("TAN", pl.Expr.tan, "The tangent of an angle in radians.")
_declare("COT", lambda x: 1 / x.tan(), "The cotangent of an angle in radians.")
_declare("ASIN", pl.Expr.arcsin, "The arc sine, in radians.")
_declare("ACOS", pl.Expr.arccos, "The arc cosine, in radians.")
_declare("ATAN", pl.Expr.arctan, "The arc tangent, in radians.")
_declare("SINH", pl.Expr.sinh, "The hyperbolic sine.")
_declare("COSH", pl.Expr.cosh, "The hyperbolic cosine.")
_declare("TANH", pl.Expr.tanh, "The hyperbolic tangent.")
_declare("DEGREES", lambda x: x * (180 / math.pi), "Radians as degrees.")
_declare("RADIANS", lambda x: x * (math.pi / 180), "Degrees as radians.")


@function("LOG10(x)", _OF_ONE, "The logarithm to base 10.")
def log10(call: Invocation, x: pl.Expr) -> pl.Expr:
    # Polars divides two logarithms, which makes that of 1000 a little less than 3.
    return _on_floats(call, np.log10, x)


@function("LOG(base, x)", _OF_TWO, "The logarithm to any base.")
def logarithm(call: Invocation, base: pl.Expr, x: pl.Expr) -> pl.Expr:
    return exact_quotient(x.log(), base.log())


@function("POWER(x, y)", _OF_TWO, "x to the power of y.")
def power(call: Invocation, x: pl.Expr, y: pl.Expr) -> pl.Expr:
    # Polars multiplies out a constant whole exponent, and so gathers rounding errors.
    # Unlike in C, 1 to the power of NaN or Infinity is NaN in Java.
    return pl.when(x.abs() == 1, ~y.is_finite()).then(math.nan).otherwise(_on_floats(call, np.power, x, y))


@function("ATAN2(y, x)", _OF_TWO, "The angle of the point (x, y), in radians.")
def angle(call: Invocation, y: pl.Expr, x: pl.Expr) -> pl.Expr:
    return pl.arctan2(y, x)


def _on_floats(call: Invocation, compute: np.ufunc, *args: pl.Expr) -> pl.Expr:
    def run(*columns: pl.Series) -> pl.Series:
        valid = np.logical_and.reduce([arrays.validity(column) for column in columns])
        with np.errstate(all="ignore"):
            return arrays.from_numbers(compute(*map(arrays.floats, columns)), valid=valid)

    return call.apply(run, *args)


@function("PI()", takes(gives=t.DOUBLE), "The ratio of a circle's circumference to its diameter.")
def pi(call: Invocation) -> pl.Expr:
    return pl.lit(math.pi)


@function("E()", takes(gives=t.DOUBLE), "The base of the natural logarithm.")
def euler(call: Invocation) -> pl.Expr:
    return pl.lit(math.e)


@function("SIGN(number)", takes(NUMBER, gives=first_type), "-1, 0 or 1, in the number's own type.")
def sign(call: Invocation, value: pl.Expr) -> pl.Expr:
    if call.type.kind is Kind.DECIMAL:
        return decimal_or_null(call, digits_of(value).sign() * power_of_ten(call.type.scale), call.type)
    return value.sign()


@function("BIN(integer)", takes(AS_BIGINT, gives=t.STRING), "The binary digits; all 64 of a negative number.")
def binary_digits(call: Invocation, value: pl.Expr) -> pl.Expr:
    return call.apply(lambda column: _digits(column, bits=1), value)


@function("HEX(integer)", takes(AS_BIGINT, gives=t.STRING), "The hex digits; all 16 of a negative number.")
def hex_digits(call: Invocation, value: pl.Expr) -> pl.Expr:
    return call.apply(lambda column: _digits(column, bits=4), value)


def _digits(column: pl.Series, bits: int) -> pl.Series:
    octets = arrays.integers(column).astype(">i8").view(np.uint8)
    digits = np.unpackbits(octets) if bits == 1 else np.stack([octets >> 4, octets & 15], axis=1).ravel()
    characters, offsets = (
        np.frombuffer(b"0123456789ABCDEF", np.uint8)[digits],
        np.arange(len(column) + 1) * (64 // bits),
    )
    padded = arrays.from_buffers(pa.large_string(), len(column), arrays.validity(column), offsets, characters)
    return padded.str.strip_chars_start("0").str.pad_start(1, "0")
