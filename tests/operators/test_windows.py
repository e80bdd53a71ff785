import datetime
import random
from collections import defaultdict

import pytest

from tailrace.common.errors import DataError
from tailrace.common.row import Row, RowKind
from tests.support.simulation import Feed, Simulation, changelog, in_order

COLUMNS = "k INT, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '0.004' SECOND"
DELAY = 4
RESULTS = "k, window_start, window_end, COUNT(*), SUM(n), MAX(n), COUNT(DISTINCT n)"


def moment(millis):
    return datetime.datetime(1970, 1, 1) + datetime.timedelta(milliseconds=millis)


def millis(count):
    return f"INTERVAL '{count / 1000:.3f}' SECOND"


def events(seed, count=250):
    """(key, value, time): a few milliseconds apart, from before 1970, some of them late."""
    rng, now = random.Random(seed), -100
    for _ in range(count):
        now += rng.choice([0, 0, 1, 1, 2, 3, 25])
        yield rng.choice([1, 2, None]), rng.randrange(6), now - rng.choice([0, 0, 0, 2, 5, 9, 20])


def table(rows):
    return {"t": Feed(COLUMNS, [(key, value, moment(time)) for key, value, time in rows])}


def with_watermarks(rows):
    watermark = -(10**9)
    for row in rows:
        yield *row, watermark
        watermark = max(watermark, row[2] - DELAY)


def result(key, start, end, values):
    return "+I", key, moment(start), moment(end), len(values), sum(values), max(values), len(set(values))


def fixed_windows(kind, step, size, offset, time):
    if kind == "CUMULATE":
        start = time - (time - offset) % size
        return [(start, end) for end in range(start + step, start + size + 1, step) if end > time]
    last = time - (time - offset) % step
    return [(start, start + size) for start in range(last, time - size, -step)]


@pytest.mark.parametrize("bounds_used", ["", "WHERE window_start < window_end"], ids=["sliced", "assigned"])
@pytest.mark.parametrize(
    ("kind", "step", "size", "offset"),
    [("TUMBLE", 7, 7, 3), ("HOP", 4, 12, 0), ("HOP", 5, 12, -2), ("HOP", 10, 4, 0), ("CUMULATE", 5, 40, 1)],
)
def test_fixed_windows_agree_with_a_model_at_any_batch_size(kind, step, size, offset, bounds_used):
    rows, held, late = list(events(step)), defaultdict(list), 0
    for key, value, time, watermark in with_watermarks(rows):
        windows = fixed_windows(kind, step, size, offset, time)
        still_open = [(start, end) for start, end in windows if end - 1 > watermark]
        late += len(windows) - len(still_open) if bounds_used else bool(windows and not still_open)
        for window in still_open:
            held[key, *window].append(value)
    expected = [result(*window, held[window]) for window in sorted(held, key=lambda window: window[2])]

    lengths = ", ".join(map(millis, [size, offset] if kind == "TUMBLE" else [step, size, offset]))
    windows = f"{kind}(TABLE t, DESCRIPTOR(ts), {lengths})"
    query = f"SELECT {RESULTS} FROM {windows} {bounds_used} GROUP BY k, window_start, window_end"
    for seed in (1, 2):
        simulation = Simulation(query, table(rows), seed=seed, restoring=True)
        assert simulation.run() == expected
        assert simulation.counters()["late rows dropped"] == late
        assert simulation.live_keys() == 0


def model_sessions(rows, gap):
    sessions = []
    for key, value, time, watermark in with_watermarks(rows):
        met = [s for s in sessions if s[0] == key and s[2] - 1 > watermark and s[1] <= time + gap and time <= s[2]]
        end = max([time + gap, *(s[2] for s in met)])
        if end - 1 > watermark:
            merged = (key, min([time, *(s[1] for s in met)]), end, [value, *(v for s in met for v in s[3])])
            sessions = [s for s in sessions if not any(s is other for other in met)] + [merged]
    return sessions


