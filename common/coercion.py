"""Which types mix without a CAST, and what they become."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind

_INTEGER_DIGITS = {Kind.TINYINT: 3, Kind.SMALLINT: 5, Kind.INT: 10, Kind.BIGINT: 19}


def as_decimal(exact: DataType) -> DataType:
    """The DECIMAL that holds every value of an exact numeric type."""
    return exact if exact.kind is Kind.DECIMAL else t.decimal(_INTEGER_DIGITS[exact.kind], 0)


def common_type(types: Iterable[DataType]) -> DataType | None:
    """The narrowest type that all of these widen to, as for a comparison or COALESCE."""
    result, *others = dict.fromkeys(types)
    for other in others:
        wider = _wider(result, other)
        if wider is None:
            return None
        result = wider.or_null(result.nullable or other.nullable)
    return result


def result_type(types: Iterable[DataType]) -> DataType | None:
    """The type of a sum, a CASE or a UNION. It is the common type, but in Flink a FLOAT absorbs DOUBLEs after it."""
    given = list(types)
    shared = common_type(given)
    first = next((each for each in given if each.kind in t.FLOATS), None)
    if shared and first and all(each.kind is not Kind.DECIMAL for each in given):
        return first.or_null(shared.nullable)
    return shared


def _wider(a: DataType, b: DataType) -> DataType | None:
    kinds = {a.kind, b.kind}
    precision = max(a.precision, b.precision)
    if Kind.NULL in kinds:
        return b if a.kind is Kind.NULL else a
    if kinds <= t.NUMBERS:
        return _wider_number(a, b)
    if a.kind is b.kind and a.precision == b.precision and not a.children:
        return a
    if kinds <= t.TEXTS:
        return DataType(Kind.VARCHAR, precision)
    if kinds <= t.BINARIES:
        return DataType(Kind.VARBINARY, precision)
    if kinds <= t.TIMESTAMPS | {Kind.DATE}:
        return DataType(Kind.TIMESTAMP_LTZ if Kind.TIMESTAMP_LTZ in kinds else Kind.TIMESTAMP, precision)
    if a.kind is not b.kind or len(a.children) != len(b.children):
        return None
    children = [common_type(pair) for pair in zip(a.children, b.children, strict=True)]
    if None in children:
        return None
    return replace(a, precision=precision, children=tuple(child for child in children if child))


def _wider_number(a: DataType, b: DataType) -> DataType:
    kinds = {a.kind, b.kind}
    if kinds <= t.INTEGERS:
        return max(a, b, key=lambda integer: _INTEGER_DIGITS[integer.kind])
    if kinds & t.FLOATS:
        return t.DOUBLE if kinds & {Kind.DOUBLE, Kind.DECIMAL} else t.FLOAT
    a, b = as_decimal(a), as_decimal(b)
    whole = max(a.precision - a.scale, b.precision - b.scale)
    scale = min(max(a.scale, b.scale), t.MAX_DECIMAL_DIGITS - whole)
    return t.decimal(whole + scale, scale)


def assignable(source: DataType, target: DataType) -> bool:
    """Whether INSERT takes values of `source` for a column of `target`."""
    if source.kind is Kind.NULL:
        return True
    if source.children or target.children:
        same_shape = source.kind is target.kind and len(source.children) == len(target.children)
        return same_shape and all(map(assignable, source.children, target.children))
    if source.kind in t.NUMBERS and target.kind in t.NUMBERS:
        order = [Kind.TINYINT, Kind.SMALLINT, Kind.INT, Kind.BIGINT, Kind.FLOAT, Kind.DOUBLE]
        if Kind.DECIMAL in (source.kind, target.kind):
            return target.kind not in t.INTEGERS
        return order.index(source.kind) <= order.index(target.kind)
    families = [t.TEXTS, t.BINARIES, t.TIMESTAMPS]
    if any({source.kind, target.kind} <= family for family in families):
        return True
    return source.kind is target.kind or (source.kind is Kind.TIMESTAMP and target.kind in (Kind.DATE, Kind.TIME))


_CASTS = [  # Each of these kinds converts to each of those.
    (t.NUMBERS | {Kind.BOOLEAN}, t.NUMBERS | {Kind.BOOLEAN}),
    (t.TEXTS, t.NUMBERS | t.BINARIES | t.TIMESTAMPS | {Kind.BOOLEAN, Kind.DATE, Kind.TIME}),
    (t.BINARIES, t.BINARIES),
    (set(Kind) - {Kind.VARIANT, Kind.BITMAP, Kind.SYMBOL}, t.TEXTS),
    (t.TIMESTAMPS, t.TIMESTAMPS | {Kind.DATE, Kind.TIME}),
    ({Kind.DATE, Kind.TIME}, t.TIMESTAMPS),
    (t.INTEGERS, t.INTERVALS),
]


def castable(source: DataType, target: DataType) -> bool:
    """Whether CAST takes values of `source` to `target`."""
    if source.kind is Kind.NULL:
        return True
    if source.kind is target.kind:
        same_shape = len(source.children) == len(target.children)
        return same_shape and all(map(castable, source.children, target.children))
    return any(source.kind in sources and target.kind in targets for sources, targets in _CASTS)


def is_ordered(given: DataType) -> bool:
    """Whether one value of this type can be less than another."""
    return given.kind not in t.MAPS | {Kind.VARIANT, Kind.BITMAP, Kind.SYMBOL} and all(map(is_ordered, given.children))
