"""Integers and doubles, where Polars on its own would not give Java's answer."""

import decimal
import math
import random
import re
from decimal import Decimal

import pytest

from tailrace.common.errors import DataError
from tests.support.expressions import Expression, value_of


def doubles():
    generator = random.Random(3)
    ties = [float(f"{generator.randrange(-(10**6), 10**6)}5e-{generator.randrange(6)}") for _ in range(300)]
    neighbours = [math.nextafter(tie, side) for tie in ties for side in (-math.inf, math.inf)]
    spread = [generator.uniform(-1, 1) * 10.0 ** generator.randint(-25, 25) for _ in range(300)]
    return [1.005, 0.29, 1e300, 1.7e308, 5e-324, *ties, *neighbours, *spread]


def to_places(number, places, rounding=decimal.ROUND_HALF_UP):
    return decimal.Context(900, rounding).quantize(Decimal(repr(number)), Decimal(1).scaleb(-places))


def test_integer_division_and_remainder_go_towards_zero():
    assert Expression("ARRAY[a / 2, a % 2, a / -2, a % -2]", "a INT")([-7, 7]) == [[-3, -1, 3, -1], [3, 1, -3, 1]]


def test_a_literal_does_not_widen_an_overflow():
    assert Expression("a * CAST(100 AS TINYINT)", "a TINYINT")([100]) == [16]


@pytest.mark.parametrize("sql", ["a / b", "a % b", "a / 0"])
def test_an_integer_divisor_of_zero_fails(sql):
    with pytest.raises(DataError, match="division of 7 by zero"):
        Expression(sql, "a INT, b INT")([None, 7], [0, 0])


@pytest.mark.parametrize("sql", ["a / 10", "a / COALESCE(b, 10)", "CAST(CAST(a AS DECIMAL(9, 0)) * 0.1 AS DOUBLE)"])
def test_a_constant_divisor_is_exact_in_a_large_batch(sql):
    column = [float(number) for number in range(100)]
    assert Expression(sql, "a DOUBLE, b INT")(column, [None] * 100) == [number / 10 for number in column]


@pytest.mark.parametrize("places", [-30, -2, 0, 1, 2, 4, 15, 30])
@pytest.mark.parametrize(("name", "rounding"), [("ROUND", decimal.ROUND_HALF_UP), ("TRUNCATE", decimal.ROUND_DOWN)])
def test_a_double_is_rounded_as_it_prints(name, rounding, places):
    column = doubles()
    expected = [float(to_places(number, places, rounding)) for number in column]
    assert Expression(f"{name}(a, {places})", "a DOUBLE")(column) == expected


@pytest.mark.parametrize("scale", [0, 2, 18])
def test_a_double_becomes_the_decimal_that_it_prints_as(scale):
    column = doubles()
    expected = [to_places(number, scale) if abs(number) < 10 ** (38 - scale) else None for number in column]
    assert Expression(f"CAST(a AS DECIMAL(38, {scale}))", "a DOUBLE")(column) == expected


def test_rounding_keeps_what_is_not_finite():
    rounded = Expression("CAST(ROUND(a, b) AS STRING)", "a DOUBLE, b INT")
    assert rounded([math.nan, -math.inf, math.inf, 1.0], [1, 2, -400, None]) == ["NaN", "-Infinity", "Infinity", None]


def test_powers_of_ten_have_whole_logarithms():
    assert Expression("LOG10(a)", "a BIGINT")([10**power for power in range(18)]) == list(range(18))


@pytest.mark.parametrize("sql", ["RAND(7)", "RAND_INTEGER(7, 1500000000)"])
def test_a_seeded_sequence_does_not_depend_on_batches(sql):
    whole, pieces = Expression(sql, "a INT")([0] * 2000), Expression(sql, "a INT")
    assert [value for size in (1, 0, 1500, 499) for value in pieces([0] * size)] == whole
    assert len(set(whole)) == 2000
    assert Expression(sql.replace("7", "a"), "a INT")([7, None, 7]) == [whole[0], None, whole[0]]


def test_random_values_differ_by_row_and_by_call():
    assert sorted(set(Expression("RAND_INTEGER(3)", "a INT")([0] * 200))) == [0, 1, 2]
    assert value_of("RAND() <> RAND()")
    identifiers = Expression("UUID()", "a INT")([0] * 50)
    assert len(set(identifiers)) == 50
    assert all(re.fullmatch(r"\w{8}-\w{4}-4\w{3}-[89ab]\w{3}-\w{12}", each) for each in identifiers)