@pytest.mark.parametrize("seed", range(3))
def test_sessions_agree_with_a_model_at_any_batch_size(seed):
    rows, gap = list(events(seed)), 3
    sessions, windows = model_sessions(rows, gap), f"SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), {millis(gap)})"

    query = f"SELECT {RESULTS} FROM {windows} GROUP BY k, window_start, window_end"
    simulation = Simulation(query, table(rows), seed=seed, restoring=True)
    assert in_order(simulation.run()) == in_order(result(*session) for session in sessions)
    assert simulation.changes == changelog(query, table(rows), seed=seed + 10)
    assert simulation.counters()["late rows dropped"] == len(rows) - sum(len(session[3]) for session in sessions) > 0
    assert simulation.live_keys() == 0

    assigned = changelog(
        f"SELECT k, n, window_start, window_end FROM {windows}", table(rows), seed=seed, restoring=True
    )
    expected = [("+I", key, n, moment(start), moment(end)) for key, start, end, values in sessions for n in values]
    assert in_order(assigned) == in_order(expected)


def test_a_filter_comes_after_the_sessions_are_formed():
    windows = f"SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), {millis(3)})"
    query = f"SELECT window_start, window_end, COUNT(*) FROM {windows} WHERE n > 0 GROUP BY k, window_start, window_end"
    assert changelog(query, table([(1, 1, 0), (1, 0, 3), (1, 1, 6)])) == [("+I", moment(0), moment(9), 2)]


def test_a_window_appears_when_the_watermark_reaches_its_last_millisecond():
    query = f"SELECT COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), {millis(10)}) GROUP BY window_start, window_end"
    simulation = Simulation(query, table([(1, 1, 0), (1, 1, 8 + DELAY), (1, 1, 9 + DELAY), (1, 1, 15)]))
    assert [simulation.step() for _ in range(4)] == [[], [], [("+I", 1)], [("+I", 3)]]


def test_a_window_whose_rows_were_all_taken_back_gives_nothing():
    rows = [Row(1, 5, moment(1)), Row(1, 7, moment(2)), Row.of_kind(RowKind.DELETE, 1, 5, moment(1))]
    rows += [Row(2, 1, moment(3)), Row.of_kind(RowKind.DELETE, 2, 1, moment(3))]
    windows = f"HOP(TABLE t, DESCRIPTOR(ts), {millis(5)}, {millis(10)})"
    query = f"SELECT k, MIN(n) FROM {windows} GROUP BY k, window_start, window_end"
    assert changelog(query, {"t": Feed(COLUMNS, rows, "retract")}, seed=1) == [("+I", 1, 7)] * 2


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        ("TUMBLE(pt, INTERVAL '1' SECOND)", [[], [], [2], [1], [1]]),
        ("HOP(pt, INTERVAL '1' SECOND, INTERVAL '2' SECOND)", [[], [], [2], [3, 1], [1, 1]]),
        ("SESSION(pt, INTERVAL '1' SECOND)", [[], [], [], [3], [1]]),
    ],
)
def test_processing_time_windows_follow_the_clock_and_close_at_the_end(window, expected):
    """The last row comes with the end of the input, so it is looked at apart."""
    feed = Feed("k INT, pt AS PROCTIME()", [(1,), (1,), (1,), (0,), (1,)])
    simulation, seen = Simulation(f"SELECT COUNT(*) FROM t WHERE k = 1 GROUP BY {window}", {"t": feed}), []
    for simulation.now_ms in (100, 999, 1000, 5000, 5001):
        seen.append([count for _, count in simulation.step()])
    assert seen == expected


def test_a_null_event_time_is_named():
    with pytest.raises(DataError, match="table `t` has NULL in `ts`"):
        changelog("SELECT k FROM t", {"t": Feed(COLUMNS, [(1, 1, None)])})
