"""PRINTF, with the formats of Java's Formatter."""

from __future__ import annotations

import decimal
import functools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.functions.cast_to_text import float_text
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import TEXT, takes

_SPECIFIER = re.compile(r"%(?:([1-9]\d{0,5})\$)?([-#+ 0,(<]*)(\d{0,6})(?:\.(\d{1,6}))?(.?)", re.ASCII | re.DOTALL)
_ALLOWED_FLAGS = {**dict.fromkeys("sbc%", "-"), "n": "", "d": "-+ 0,(", "o": "-#0", "x": "-#0"}
_ALLOWED_FLAGS |= {"f": "-#+ 0,(", "e": "-#+ 0(", "g": "-+ 0,("}
_BITS = {Kind.TINYINT: 8, Kind.SMALLINT: 16, Kind.INT: 32, Kind.BIGINT: 64}
_HALF_UP = decimal.Context(decimal.MAX_PREC, decimal.ROUND_HALF_UP)


class _Mismatch(Exception):
    """A format that is malformed or does not fit its argument, for which the result is NULL."""


class _Argument(NamedTuple):
    value: Any
    """A float is given by its text, since that is what Java rounds."""
    kind: Kind


def _printable(given: DataType) -> DataType:
    return given if given.kind in t.NUMBERS | t.TEXTS | {Kind.BOOLEAN} else t.STRING


@function(
    "PRINTF(format, value, ...)",
    takes(TEXT, rest=_printable, gives=t.STRING),
    "The values in a Java format, with %s %d %f %e %g %x %o %c %b %n and %%; or NULL if they do not fit it.",
    nulls="possible",
    per_value=True,
)
def printf(call: Invocation, *args: pl.Expr) -> pl.Expr:
    kinds = [given.kind for given in call.types[1:]]

    def step(formats: pl.Series, *columns: pl.Series) -> pl.Series:
        lists = [(float_text(column) if column.dtype.is_float() else column).to_list() for column in columns]
        rows = zip(formats.to_list(), *lists, strict=True)
        return pl.Series(
            [each and _printed(each, list(map(_Argument, row, kinds))) for each, *row in rows], dtype=pl.String
        )

    return call.apply(step, *args)


def _printed(template: str, arguments: Sequence[_Argument]) -> str | None:
    following, last = 0, -1

    def fill(specifier: re.Match[str]) -> str:
        nonlocal following, last
        position, flags, width, precision, conversion = specifier.groups()
        _check(flags.replace("<", ""), width, precision, conversion)
        if conversion in "%n":
            text = {"%": "%", "n": "\n"}[conversion]
        else:
            if "<" not in flags:
                last, following = (int(position) - 1, following) if position else (following, following + 1)
            if not 0 <= last < len(arguments):
                raise _Mismatch
            digits = None if precision is None else int(precision)
            text = _converted(arguments[last], conversion.lower(), flags, int(width or 0), digits)
        text = text.upper() if conversion.isupper() else text
        return text.ljust(int(width)) if "-" in flags else text.rjust(int(width or 0))

    try:
        return _SPECIFIER.sub(fill, template)
    except _Mismatch:
        return None


@functools.lru_cache(256)
def _check(flags: str, width: str, precision: str | None, conversion: str) -> None:
    given, letter = set(flags), conversion.lower()
    if letter not in _ALLOWED_FLAGS or conversion in "DOFN" or not given <= set(_ALLOWED_FLAGS[letter]):
        raise _Mismatch
    if len(given) < len(flags) or given >= {"+", " "} or given >= {"-", "0"} or (given & {"-", "0"} and not width):
        raise _Mismatch
    if precision is not None and letter not in "sbfeg":
        raise _Mismatch


def _converted(argument: _Argument, letter: str, flags: str, width: int, precision: int | None) -> str:
    value, kind = argument
    if letter == "b":
        return str(value is not None and value is not False).lower()[:precision]
    if value is None:
        return "null"[:precision]
    if letter == "s":
        return (f"{value:f}" if kind is Kind.DECIMAL else str(value).lower() if kind is Kind.BOOLEAN else str(value))[
            :precision
        ]
    if (kind in t.INTEGERS) != (letter in "cdox") or kind not in t.NUMBERS:
        raise _Mismatch
    if letter == "c":
        if kind is Kind.BIGINT or not 0 <= value <= 0x10FFFF:
            raise _Mismatch
        return "?" if 0xD800 <= value <= 0xDFFF else chr(value)
    if letter in "ox":
        prefix = {"o": "0", "x": "0x"}[letter] * ("#" in flags)
        return prefix + format(value % 2 ** _BITS[kind], letter).zfill((width - len(prefix)) * ("0" in flags))
    number = decimal.Decimal(value)
    if number.is_nan():
        return "NaN"
    sign = ("(" if "(" in flags else "-") if number.is_signed() else "+" if "+" in flags else " " * (" " in flags)
    closing = ")" * (sign == "(")
    if math.isinf(number):
        return f"{sign}Infinity{closing}"
    digits = _digits(number.copy_abs(), letter, "," * ("," in flags), 6 if precision is None else precision)
    return sign + digits.zfill((width - len(sign + closing)) * ("0" in flags)) + closing


def _digits(size: decimal.Decimal, letter: str, grouping: str, precision: int) -> str:
    with decimal.localcontext(_HALF_UP):
        if letter in "df":
            return f"{size:{grouping}.{precision * (letter == 'f')}f}"
        precision = max(precision, 1) - 1 if letter == "g" else precision
        mantissa, power = f"{size:.{precision}e}".split("e")
        exponent = int(power) if size else 0
        if letter == "g" and -4 <= exponent <= precision:
            return f"{size:{grouping}.{precision - exponent}f}"
        return f"{mantissa}e{exponent:+03}"
