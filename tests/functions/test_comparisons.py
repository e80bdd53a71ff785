"""Comparisons, and conditions of sizes that generated SQL has."""

import datetime
import math

import pytest

from tests.support.expressions import Expression


@pytest.mark.parametrize("sql", ["a = a", "a > 1e308", "a <= a", "NOT a <> a", "a IN (1, a)", "a IN (1, SQRT(-1))"])
def test_nan_compares_false(sql):
    assert Expression(sql, "a DOUBLE")([math.nan, None]) == [False, None]


def test_both_zeros_are_in_a_list():
    assert Expression("a IN (0, 1)", "a DOUBLE")([-0.0, 0.0]) == [True, True]


def test_a_null_in_a_list_leaves_a_miss_open():
    assert Expression("a IN (1, NULL)", "a INT")([1, 2]) == [True, None]


def test_maps_are_equal_in_any_order_at_any_depth():
    equal = Expression("a = b", "a ARRAY<ROW<m MAP<INT, INT>>>, b ARRAY<ROW<m MAP<INT, INT>>>")
    assert equal([[({1: 2, 3: 4},)]] * 3, [[({3: 4, 1: 2},)], [({3: 2, 1: 4},)], None]) == [True, False, None]


@pytest.mark.parametrize(
    ("sql_type", "value", "spelling"),
    [
        ("DOUBLE", float, "{}"),
        ("STRING", str, "'{}'"),
        ("DATE", lambda day: datetime.date.fromordinal(day + 730_000), "'{}'"),
    ],
)
def test_a_long_in_list(sql_type, value, spelling):
    items = ", ".join(spelling.format(value(number)).removesuffix(".0") for number in range(0, 20_000, 2))
    assert Expression(f"a IN ({items})", f"a {sql_type}")([value(19_998), value(19_997)]) == [True, False]


def test_a_case_of_many_branches():
    branches = " ".join(f"WHEN a = {number} THEN NULLIF(1000 / a, 500)" for number in range(1, 201))
    assert Expression(f"CASE {branches} ELSE -1 END", "a INT")([0, 1, 2, 200]) == [-1, 1000, None, 5]


def test_an_operand_that_is_used_twice_on_each_level_is_computed_once():
    assert Expression("NULLIF(" * 40 + "a" + ", 1)" * 40, "a INT")([1, 2]) == [None, 2]
