import math
import random
from datetime import datetime, timedelta

import pytest

from tailrace.common.errors import TailraceError
from tailrace.taskmanager.operators.base import LATE_ROWS
from tests.support.simulation import Feed, Simulation, changelog, folded, in_order

COLUMNS = "k INT, id INT, v INT, ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '3' SECOND"
EPOCH = datetime(2025, 1, 1)

# For each variable: its least and most rows, whether it is greedy, and whether a value fits after those of a match.
PATTERNS = {
    "(A B+ C) {} DEFINE A AS v > 2, B AS v > 3, C AS v < 3": [
        (1, 1, False, lambda v, taken: v > 2),
        (1, math.inf, True, lambda v, taken: v > 3),
        (1, 1, False, lambda v, taken: v < 3),
    ],
    "(A B*? C) {} DEFINE C AS C.v = A.v": [
        (1, 1, False, lambda v, taken: True),
        (0, math.inf, False, lambda v, taken: True),
        (1, 1, False, lambda v, taken: v == taken[0][0]),
    ],
    "(A? B{{1,3}} C) {} DEFINE A AS v < 4, B AS SUM(B.v) < 14, C AS v >= LAST(v, 1)": [
        (0, 1, False, lambda v, taken: v < 4),
        (1, 3, True, lambda v, taken: sum(taken[1]) + v < 14),
        (1, 1, False, lambda v, taken: v >= taken[1][-1]),
    ],
}
SKIPS = {"TO NEXT ROW": lambda size: 1, "PAST LAST ROW": lambda size: size, "TO LAST C": lambda size: size - 1}


def successors(pattern, variable, taken, value):
    least, most, greedy, fits = pattern[variable]
    if took := len(taken[variable]) < most and fits(value, taken):
        yield variable, [[*rows, value] if each == variable else rows for each, rows in enumerate(taken)]
    if len(taken[variable]) >= least and variable + 1 < len(pattern) and not (took and greedy):
        yield from successors(pattern, variable + 1, taken, value)


def model(rows, pattern, skip, within_s):
    """One attempt after another, a row at a time. An attempt that is undecided at the end holds back all later ones."""
    start = 0
    while start < len(rows):
        threads, match = [(0, [[], [], []])], None
        for _, _, value, time in rows[start:]:
            if within_s and time - rows[start][3] >= timedelta(seconds=within_s):
                break
            threads = [each for thread in threads for each in successors(pattern, *thread, value)]
            if match := next((taken for _, taken in threads if taken[2]), None):
                break
        if match:
            yield rows[start][0], rows[start][1], len(match[1]), sum(match[1]) if match[1] else None, match[2][0]
        elif threads and not within_s:
            return
        start += skip(sum(map(len, match))) if match else 1


def query(body, skip="TO NEXT ROW", order="ts, id DESC", measures="A.id AS a"):
    return f"""SELECT * FROM t MATCH_RECOGNIZE (
      PARTITION BY k ORDER BY {order} MEASURES {measures} AFTER MATCH SKIP {skip} PATTERN {body})"""


