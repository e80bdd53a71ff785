"""Where filters end up, and which operation runs a join."""

from datetime import datetime

import pytest

from tailrace.client.session import Session
from tailrace.common.errors import SqlError
from tailrace.common.plan.node import inputs_first
from tailrace.jobmanager.planner import optimise
from tailrace.jobmanager.planner.changelog import derive_traits
from tailrace.jobmanager.sql import parse_statement
from tests.support.simulation import Feed, changelog, folded

COLUMNS = "k INT, n INT, s STRING, ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts"
SUMS = ", ".join(f"{name} AS (SELECT k, SUM(n) AS n FROM {table} GROUP BY k)" for name, table in ("xa", "yb"))


def planned(query):
    session = Session()
    for name in "ab":
        session.execute(parse_statement(f"CREATE TABLE {name} ({COLUMNS}) WITH ('connector' = 'datagen')"))
    nodes = inputs_first(optimise(session.plan(parse_statement(query))))
    return nodes, derive_traits(nodes)


def outline(query):
    """The operations from the sources on, with their conditions. Plain projections are left out."""
    steps = []
    for node in planned(query)[0][:-1]:
        name, details = type(node.op).__name__, node.op.describe(node)
        if name == "Scan":
            steps.append(node.op.table.name)
        elif name.endswith("Join"):
            steps.append(f"{node.op.kind} {name} with {len(node.op.keys)} keys")
        elif name != "Calc" or "where=" in details:
            steps.append(details.partition("where=")[2].strip("[]") or name)
    return ", ".join(steps)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a, b WHERE a.k = b.k AND a.n > 1 AND b.n > 2", "a, n > 1, b, n > 2, inner Join with 1 keys"),
        ("a LEFT JOIN b ON a.k = b.k AND a.n > 1 AND b.n > 2", "a, b, n > 2, left Join with 1 keys"),
        ("a LEFT JOIN b ON a.k = b.k WHERE b.n IS NULL", "a, b, left Join with 1 keys, n IS NULL"),
        ("a FULL JOIN b ON a.k = b.k WHERE b.n > 2", "a, b, n > 2, right Join with 1 keys"),
        ("a, b WHERE a.k = b.k AND a.n > 1 OR a.k = b.k AND b.n > 2", "a, b, inner Join with 1 keys"),
        ("a JOIN b ON a.k = b.k WHERE 1 / a.n > 0", "a, b, inner Join with 1 keys"),
        ("a, b WHERE b.ts > a.ts AND b.ts < a.ts + INTERVAL '1' DAY", "a, b, inner IntervalJoin with 0 keys"),
        ("a, b WHERE b.pt BETWEEN a.pt AND a.pt + INTERVAL '1' DAY", "a, b, inner IntervalJoin with 0 keys"),
        ("a, b WHERE CAST(a.ts AS TIMESTAMP(3)) = b.ts", "a, b, inner Join with 1 keys"),
        ("(SELECT k FROM a UNION ALL SELECT k FROM b) a WHERE k > 1", "a, k > 1, b, k > 1, Union"),
        (
            "(SELECT k, MAX(n) AS n FROM a GROUP BY k) a WHERE k > 1 AND n > 2",
            "a, k > 1, GroupAggregate, max > 2",
        ),
    ],
)
def test_a_filter_goes_as_far_as_is_sound(query, expected):
    assert outline(f"SELECT a.k FROM {query}") == expected


def test_a_filter_stays_out_of_a_shared_join():
    query = "WITH j AS (SELECT a.n FROM a JOIN b USING (k)) SELECT n FROM j WHERE n > 1 UNION ALL SELECT n FROM j"
    assert outline(query) == "a, b, inner Join with 1 keys, n > 1, Union"


def test_a_filter_stays_above_sessions():
    sessions = "SESSION(TABLE a PARTITION BY k, DESCRIPTOR(ts), INTERVAL '1' SECOND)"
    assert outline(f"SELECT window_end FROM {sessions} WHERE n > 1") == "a, AssignWindows, n > 1"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a LEFT JOIN b ON a.k = 1 AND CAST(a.s AS INT) = b.n", [(1, 1), (2, None)]),
        ("a JOIN b ON a.k = b.k WHERE CAST(a.s AS INT) > 0", [(1, 1)]),
    ],
)
def test_a_term_that_can_fail_stays_behind_its_guard(query, expected):
    tables = {"a": Feed("k INT, s STRING", [(1, "7"), (2, "x")]), "b": Feed("k INT, n INT", [(1, 7)])}
    assert folded(changelog(f"SELECT a.k, b.k FROM {query}", tables)) == expected


@pytest.mark.parametrize(
    ("joined", "keys"),
    [
        ("JOIN y ON x.k = y.k", [{0}, {0, 2}, {2}]),
        ("LEFT JOIN y ON x.k = y.k", [{0}, {0, 2}]),
        ("JOIN y ON x.n = y.k", []),
    ],
)
def test_a_key_survives_a_join_only_if_its_updates_stay_in_order(joined, keys):
    nodes, traits = planned(f"WITH {SUMS} SELECT * FROM x {joined}")
    assert traits[nodes[-1].inputs[0]].keys == set(map(frozenset, keys))


@pytest.mark.parametrize(
    ("joined", "needed"),
    [
        ("JOIN y ON x.k = y.k", [False, False]),
        ("JOIN y ON x.k = y.k AND x.k < y.n", [False, True]),
        ("JOIN y ON x.n = y.k", [True, True]),
        ("LEFT JOIN y ON x.k = y.k", [True, True]),
    ],
)
def test_an_update_that_keeps_its_partners_needs_no_update_before(joined, needed):
    (root,) = planned(f"WITH {SUMS} SELECT * FROM x {joined}")[0][-1:]
    (join,) = (node.op for node in inputs_first([root]) if type(node.op).__name__ == "Join")
    assert [join.needs_before(side, [], wanted=False) for side in (0, 1)] == needed


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("a JOIN b FOR SYSTEM_TIME AS OF a.pt ON a.k = b.k", "lookup join"),
        ("b FOR SYSTEM_TIME AS OF ts", "right side of a join"),
        (
            "TUMBLE(TABLE a, DESCRIPTOR(pt), INTERVAL '1' DAY) x "
            "JOIN TUMBLE(TABLE b, DESCRIPTOR(pt), INTERVAL '1' DAY) y USING (window_start, window_end)",
            "window join on processing time",
        ),
    ],
)
def test_what_cannot_run_is_refused(query, words):
    with pytest.raises(SqlError, match=words):
        planned(f"SELECT 1 FROM {query}")


def test_a_window_on_the_first_of_three_joined_times_loses_no_row():
    def table(*minutes):
        rows = [(datetime(2025, 1, 1, 0, minute),) for minute in minutes]
        return Feed("ts TIMESTAMP(3), WATERMARK FOR ts AS ts", rows)

    query = """
        SELECT COUNT(*) FROM a
        JOIN b ON b.ts BETWEEN a.ts AND a.ts + INTERVAL '10' MINUTE
        JOIN c ON c.ts BETWEEN b.ts AND b.ts + INTERVAL '1' MINUTE
        GROUP BY TUMBLE(a.ts, INTERVAL '1' MINUTE)"""
    assert changelog(query, {"a": table(0), "b": table(10), "c": table(8, 9, 11)}) == [("+I", 1)]
