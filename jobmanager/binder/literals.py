"""Literals: their values, and the types that Flink gives them."""

from __future__ import annotations

import datetime
import math
import re
from decimal import Decimal

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import suggest
from tailrace.common.expressions import FALSE, NULL, TRUE, Expr, Literal, literal, text
from tailrace.common.functions import call
from tailrace.jobmanager.binder.scope import Scope, binds_expression
from tailrace.jobmanager.sql import Syntax

_MONTHS = {"YEAR": 12, "QUARTER": 3, "MONTH": 1}
_MILLIS = {
    "WEEK": 604_800_000,
    "DAY": 86_400_000,
    "HOUR": 3_600_000,
    "MINUTE": 60_000,
    "SECOND": 1_000,
    "MILLISECOND": 1,
}
_COMPOUND_UNITS = [["YEAR", "MONTH"], ["DAY", "HOUR", "MINUTE", "SECOND"]]
_DATE = r"(\d{1,4})-(\d\d?)-(\d\d?)"
_TIME = r"(\d\d?):(\d\d?):(\d\d?)(?:\.(\d{0,9}))?"
_EXAMPLES = {"DATE": "2024-02-29", "TIME": "13:45:00", "TIMESTAMP": "2024-02-29 13:45:00.5"}


@binds_expression("true", "false", "null")
def _keyword(scope: Scope, syntax: Syntax) -> Expr:
    return {"true": TRUE, "false": FALSE, "null": NULL}[syntax.kind]


@binds_expression("STRING")
def _text(scope: Scope, syntax: Syntax) -> Expr:
    if re.search("[\ud800-\udfff]", syntax.text):
        raise syntax.error("This text is not valid Unicode.")
    return text(syntax.text)


@binds_expression("BINARY")
def _binary(scope: Scope, syntax: Syntax) -> Expr:
    if not re.fullmatch(r"(?:[0-9a-fA-F]{2})*", syntax.text):
        raise syntax.error("A binary literal needs two hex digits for each byte.", "Write it as X'0aff'.")
    return literal(bytes.fromhex(syntax.text), DataType(Kind.BINARY, len(syntax.text) // 2))


@binds_expression("NUMBER")
def _positive(scope: Scope, syntax: Syntax) -> Expr:
    return number(syntax.text, syntax)


@binds_expression("negative")
def _negative(scope: Scope, syntax: Syntax) -> Expr:
    (operand,) = syntax.children
    return number("-" + operand.text, syntax) if operand.kind == "NUMBER" else call("NEGATE", scope.bind(operand))


def number(spelling: str, syntax: Syntax) -> Literal:
    if "e" in spelling.lower():
        if math.isinf(float(spelling)):
            raise syntax.error("This number is too large for a DOUBLE.")
        return literal(float(spelling) + 0.0, t.DOUBLE)
    whole, _, fraction = spelling.lstrip("-").partition(".")
    digits = (len(whole.lstrip("0")) or len(whole[:1])) + len(fraction)
    if digits > t.MAX_DECIMAL_DIGITS + (not whole.strip("0")):
        raise syntax.error(
            f"This number has more than {t.MAX_DECIMAL_DIGITS} digits.", "Write it as a DOUBLE, such as 1e40."
        )
    value = Decimal(spelling)
    for bits, integer in ((31, t.INT), (63, t.BIGINT)):
        if not fraction and -(2**bits) <= value < 2**bits:
            return literal(int(value), integer)
    return literal(value or abs(value), t.decimal(min(digits, t.MAX_DECIMAL_DIGITS), len(fraction)))


@binds_expression("temporal")
def _temporal(scope: Scope, syntax: Syntax) -> Expr:
    kind, spelling = syntax.children[0].words, syntax.children[1].text.strip()
    whole = {"DATE": f"{spelling} 0:0:0", "TIME": f"1970-1-1 {spelling}"}.get(kind, spelling)
    match = re.fullmatch(f"{_DATE}(?: {_TIME})?", whole, re.ASCII)
    try:
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6]) if match else [0] * 6
        elapsed = datetime.datetime(year, month, day, hour, minute, second) - datetime.datetime(1970, 1, 1)
    except ValueError:
        raise syntax.error(f"'{spelling}' is not a valid {kind}.", f"Write it as {kind} '{_EXAMPLES[kind]}'.") from None
    fraction = (match and match[7]) or ""
    nanos = elapsed // datetime.timedelta(seconds=1) * 10**9 + int(fraction.ljust(9, "0"))
    if kind == "DATE":
        return literal(elapsed.days, t.DATE)
    if kind == "TIME":
        return literal(nanos // 10**6 * 10**6, DataType(Kind.TIME, min(len(fraction), 3)))
    timestamp = t.timestamp(len(fraction))
    return literal(nanos * physical.ticks_per_milli(timestamp) // 10**6, timestamp)


@binds_expression("interval")
def _interval(scope: Scope, syntax: Syntax) -> Expr:
    sign, amount, first, last = syntax.children
    units = _units(first, last)
    # Only seconds may have a fraction.
    pattern = "[-: ]+".join(
        [r"(\d{1,12})"] * (len(units) - 1) + [r"(\d{1,12}(?:\.\d{0,9})?)" if units[-1] == "SECOND" else r"(\d{1,12})"]
    )
    match = re.fullmatch(f"([+-]?){pattern}", amount.text.strip(), re.ASCII)
    if match is None:
        example = "Write it as in INTERVAL '5' MINUTE, INTERVAL '0.5' SECOND or INTERVAL '1 12:30' DAY TO MINUTE."
        raise amount.error(
            f"'{amount.text}' is not an interval in {' TO '.join(dict.fromkeys([units[0], units[-1]]))}.", example
        )
    lengths = _MONTHS if units[0] in _MONTHS else _MILLIS
    total = int(sum(Decimal(part) * lengths[unit] for part, unit in zip(match.groups()[1:], units, strict=True)))
    if total >= (2**31 if lengths is _MONTHS else 2**53):
        raise amount.error("This interval is too long.")
    negative = (match[1] == "-") != (sign is not None and sign.words == "-")
    return literal(-total if negative else total, t.INTERVAL_MONTHS if lengths is _MONTHS else t.INTERVAL_MILLIS)


def _units(first: Syntax, last: Syntax | None) -> list[str]:
    start, end = (unit.children[0].text.upper().removesuffix("S") for unit in (first, last or first))
    if last is None:
        if start not in _MONTHS | _MILLIS:
            raise first.error(f"There is no time unit {first.children[0].text}.", suggest(start, _MONTHS | _MILLIS))
        return [start]
    for family in _COMPOUND_UNITS:
        if start in family and end in family[family.index(start) + 1 :]:
            return family[family.index(start) : family.index(end) + 1]
    raise first.error(f"An interval cannot go from {start} to {end}.")
