"""Finding the terms of a join's condition that bound one side's time by the other's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tailrace.common import datatypes as t
from tailrace.common.datatypes import Kind
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Call, Column, Expr, Literal
from tailrace.common.plan.node import Field

# What `right <operator> left + offset` says of `right - left`: its least and its greatest value, less the offset.
_LIMITS = {"=": (0, 0), ">=": (0, None), ">": (1, None), "<=": (None, 0), "<": (None, -1)}
_MIRRORED = {"=": "=", ">=": "<=", ">": "<", "<=": ">=", "<": ">"}


class TimeBounds(NamedTuple):
    left: int
    right: int
    lower_ms: int
    upper_ms: int
    terms: list[Expr]
    """Those that say no more than this."""


def time_bounds(terms: Sequence[Expr], fields: Sequence[Field], width: int) -> TimeBounds | None:
    """The first two time attributes whose distance has both bounds. The left input has the first `width` fields."""
    limits: dict[tuple[int, int], list[tuple[Expr, str, int]]] = defaultdict(list)
    for term in terms:
        if not isinstance(term, Call) or term.name not in _LIMITS:
            continue
        a, b = (_shifted_time(arg, fields) for arg in term.args)
        if a and b and (a[0] < width) != (b[0] < width) and fields[a[0]].time is fields[b[0]].time:
            (left, left_ms), (right, right_ms) = sorted([a, b])
            limits[left, right].append((term, term.name if a > b else _MIRRORED[term.name], left_ms - right_ms))
    for (left, right), found in limits.items():
        lowers, uppers = (
            [offset + limit for _, operator, offset in found if (limit := _LIMITS[operator][end]) is not None]
            for end in (0, 1)
        )
        if lowers and uppers:
            _check_alike(fields[left], fields[right])
            return TimeBounds(left, right, max(lowers), min(uppers), [term for term, _, _ in found])
    return None


def _check_alike(left: Field, right: Field) -> None:
    if left.type.kind is not right.type.kind:
        raise SqlError(
            f"An interval join needs rowtime attributes of one type, but `{left.name}` is {left.type.bare()} "
            f"and `{right.name}` is {right.type.bare()}.",
            "Declare both as TIMESTAMP, or both as TIMESTAMP_LTZ.",
        )


def _shifted_time(value: Expr, fields: Sequence[Field]) -> tuple[int, int] | None:
    """The column of a time attribute, and the milliseconds that `value` adds to it."""
    match value:
        case Column(index) if fields[index].time:
            return index, 0
        # A comparison widens its operands, while a cast to the same type is how SQL asks for a plain timestamp.
        case Call("CAST", [moment]) if _widens(value, moment):
            return _shifted_time(moment, fields)
        case Call("+" | "-", [moment, Literal() as shift]) | Call("+", [Literal() as shift, moment]):
            found = _shifted_time(moment, fields)
            if found and shift.type.kind is Kind.INTERVAL_MILLIS and shift.value is not None:
                return found[0], found[1] + (shift.value if value.name == "+" else -shift.value)
    return None


def _widens(cast: Expr, moment: Expr) -> bool:
    target, source = cast.type, moment.type
    if target.kind not in t.TIMESTAMPS or not source.precision <= target.precision <= 3:
        return False
    zoned = (source.kind, target.kind) == (Kind.TIMESTAMP, Kind.TIMESTAMP_LTZ)
    return zoned or (source.kind is target.kind and source.precision < target.precision)
