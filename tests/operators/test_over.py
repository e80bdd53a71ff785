import random
from datetime import datetime, timedelta

import pytest

from tailrace.common.errors import SqlError
from tailrace.common.row import Row, RowKind
from tests.support.simulation import Feed, Simulation, changelog, folded, in_order

COLUMNS = "id INT, k STRING, n INT, ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND"
START = datetime(2025, 1, 1)
BATCH_MODE = {"execution.runtime-mode": "batch"}
AGGREGATES = "SUM(n) OVER w, MAX(n) OVER w, COUNT(DISTINCT n) OVER w"


def random_rows(seed, count=150, delays=(0, 0, 0, 1, 3, 6, 15)):
    rng = random.Random(seed)
    return [
        (index, rng.choice("aaaaabbc"), rng.choice([None, *range(6)]), index // 2 - rng.choice(delays))
        for index in range(count)
    ]


def table(rows):
    return {"t": Feed(COLUMNS, [(*row[:3], START + timedelta(seconds=row[3])) for row in rows])}


def aggregates(frame):
    numbers = [row[2] for row in frame if row[2] is not None]
    return sum(numbers) if numbers else None, max(numbers, default=None), len(set(numbers))


def timer_model(rows, frame_of, strict=False, reach=None):
    """One row and one timer at a time, with the watermark moving after each row. Times are in seconds."""
    seen, last, deadlines, timers, results, watermark = {}, {}, {}, {}, [], float("-inf")

    def fire():
        for time, key in sorted(each for each in timers if each[0] <= watermark):
            tied, last[key] = timers.pop((time, key)), time
            if deadlines.get(key) == time:
                del deadlines[key], last[key], seen[key]
            for row in tied:
                seen.setdefault(key, []).append(row)
                results.append((row[0], *aggregates(frame_of(seen[key], tied))))

    for row in rows:
        _, key, _, time = row
        if time > (watermark if strict else last.get(key, float("-inf"))):
            timers.setdefault((time, key), []).append(row)
            if reach and deadlines.get(key, float("-inf")) <= time + reach:
                deadlines[key] = time + 1.5 * reach + 0.001
                timers.setdefault((deadlines[key], key), [])
        if time - 2 > watermark:
            watermark = time - 2
            fire()
    watermark = float("inf")
    fire()
    return results


def within(seconds):
    return lambda seen, tied: {row for row in [*seen, *tied] if row[3] >= tied[0][3] - seconds}


FRAMES = {
    "": {"frame_of": within(1000), "strict": True},
    "ROWS UNBOUNDED PRECEDING": {"frame_of": lambda seen, _: seen, "strict": True},
    "ROWS 3 PRECEDING": {"frame_of": lambda seen, _: seen[-4:]},
    "ROWS CURRENT ROW": {"frame_of": lambda seen, _: seen[-1:]},
    "RANGE INTERVAL '2' SECOND PRECEDING": {"frame_of": within(2), "reach": 2},
    "RANGE INTERVAL '6' SECOND PRECEDING": {"frame_of": within(6), "reach": 6},
}


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("seed", range(2))
def test_event_time_frames_follow_flinks_timers(frame, seed):
    rows = random_rows(seed)
    query = f"SELECT id, {AGGREGATES} FROM t WINDOW w AS (PARTITION BY k ORDER BY ts {frame})"
    simulation, expected = Simulation(query, table(rows), seed, restoring=True), timer_model(rows, **FRAMES[frame])
    assert folded(simulation.run()) == in_order(expected)
    assert simulation.counters()["late rows dropped"] == len(rows) - len(expected)
    assert simulation.live_keys() == (0 if "RANGE" in frame else 3)


@pytest.mark.parametrize("seed", range(2))
def test_sorting_drops_only_rows_behind_its_output(seed):
    rows = random_rows(seed)
    kept = {each[0] for each in timer_model([(row[0], "", *row[2:]) for row in rows], lambda *_: [])}
    ordered = sorted(rows, key=lambda row: (row[3], row[2] is None, -(row[2] or 0)))
    changes = changelog("SELECT id FROM t ORDER BY ts, n DESC", table(rows), seed=seed, restoring=True)
    assert changes == [("+I", row[0]) for row in ordered if row[0] in kept]


@pytest.mark.parametrize(("order", "config"), [("ts", {}), ("pt", {}), ("n", {}), ("n", BATCH_MODE)])
def test_places_and_ties(order, config, monkeypatch):
    monkeypatch.setattr("tailrace.taskmanager.operators.ordered.ties.BATCH_ROWS", 3)  # No cut may part ties.
    rows = random_rows(1, 60, delays=(0, 1))
    key = {"ts": lambda row: row[3], "pt": lambda row: row[0], "n": lambda row: -1 if row[2] is None else row[2]}[order]
    expected = []
    for name in "abc":
        members = sorted((row for row in rows if row[1] == name), key=key)
        for at, row in enumerate(members):
            earlier = [key(each) for each in members if key(each) < key(row)]
            frame = [each for each in members if key(each) <= key(row)]
            lags = members[at - 1][2] if at else None, members[at - 3][0] if at >= 3 else -row[0]
            expected.append((row[0], at + 1, len(earlier) + 1, len(set(earlier)) + 1, *lags, *aggregates(frame)))
    places = "ROW_NUMBER() OVER w, RANK() OVER w, DENSE_RANK() OVER w, LAG(n) OVER w, LAG(id, 3, -id) OVER w"
    query = f"SELECT id, {places}, {AGGREGATES} FROM t WINDOW w AS (PARTITION BY k ORDER BY {order})"
    assert folded(changelog(query, table(rows), seed=2, config=config, restoring=True)) == in_order(expected)


def test_a_plain_order_follows_retractions_whatever_the_batches():
    rows = [row[:3] for row in random_rows(3, 40)]
    changes = [*(Row(*row) for row in rows), *(Row.of_kind(RowKind.DELETE, *row) for row in rows[::2])]
    query, tables = (
        "SELECT id, COUNT(*) OVER (ORDER BY n) FROM t",
        {"t": Feed("id INT, k STRING, n INT", changes, "retract")},
    )
    batched = changelog(query, tables, seed=1, restoring=True)
    assert batched == changelog(query, tables)
    values = {row[0]: -1 if row[2] is None else row[2] for row in rows[1::2]}
    assert folded(batched) == in_order((id, sum(each <= n for each in values.values())) for id, n in values.items())


def test_a_long_partition_in_a_plain_order_is_taken_in_steps():
    tables = {"t": Feed("n INT", [(n,) for n in range(500)])}
    changes = changelog("SELECT COUNT(*) OVER (ORDER BY n) FROM t", tables, seed=1)
    assert changes == [("+I", n + 1) for n in range(500)]


def test_a_range_of_processing_time_follows_the_clock():
    query = "SELECT COUNT(*) OVER (ORDER BY pt RANGE INTERVAL '1' SECOND PRECEDING) FROM t"
    simulation = Simulation(query, table(random_rows(0, 5)), restoring=True)
    for simulation.now_ms in (0, 500, 1000, 1001, 5000):
        simulation.step()
    assert [count for _, count in simulation.run()] == [1, 2, 3, 3, 1]


def test_selected_windows_see_the_rows_that_qualify_removes():
    query = "SELECT id, COUNT(*) OVER (ORDER BY pt) FROM t QUALIFY LAG(id) OVER (ORDER BY pt) = 2"
    assert changelog(query, table(random_rows(0, 5))) == [("+I", 3, 4)]


def test_batch_mode_sorts_the_final_rows_by_anything():
    rows = random_rows(0)
    query = "SELECT k FROM t GROUP BY k ORDER BY COUNT(*) LIMIT 2"
    assert changelog(query, table(rows), seed=1, config=BATCH_MODE, restoring=True) == [("+I", "c"), ("+I", "b")]


@pytest.mark.parametrize(
    ("selected", "words"),
    [
        ("LEAD(n) OVER (ORDER BY ts)", "LEAD is not supported"),
        ("NTILE(2) OVER (ORDER BY ts)", "NTILE is not supported"),
        ("ROW_NUMBER()", "needs OVER"),
        ("RANK() OVER (PARTITION BY k)", "needs ORDER BY"),
        ("COALESCE(n, 1) OVER (ORDER BY ts)", "cannot be used with OVER"),
        ("SUM(n) OVER (ORDER BY ts DESC)", "ascending"),
        ("SUM(n) OVER (ORDER BY n ROWS 2 PRECEDING)", "time attribute"),
        ("SUM(n) OVER (ORDER BY ts ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)", "FOLLOWING"),
        ("SUM(LAG(n) OVER (ORDER BY ts)) OVER (ORDER BY ts)", "the argument of SUM"),
        ("LAG(n, 1, 1.5) OVER (ORDER BY ts)", "This default is DECIMAL"),
        ("LAG(n, id) OVER (ORDER BY ts)", "constant number of rows"),
    ],
)
def test_refusals(selected, words):
    with pytest.raises(SqlError, match=words):
        changelog(f"SELECT {selected} FROM t", table([]))
