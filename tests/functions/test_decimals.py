"""DECIMAL arithmetic against Python's, on operands of every size."""

import decimal
import operator
import random
from decimal import Decimal

import pytest

from tailrace.common.errors import DataError
from tests.support.expressions import Expression, value_of

SIZES = [(5, 2), (10, 0), (18, 9), (20, 0), (38, 0), (38, 6), (38, 18), (38, 38)]
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}


@pytest.fixture(autouse=True)
def wide_context():
    with decimal.localcontext(prec=200, rounding=decimal.ROUND_HALF_UP):
        yield


def numbers(generator, precision, scale):
    drawn = [generator.randrange(1, 10 ** generator.randint(1, precision)) for _ in range(40)]
    edges = [10**precision - 1, 1, 5, 5 * 10 ** (precision - 1)]
    signed = [Decimal(digits * generator.choice([-1, 1])).scaleb(-scale) for digits in drawn + edges]
    return generator.sample([*signed, None], len(signed) + 1)


def fitted(number, sql_type):
    rounded = number.quantize(Decimal(1).scaleb(-sql_type.scale))
    return rounded if abs(rounded) < 10 ** (sql_type.precision - sql_type.scale) else None


def pairs(sql):
    generator = random.Random(sql)
    for left in SIZES:
        for right in SIZES:
            expression = Expression(sql, f"a DECIMAL{left}, b DECIMAL{right}")
            yield expression, numbers(generator, *left), numbers(generator, *right)


@pytest.mark.parametrize("symbol", OPERATORS)
def test_arithmetic_is_exact_and_rounds_half_up(symbol):
    for expression, a, b in pairs(f"a {symbol} b"):
        expected = [x and y and fitted(OPERATORS[symbol](x, y), expression.type) for x, y in zip(a, b, strict=True)]
        assert expression(a, b) == expected, expression.type


@pytest.mark.parametrize(
    ("sql", "compare"), [("a < b", operator.lt), ("a = b", operator.eq), ("a IN (b)", operator.eq)]
)
def test_comparisons_never_round(sql, compare):
    for expression, a, b in pairs(sql):
        assert expression(a, b) == [x and y and compare(x, y) for x, y in zip(a, b, strict=True)]
    close = Expression(sql, "a DECIMAL(38, 0), b DECIMAL(38, 2)")
    assert close([Decimal(1)] * 2, [Decimal("1.00"), Decimal("1.25")]) == [compare(1, 1), compare(1, 1.25)]


def test_casts_round_half_up_or_overflow_to_null():
    for precision, scale in SIZES:
        for source in SIZES:
            column = numbers(random.Random(1), *source)
            for sql in ("CAST(a AS {})", "TRY_CAST(CAST(a AS STRING) AS {})"):
                expression = Expression(sql.format(f"DECIMAL({precision}, {scale})"), f"a DECIMAL{source}")
                assert expression(column) == [each and fitted(each, expression.type) for each in column]


def test_a_product_keeps_all_of_its_places():
    assert str(value_of("1.25 * 0.10")) == "0.1250"


def test_only_a_row_that_reaches_a_zero_divisor_fails():
    columns, rows = "a DECIMAL(38, 18), b DECIMAL(38, 18)", ([Decimal(10**19)] * 2, [Decimal(0), Decimal(4)])
    assert Expression("CASE WHEN b <> 0 THEN a / b END", columns)(*rows) == [None, Decimal(10**19) / 4]
    with pytest.raises(DataError, match=r"a / b failed: division of 1000.* by zero"):
        Expression("a / b", columns)(*rows)


def test_python_values_round_half_up_or_overflow_to_null():
    assert Expression("a", "a DECIMAL(3, 2)")([Decimal("1.005"), 1.005, 10]) == [Decimal("1.01")] * 2 + [None]
    with pytest.raises(TypeError, match="NaN"):
        Expression("a", "a DECIMAL(3, 2)")([Decimal("NaN")])
