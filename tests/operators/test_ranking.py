import random
from datetime import datetime, timedelta

import pytest

from tailrace.common.errors import SqlError
from tailrace.common.row import Row, RowKind
from tests.support.simulation import Feed, Simulation, changelog, folded, in_order

COLUMNS = "k STRING, n INT, s STRING, ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND"
START = datetime(2025, 1, 1)

# Each order with a Python key over a row and its arrival.
ORDERS = {
    "n DESC": lambda row, arrival: (row[1] is None, -(row[1] or 0), arrival),
    "s NULLS LAST, n": lambda row, arrival: (row[2] is None, row[2] or "", row[1] is not None, row[1] or 0, arrival),
    "n DESC NULLS FIRST, pt DESC": lambda row, arrival: (row[1] is not None, -(row[1] or 0), -arrival),
    "pt": lambda row, arrival: arrival,
}


def random_rows(rng, count=90):
    return [
        (
            rng.choice(["a", "a key that is longer than one word", None]),
            rng.choice([None, *range(-9, 9)]),
            rng.choice(["", "x", "xylophone", "xylophones", None]),
            START + timedelta(seconds=index // 2 - rng.choice([0, 0, 1, 3, 8])),
        )
        for index in range(count)
    ]


def with_retractions(rng, rows):
    live, changes = [], []
    for row in rows:
        live.append(row)
        changes.append(Row(*row))
        while live and rng.random() < 0.42:
            changes.append(Row.of_kind(RowKind.DELETE, *live.pop(rng.randrange(len(live)))))
    return changes


def ranked(order, condition, columns="k, n, s, ts", source="t", partition="k"):
    window = f"ROW_NUMBER() OVER (PARTITION BY {partition} ORDER BY {order})"
    return f"SELECT {columns} FROM (SELECT *, {window} AS rn FROM {source}) WHERE {condition}"


def model(rows, key, first, last, style):
    """One row at a time, sorting its whole partition before and after."""
    partitions, changes = {}, []
    for arrival, change in enumerate(rows):
        row = tuple(change)
        members = partitions.setdefault(row[0], [])
        before = sorted(members, key=lambda each: key(*each))[first - 1 : last]
        if isinstance(change, Row) and change.get_row_kind() is RowKind.DELETE:
            members.remove(next(each for each in members if each[0] == row))
        else:
            members.append((row, arrival))
        after = sorted(members, key=lambda each: key(*each))[first - 1 : last]
        if style == "enter and leave":
            changes += [("-D", *each[0]) for each in before if each not in after]
            changes += [("+I", *each[0]) for each in after if each not in before]
            continue
        for position in range(max(len(before), len(after))):
            rank = (first + position,) * (style == "numbered")
            old, new = ([(*each[0], *rank) for each in side[position : position + 1]] for side in (before, after))
            if not old or not new:
                changes.append(("+I", *new[0]) if new else ("-D", *old[0]))
            elif before[position] != after[position]:
                changes += [("-U", *old[0]), ("+U", *new[0])]
    return changes


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("updating", [False, True])
@pytest.mark.parametrize(
    ("condition", "first", "last", "style"),
    [
        ("rn <= 4", 1, 4, "numbered"),
        ("5 > rn", 1, 4, "enter and leave"),
        ("rn BETWEEN 3 AND 5", 3, 5, "updates"),
        ("rn = 1", 1, 1, "updates"),
    ],
)
def test_top_n_gives_the_changelog_of_one_row_at_a_time(order, updating, condition, first, last, style):
    rng = random.Random(order + condition)
    rows = with_retractions(rng, random_rows(rng, 50)) if updating else random_rows(rng)
    query = ranked(order, condition, "k, n, s, ts" + ", rn" * (style == "numbered"))
    feed = Feed(COLUMNS, rows, "retract" if updating else "append")
    expected = model(rows, ORDERS[order], first, last, "enter and leave" if updating and last == 1 else style)
    assert changelog(query, {"t": feed}, seed=rng.random(), restoring=True) == expected


@pytest.mark.parametrize("updating", [False, True])
def test_a_batch_that_causes_many_changes_comes_out_whole(updating, monkeypatch):
    monkeypatch.setattr("tailrace.taskmanager.operators.ranking.changes.BATCH_ROWS", 100)
    rows = [(n,) for n in range(60)]
    query = "SELECT n, ROW_NUMBER() OVER (ORDER BY n DESC) AS rn FROM t QUALIFY rn <= 40"
    changes = changelog(query, {"t": Feed("n INT", rows, "retract" if updating else "append")}, seed=3)
    assert folded(changes) == in_order((n, 60 - n) for n in range(20, 60))


def test_an_emptied_partition_leaves_no_state_and_an_unknown_retraction_is_ignored():
    rows = [Row.of_kind(RowKind.DELETE, 1), Row(1), Row(1), *[Row.of_kind(RowKind.DELETE, 1)] * 2]
    simulation = Simulation(
        "SELECT 7 FROM (SELECT * FROM t LIMIT 5)", {"t": Feed("n INT", rows, "retract")}, 1, {}, True
    )
    assert [kind for kind, _ in simulation.run()] == ["+I", "+I", "-D", "-D"]
    assert simulation.live_keys() == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_first_row_by_event_time_is_emitted_once_and_late_ones_are_counted(seed):
    rows = random_rows(random.Random(seed))
    earliest, watermark, late = {}, datetime.min, 0
    for row in rows:
        known = earliest.get(row[1])
        if row[3] < watermark:
            late += not known or known[3] > watermark
        elif not known or row[3] < known[3]:
            earliest[row[1]] = row
        watermark = max(watermark, row[3] - timedelta(seconds=2))
    simulation = Simulation(ranked("ts", "rn = 1", partition="n"), {"t": Feed(COLUMNS, rows)}, seed, restoring=True)
    assert in_order(simulation.run()) == in_order(("+I", *row) for row in earliest.values())
    assert simulation.counters()["late rows dropped"] == late


@pytest.mark.parametrize("seed", range(3))
def test_window_top_n_emits_each_window_once_and_frees_it(seed):
    rows = random_rows(random.Random(seed))
    windows, watermark = {}, datetime.min
    for arrival, row in enumerate(rows):
        end = row[3] + timedelta(seconds=10 - row[3].second % 10)
        if end > watermark:
            windows.setdefault((end, row[0]), []).append((row, arrival))
        watermark = max(watermark, row[3] - timedelta(seconds=2))
    expected = [
        ("+I", *row, rank)
        for _, members in sorted(windows.items(), key=lambda item: item[0][0])
        for rank, (row, _) in enumerate(sorted(members, key=lambda each: ORDERS["n DESC"](*each)), 1)
        if 2 <= rank <= 3
    ]
    source = "TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND)"
    query = ranked("n DESC", "rn > 1 AND rn < 4", "k, n, s, ts, rn", source, "window_start, k, window_end")
    simulation = Simulation(query, {"t": Feed(COLUMNS, rows)}, seed, restoring=True)
    assert simulation.run() == expected
    assert simulation.live_keys() == 0


def test_duplicates_do_not_prolong_the_life_of_a_key():
    feed = Feed(COLUMNS, [("a", n, "", START) for n in range(4)])
    simulation = Simulation(ranked("pt", "rn = 1", "n"), {"t": feed}, config={"table.exec.state.ttl": "1 s"})
    for simulation.now_ms in (0, 600, 1200, 1800):
        simulation.step()
    assert simulation.run() == [("+I", 0), ("+I", 2)]


def test_two_filters_on_one_view_are_planned_apart():
    view = "WITH v AS (SELECT n, ROW_NUMBER() OVER (ORDER BY n DESC) AS rn FROM t)"
    query = f"{view} SELECT * FROM v WHERE rn = 1 UNION ALL SELECT * FROM v WHERE rn = 3 AND n > 0"
    assert folded(changelog(query, {"t": Feed("n INT", [(1,), (2,), (3,), (4,)])})) == [(2, 3), (4, 1)]


def test_a_column_can_end_the_range():
    query = "SELECT k, n FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY n DESC) <= k"
    rows = [(k, n) for n in range(3) for k in (1, 2)]
    assert folded(changelog(query, {"t": Feed("k INT, n INT", rows)})) == [(1, 2), (2, 1), (2, 2)]


def test_a_rank_that_nothing_reads_is_not_computed():
    assert changelog(ranked("n DESC", "TRUE", "n"), {"t": Feed(COLUMNS, [("a", 1, "", START)])}) == [("+I", 1)]


@pytest.mark.parametrize("query", ["SELECT * FROM t LIMIT 0", ranked("n", "rn < 1"), ranked("n", "rn = 1.5")])
def test_an_empty_range_gives_no_rows(query):
    assert changelog(query, {"t": Feed(COLUMNS, random_rows(random.Random(0), 5))}) == []


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (ranked("n DESC", "rn > 2"), "constant end"),
        (ranked("n DESC", "rn < 3").replace("ROW_NUMBER", "RANK"), "Top-N by RANK"),
        ("SELECT * FROM t ORDER BY n", "cannot be sorted by n"),
        ("SELECT * FROM t ORDER BY ts DESC", "ascending"),
        ("SELECT * FROM t OFFSET 2 ROWS", "OFFSET needs LIMIT"),
        ("SELECT * FROM t LIMIT 1.5", "whole number"),
        ("SELECT DISTINCT k FROM t ORDER BY n LIMIT 1", "only what is selected"),
    ],
)
def test_refusals(query, words):
    with pytest.raises(SqlError, match=words):
        changelog(query, {"t": Feed(COLUMNS)})


@pytest.mark.parametrize("columns", ["n, c, m", "n, c, m, rn"])
@pytest.mark.parametrize("condition", ["rn <= 4", "rn BETWEEN 2 AND 3", "rn = 1"])
def test_rising_counts_need_only_the_top_rows(columns, condition):
    tables = {"t": Feed(COLUMNS, random_rows(random.Random(1)))}
    source = "(SELECT k, n, COUNT(s) AS c, MIN(ts) AS m FROM t GROUP BY k, n)"
    rising = changelog(ranked("c DESC, n", condition, columns, source), tables, seed=1, restoring=True)
    assert folded(rising) == folded(changelog(ranked("-c, n", condition, columns, source), tables, seed=1))
    assert any(kind == "+U" for kind, *_ in rising)
