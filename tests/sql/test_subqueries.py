"""What the comparison with DuckDB cannot see: errors, refusals, and what is emitted along the way."""

import pytest

from tailrace.common.errors import DataError, SqlError
from tests.support.simulation import Feed, Simulation, changelog, folded

TABLES = {
    "l": Feed("k INT, v INT", [(1, 10), (2, 20), (3, 30)]),
    "r": Feed("k INT, v INT", [(1, 1), (2, 2), (2, 3)]),
    "nothing": Feed("k INT"),
}
TIMED = Feed("k INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts")


def rows(query):
    return folded(changelog(query, TABLES))


@pytest.mark.parametrize("condition", ["r.k = l.k", "r.k <= l.k", "TRUE"])
def test_a_second_row_fails_a_scalar_subquery(condition):
    with pytest.raises(DataError, match="subquery at <sql>:1:11 gives more than one row"):
        rows(f"SELECT k, (SELECT v FROM r WHERE {condition}) FROM l")


def test_a_second_row_is_harmless_where_no_row_asks_for_it():
    assert rows("SELECT k, (SELECT v FROM r WHERE r.k = l.k) FROM l WHERE k <> 2") == [(1, 1), (3, None)]
    guarded = "SELECT CASE WHEN k <> 2 THEN (SELECT v FROM r WHERE r.k = l.k) END FROM l"
    assert rows(guarded) == [(1,), (None,), (None,)]


def test_count_is_zero_for_no_rows_but_not_while_they_are_on_their_way():
    assert rows("SELECT (SELECT COUNT(*) FROM nothing) FROM l") == [(0,)] * 3
    assert rows("SELECT v / (SELECT COUNT(*) FROM r WHERE v = 3) FROM l") == [(10,), (20,), (30,)]


def test_nan_does_not_hide_the_greatest_value():
    tables = {"t": Feed("x DOUBLE", [(0.0,), (1.0,), (float("nan"),)])}
    assert folded(changelog("SELECT x FROM t WHERE x < SOME (SELECT x FROM t)", tables)) == [(0.0,)]


def test_a_correlated_cte_can_be_used_further_inside():
    inner = "WITH near AS (SELECT v FROM r WHERE r.k = l.k) SELECT COUNT(*) FROM r WHERE v IN (SELECT v FROM near)"
    assert rows(f"SELECT k, ({inner}) FROM l") == [(1, 1), (2, 2), (3, 0)]


def test_values_and_unnest_may_use_the_outer_row():
    assert rows("SELECT x FROM l, LATERAL (VALUES (k), (v)) AS pair (x) WHERE k = 1") == [(1,), (10,)]
    assert rows("SELECT k FROM l WHERE EXISTS (SELECT * FROM UNNEST(ARRAY[k, v]) AS x WHERE x = 20)") == [(2,)]


@pytest.mark.parametrize("test", ["EXISTS", "NOT EXISTS", "a.k IN", "a.k NOT IN", "(a.k) <> ALL"])
def test_a_subquery_within_a_window_is_a_window_join(test):
    windows = "TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE))"
    same = "a.window_start = b.window_start AND a.window_end = b.window_end"
    query = f"SELECT k FROM {windows} a WHERE {test} (SELECT k + 1 FROM {windows} b WHERE {same})"
    operations = {type(task.context.vertex.op).__name__ for task in Simulation(query, {"t": TIMED}).dataflow.tasks}
    assert "WindowJoin" in operations
    assert not operations & {"Join", "GroupAggregate"}


@pytest.mark.parametrize(
    ("query", "refusal"),
    [
        ("SELECT (SELECT k, v FROM r) FROM l", "1:9: This subquery gives 2 column"),
        ("SELECT k FROM l WHERE (k, v) IN (SELECT k FROM r)", "1:23: "),
        ("SELECT k FROM l WHERE (k, v) < ALL (SELECT k, v FROM r)", "1:23: Several columns"),
        ("SELECT (SELECT MAX(l.v) FROM r) FROM l", "1:16: An aggregate of only an enclosing query's columns"),
        ("SELECT (SELECT MAX(v) FROM r WHERE k = l.v) FROM l GROUP BY k", "1:40: .* neither grouped by"),
        ("SELECT * FROM l FULL JOIN LATERAL (SELECT l.k + v FROM r) ON TRUE", "1:17: The right side of a FULL JOIN"),
        ("SELECT * FROM l, UNNEST(k)", "1:25: UNNEST needs an ARRAY"),
        ("SELECT * FROM UNNEST(ARRAY[1], ARRAY[2])", "1:32: UNNEST takes one collection"),
    ],
)
def test_refusals(query, refusal):
    with pytest.raises(SqlError, match=refusal):
        rows(query)