@pytest.mark.parametrize("within_s", [0, 6])
@pytest.mark.parametrize("skip", SKIPS)
@pytest.mark.parametrize("body", PATTERNS)
def test_matches_do_not_depend_on_batches_or_restores(body, skip, within_s):
    rng = random.Random(within_s)
    rows = [
        (rng.choice([1, 2, None]), id, rng.randrange(8), EPOCH + timedelta(seconds=id // 3 + rng.randrange(5)))
        for id in range(120)
    ]
    in_time = [row for row in rows if all(row[3] > each[3] - timedelta(seconds=3) for each in rows[: row[1]])]
    ordered = sorted(in_time, key=lambda row: (row[3], -row[1]))
    partitions = [[row for row in ordered if row[0] == key] for key in (1, 2, None)]
    expected = [match for each in partitions for match in model(each, PATTERNS[body], SKIPS[skip], within_s)]

    measures = "FIRST(id) AS began, COUNT(B.v) AS n, SUM(B.v) AS total, C.v AS c, MATCH_ROWTIME() AS matched"
    sql = query(body.format(f"WITHIN INTERVAL '{within_s}' SECOND" if within_s else ""), skip, measures=measures)
    simulation = Simulation(sql, {"t": Feed(COLUMNS, rows)}, seed=2, restoring=True)
    changes = simulation.run()
    assert expected
    assert in_order(row[:-1] for row in folded(changes)) == in_order(expected)
    assert simulation.counters()[LATE_ROWS] == len(rows) - len(in_time) > 0
    assert changes == changelog(sql, {"t": Feed(COLUMNS, rows)}, seed=5)
    assert not within_s or simulation.live_keys() == 0


def numbered(*values):
    return {"t": Feed(COLUMNS, [(1, id, v, EPOCH + timedelta(seconds=id)) for id, v in enumerate(values)])}


def test_the_clock_ends_an_attempt_that_holds_back_a_match():
    body = "(A B*? C) WITHIN INTERVAL '1' SECOND DEFINE C AS C.v = A.v"
    simulation = Simulation(
        query(body, order="pt", measures="A.id AS a, CLASSIFIER() AS c"), numbered(1, 2, 2, 3, 3, 4)
    )
    assert [simulation.step() for _ in range(3)] == [[], [], []]
    simulation.now_ms = 1000
    assert simulation.run() == [("+I", 1, 1, "C"), ("+I", 1, 3, "C")]


def test_a_condition_does_not_fail_on_a_row_that_never_meets_it():
    sql = query("(A B) DEFINE A AS v = 1, B AS 4 / v = 2")
    assert changelog(sql, numbered(0, 1, 2)) == [("+I", 1, 1)]
    with pytest.raises(TailraceError, match="4 / v"):
        changelog(sql, numbered(1, 0))


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        (query("(A B+) DEFINE A AS v > 0"), "greedy quantifier is not supported on the last"),
        (query("(A? B*?) DEFINE A AS v > 0"), "empty match"),
        (query("(A+ B? C) DEFINE A AS v > 0"), "cannot follow a greedy"),
        (query("(A B?? C) DEFINE A AS v > 0"), "Reluctant optional"),
        (query("(A B A) DEFINE A AS v > 0"), "must be unique"),
        (query("(A | B) DEFINE A AS v > 0"), "Alternatives"),
        (query("((A B)+ C) DEFINE A AS v > 0"), "on a group"),
        (query("(A B{3,2} C) DEFINE A AS v > 0"), "allows no rows"),
        (query("(A B) DEFINE B AS v > PREV(v)"), "physical offsets"),
        (query("(A B) DEFINE B AS SUM(A.v + B.v) > 0"), "several pattern variables"),
        (query("(A B) DEFINE B AS v IN (SELECT v FROM t)"), "subqueries"),
        (query("(A B) DEFINE B AS SUM(LAST(v)) > 0"), "LAST cannot be used in the argument of SUM"),
        (query("(A B) DEFINE A AS v > 0", order="ts DESC"), "ascending"),
        (query("(A B) DEFINE A AS v > 0", order="pt", measures="MATCH_ROWTIME() AS m"), "event time"),
        (query("(A B) DEFINE A AS v > 0", skip="TO C"), "not in PATTERN"),
        (query("(A B) DEFINE A AS v > 0", skip="TO FIRST A"), "first row of a match"),
        (query("(A B* C) DEFINE B AS v > 5", skip="TO B"), "no such row"),
    ],
)
def test_refusals(sql, words):
    with pytest.raises(TailraceError, match=words):
        changelog(sql, numbered(1, 2, 3))


def test_running_and_final_mean_the_same_in_measures_and_stay_free_as_names():
    rows = [(1, number, value, EPOCH + timedelta(seconds=number)) for number, value in enumerate([5, 7, 9, 1])]
    tables = {"t": Feed(COLUMNS, rows)}
    query = """SELECT final - 1, running FROM t MATCH_RECOGNIZE (
      ORDER BY ts MEASURES FINAL LAST(A.v) - FINAL COUNT(A.v) AS final, RUNNING SUM(A.v) AS running
      AFTER MATCH SKIP PAST LAST ROW PATTERN (A+ B) DEFINE A AS {} LAST(A.v) > 2, B AS B.v <= 2)"""
    assert changelog(query.format("RUNNING"), tables, seed=1) == [("+I", 5, 21)]
    for refused in (query.format("FINAL"), "SELECT FINAL ABS(v) FROM t"):
        with pytest.raises(TailraceError, match="FINAL cannot be used here"):
            changelog(refused, tables, seed=1)
