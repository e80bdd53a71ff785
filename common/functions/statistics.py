"""The aggregate functions that count, add up and compare."""

from __future__ import annotations

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Expr
from tailrace.common.functions.aggregates import Keep, aggregate
from tailrace.common.functions.calls import call, cast
from tailrace.common.functions.signatures import ANY, NUMBER, any_of, takes

_ORDERED = any_of(set(Kind) - t.MAPS - {Kind.SYMBOL, Kind.VARIANT, Kind.BITMAP}, t.NULL)


def _sum_type(value: DataType) -> DataType:
    return t.decimal(t.MAX_DECIMAL_DIGITS, value.scale) if value.kind is Kind.DECIMAL else value.or_null()


def _average_type(value: DataType) -> DataType:
    return t.decimal(t.MAX_DECIMAL_DIGITS, max(value.scale, 6)) if value.kind is Kind.DECIMAL else value.or_null()


def _total(keep: Keep, value: Expr) -> Expr:
    """The sum in the widest type of its family. Narrowing it afterwards wraps just as a narrow sum would."""
    kind = value.type.kind
    return keep(
        "sum", t.BIGINT if kind in t.INTEGERS else t.DOUBLE if kind in t.FLOATS else _sum_type(value.type), value
    )


@aggregate(
    "COUNT(*) or COUNT(value, ...)", takes(rest=ANY, gives=t.BIGINT.not_null()), "How many rows have no NULL here."
)
def count(keep: Keep, *values: Expr) -> Expr:
    return keep("count", t.BIGINT.not_null(), *values)


@aggregate("SUM(number)", takes(NUMBER, gives=_sum_type), "The sum, or NULL if there is no value.")
def total(keep: Keep, value: Expr) -> Expr:
    return _total(keep, value)


@aggregate("AVG(number)", takes(NUMBER, gives=_average_type), "The mean. That of integers is cut towards zero.")
def average(keep: Keep, value: Expr) -> Expr:
    values = count(keep, value)
    return call("/", _total(keep, value), cast(values, t.decimal(20, 0)) if value.type.kind is Kind.DECIMAL else values)


@aggregate("MIN(value)", takes(_ORDERED, gives=DataType.or_null), "The least value.")
def least(keep: Keep, value: Expr) -> Expr:
    return keep("min", value.type.or_null(), value)


@aggregate("MAX(value)", takes(_ORDERED, gives=DataType.or_null), "The greatest value.")
def greatest(keep: Keep, value: Expr) -> Expr:
    return keep("max", value.type.or_null(), value)
