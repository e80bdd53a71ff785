"""The aggregate functions that count, add up, compare and measure spread."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Call, Expr, Literal, literal
from tailrace.common.functions.aggregates import Keep, aggregate
from tailrace.common.functions.calls import call, cast
from tailrace.common.functions.signatures import ANY, AS_BIGINT, AS_DOUBLE, NUMBER, Signature, any_of, takes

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


@aggregate(
    "APPROX_COUNT_DISTINCT(value, ...)",
    takes(ANY, rest=ANY, gives=t.BIGINT.not_null()),
    "How many different values there are. The count is exact.",
)
def count_distinct(keep: Keep, *values: Expr) -> Expr:
    return keep("count", t.BIGINT.not_null(), *values, distinct=True)


@aggregate("SUM(number)", takes(NUMBER, gives=_sum_type), "The sum, or NULL if there is no value.")
def total(keep: Keep, value: Expr) -> Expr:
    return _total(keep, value)


@aggregate(
    "SUM0(number)",
    takes(NUMBER, gives=lambda value: _sum_type(value).not_null()),
    "The sum, or 0 if there is no value.",
    aliases=("$SUM0",),
)
def total_or_zero(keep: Keep, value: Expr) -> Expr:
    result = _total(keep, value)
    return call("COALESCE", result, literal(0, result.type))


@aggregate("AVG(number)", takes(NUMBER, gives=_average_type), "The mean. That of integers is cut towards zero.")
def average(keep: Keep, value: Expr) -> Expr:
    values = count(keep, value)
    return call("/", _total(keep, value), cast(values, t.decimal(20, 0)) if value.type.kind is Kind.DECIMAL else values)


@aggregate("MIN(value)", takes(_ORDERED, gives=DataType.or_null), "The least value.")
def least(keep: Keep, value: Expr) -> Expr:
    return keep("min", value.type.or_null(), value, distinct=False)


@aggregate("MAX(value)", takes(_ORDERED, gives=DataType.or_null), "The greatest value.")
def greatest(keep: Keep, value: Expr) -> Expr:
    return keep("max", value.type.or_null(), value, distinct=False)


def _variance(keep: Keep, value: Expr, lost_degrees: int) -> Expr:
    degrees = call("-", count(keep, value), literal(lost_degrees, t.BIGINT))
    divisor = call("CASE", call(">", degrees, literal(0, t.BIGINT)), cast(degrees, t.DOUBLE), literal(None, t.DOUBLE))
    return call("/", keep("spread", t.DOUBLE, cast(value, t.DOUBLE)), divisor)


_SPREAD = takes(NUMBER, gives=_average_type)


@aggregate("VAR_POP(number)", _SPREAD, "The variance of a population.")
def population_variance(keep: Keep, value: Expr) -> Expr:
    return _variance(keep, value, 0)


@aggregate("VAR_SAMP(number)", _SPREAD, "The variance of a sample.", aliases=("VARIANCE",))
def sample_variance(keep: Keep, value: Expr) -> Expr:
    return _variance(keep, value, 1)


@aggregate("STDDEV_POP(number)", _SPREAD, "The standard deviation of a population.")
def population_deviation(keep: Keep, value: Expr) -> Expr:
    return call("SQRT", _variance(keep, value, 0))


@aggregate("STDDEV_SAMP(number)", _SPREAD, "The standard deviation of a sample.", aliases=("STDDEV",))
def sample_deviation(keep: Keep, value: Expr) -> Expr:
    return call("SQRT", _variance(keep, value, 1))


def _percentile_rule(args: Sequence[Expr]) -> Signature | None:
    if len(args) > 1 and args[1].type.kind is Kind.ARRAY:
        return takes(AS_DOUBLE, ANY, optional=[AS_BIGINT], gives=t.array(t.DOUBLE))(args)
    return takes(AS_DOUBLE, NUMBER, optional=[AS_BIGINT], gives=t.DOUBLE)(args)


def _fraction(given: Expr) -> Literal:
    if not isinstance(given, Literal) or given.type.kind not in t.NUMBERS or given.value is None:
        raise SqlError("PERCENTILE needs a constant fraction, or an ARRAY of them.", "Write one such as 0.95.")
    if not 0 <= given.value <= 1:
        raise SqlError(f"A fraction of PERCENTILE must be between 0 and 1, but this is {given.value}.")
    return literal(float(given.value), t.DOUBLE)


@aggregate(
    "PERCENTILE(number, fraction or ARRAY[fraction, ...] [, frequency])",
    _percentile_rule,
    "The value that this fraction of the values lies below, interpolated between its neighbours.",
)
def percentile(keep: Keep, value: Expr, asked: Expr, frequency: Expr | None = None) -> Expr:
    listed = asked.args if isinstance(asked, Call) and asked.name == "ARRAY" else ()
    fractions = map(_fraction, listed or [asked])
    results = keep("percentiles", t.array(t.DOUBLE), value, frequency or literal(1, t.BIGINT), *fractions)
    return results if listed else call("SUBSCRIPT", results, literal(1, t.INT))
