import functools
import json
import operator
import random
import statistics
from collections import Counter

import numpy as np
import polars as pl
import pytest

from tailrace.common import datatypes as t
from tailrace.common.errors import TailraceError
from tailrace.common.expressions import Column
from tailrace.common.plan.aggregation import Accumulation
from tailrace.common.row import Row, RowKind
from tailrace.taskmanager.accumulators.base import FACTORIES
from tests.operators.test_group_aggregate import COLUMNS, known, random_rows, with_retractions
from tests.support.simulation import Feed, changelog


def taking_the_oldest(changes):
    """Values in order of arrival: of every copy, and of each value's first copy since it was last absent."""
    copies, firsts = [], []
    for sign, value in changes:
        (copies.append if sign > 0 else copies.remove)(value)
        firsts = [each for each in dict.fromkeys([*firsts, value]) if each in copies]
    return copies, firsts


def in_arrival_order(changes):
    texts, once = taking_the_oldest((sign, row[3]) for sign, row in changes if row[3] is not None)
    numbers, _ = taking_the_oldest((sign, row[1]) for sign, row in changes)
    present = [number for number in numbers if number is not None]
    joined = ("|".join(texts), ",".join(once)) if texts else (None, None)
    as_json = json.dumps(present, separators=(",", ":"))
    return *(texts[:1] or [None]), *(present[-1:] or [None]), *joined, numbers, as_json


def in_sorted_order(changes):
    rows = taking_the_oldest(changes)[0]
    numbers, decimals, texts = (known(rows, column) for column in (1, 2, 3))
    extremes = min(numbers, default=None), max(decimals, default=None), max(texts, default=None)
    quartile = float(np.quantile(numbers, 0.25)) if numbers else None
    return *extremes, min(map(float, decimals), default=None), dict(Counter(texts)), quartile


def distinct_under_filters(changes):
    rows = taking_the_oldest(changes)[0]
    all_numbers, with_x = set(known(rows, 1)), set(known([row for row in rows if row[3] == "x"], 1))
    return len(all_numbers), len(with_x), sum(with_x) if with_x else None, len({n for n in all_numbers if n > 0})


def of_bitmaps(changes):
    sets = [{abs(n), n * n % 3} for n in known(taking_the_oldest(changes)[0], 1)]
    if not sets:
        return None, None, None, None
    both, either, odd = (functools.reduce(each, sets) for each in (operator.and_, operator.or_, operator.xor))
    return sorted(both), sorted(odd), len(either), len(odd)


def spread(changes):
    numbers = known(taking_the_oldest(changes)[0], 1)
    return (round(statistics.variance(numbers), 3) if numbers[1:] else None,)


MODELS = {
    in_arrival_order: "FIRST_VALUE(s), LAST_VALUE(n), LISTAGG(s, '|'), LISTAGG(DISTINCT s), ARRAY_AGG(n), "
    "JSON_ARRAYAGG(n)",
    in_sorted_order: "MIN(n), MAX(d), MAX(s), MIN(CAST(d AS DOUBLE)), COLLECT(s), PERCENTILE(n, 0.25)",
    distinct_under_filters: "COUNT(DISTINCT n), COUNT(DISTINCT n) FILTER (WHERE s = 'x'), "
    "SUM(DISTINCT n) FILTER (WHERE s = 'x'), COUNT(DISTINCT n) FILTER (WHERE n > 0)",
    of_bitmaps: "BITMAP_TO_ARRAY(BITMAP_AND_AGG(b)), BITMAP_TO_ARRAY(BITMAP_XOR_AGG(b)), "
    "BITMAP_OR_CARDINALITY_AGG(b), BITMAP_XOR_CARDINALITY_AGG(b)",
    spread: "VAR_SAMP(n + 1e8)",
}
ROWS = "(SELECT *, BITMAP_BUILD(CASE WHEN n IS NOT NULL THEN ARRAY[ABS(n), MOD(n * n, 3)] END) AS b FROM t)"


@pytest.mark.parametrize("mode", ["append", "retract"])
@pytest.mark.parametrize("model", MODELS)
def test_results_after_each_row(model, mode):
    rng = random.Random(3)
    rows = with_retractions(rng, random_rows(rng, 120)) if mode == "retract" else random_rows(rng, 120)
    groups, expected = {}, []
    for row in rows:
        sign = -1 if isinstance(row, Row) and row.get_row_kind() is RowKind.DELETE else 1
        group = groups.setdefault(row[0], [])
        group.append((sign, tuple(row)))
        if count := sum(sign for sign, _ in group):
            expected.append((row[0], count, *model(group)))

    query = f"SELECT k, COUNT(*), {MODELS[model]} FROM {ROWS} GROUP BY k"
    changes = changelog(query, {"t": Feed(COLUMNS, rows, mode)}, seed=1, restoring=True)
    actual = [tuple(values) for kind, *values in changes if kind.startswith("+")]
    assert actual == ([pytest.approx(each, abs=1e-3) for each in expected] if model is spread else expected)


@pytest.mark.parametrize(
    ("name", "result", "expected"),
    [("sum", t.DOUBLE, 13.0), ("min", t.DOUBLE, 3.0), ("first", t.DOUBLE, 3.0), ("array", None, [3.0, 10.0])],
)
def test_a_part_may_take_back_what_another_holds(name, result, expected):
    accumulator = FACTORIES[name](Accumulation(name, result or t.array(t.DOUBLE), (Column(0, t.DOUBLE),)), True)
    accumulator.grow(3)
    values, weights = pl.Series([1.0, 3.0, 10.0, 1.0]), np.array([1, 1, 1, -1], np.int8)
    accumulator.add(np.array([0, 0, 1, 1]), [values], weights)
    accumulator.merge(np.array([2, 2]), accumulator.export(np.array([0, 1])))
    assert accumulator.results(np.array([2])).to_list() == [expected]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("JSON_OBJECTAGG(s VALUE n)", "key 'x' twice"),
        ("JSON_OBJECTAGG(NULLIF(s, 'x') VALUE n)", "key of JSON_OBJECTAGG is NULL"),
        ("JSON_OBJECTAGG(s, n)", "one key and its value"),
        ("SINGLE_VALUE(n)", "more than one row"),
        ("LISTAGG(s, s)", "must be a literal"),
        ("PERCENTILE(n, n)", "constant fraction"),
        ("PERCENTILE(n, ARRAY[0.5, 1.5])", "between 0 and 1"),
        ("SUM(n IGNORE NULLS)", "does not take this clause"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(TailraceError, match=words):
        changelog(f"SELECT {call} FROM t", {"t": Feed("s STRING, n INT", [("x", 1), ("x", 2)])})
