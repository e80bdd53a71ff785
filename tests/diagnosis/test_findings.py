"""Each trouble is caused on a real cluster with a simulated clock, and a healthy job stays quiet."""

import re

import pytest

from tailrace.common import Duration, WatermarkStrategy
from tailrace.common.errors import DataError
from tailrace.common.time import Time
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.datastream.window import TumblingEventTimeWindows
from tailrace.taskmanager.operators.group_aggregate import AggregateGroups
from tests.support.watching import NOON, TOPICS, watch

TIME = "ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND"
EVENTS = f"CREATE TABLE events (k STRING, ms BIGINT, {TIME}) WITH ('connector' = 'topic');\n"
TUMBLE = "TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '5' SECOND)"
WINDOWS = f"SELECT k, COUNT(*) FROM {TUMBLE} GROUP BY k, window_start, window_end"
GROUPS = "SELECT k, COUNT(*) FROM events GROUP BY k"


def steady(second, keys=range(20)):
    return [(f"k{key}", NOON + 1000 * second) for key in keys]


def empty(second):
    return []


@pytest.fixture
def run(monkeypatch):
    def run(query, partitions, seconds=13, **options):
        TOPICS["events"] = partitions
        return watch(monkeypatch, query if query.startswith("CREATE") else EVENTS + query, seconds, **options)

    return run


@pytest.fixture
def run_file(monkeypatch, tmp_path):
    def run(times, time=TIME):
        (tmp_path / "in.csv").write_text("".join(f"a,{each}\n" for each in times))
        options = f"'connector' = 'filesystem', 'path' = '{tmp_path}/in.csv', 'format' = 'csv'"
        return watch(monkeypatch, f"CREATE TABLE events (k STRING, ms BIGINT, {time}) WITH ({options});\n{WINDOWS}")

    return run


@pytest.mark.parametrize("query", [WINDOWS, GROUPS])
def test_a_healthy_job_stays_quiet(run, query):
    """Its rows are a little out of order, and its many keys all come again."""
    partition = lambda second: steady(second, range(second % 3, 600, 3)) + steady(second - 1)  # noqa: E731
    watched = run(query, [partition, partition], 65)
    assert (watched.told, watched.kinds) == ([], [])
    assert watched.vertex("results").figures.rows_in


def test_a_healthy_short_job_stays_quiet(run_file):
    watched = run_file([NOON, NOON + 6000, NOON + 4500, NOON + 20_000])
    assert (watched.told, watched.kinds) == ([], [])


@pytest.mark.parametrize("parallelism", ["1", "3"])
def test_an_empty_partition_is_named_once(run, parallelism):
    watched = run(WINDOWS, [steady, empty, steady], 20, config={"parallelism.default": parallelism})
    assert watched.kinds == ["watermark-held"]
    (told,) = watched.told
    assert "In the table `events`, partition 1 holds the watermark back: it has given no rows at all." in told
    assert "is due when the watermark reaches 2026-01-01 12:00:04.999, and there is none yet" in told
    assert "SET 'table.exec.source.idle-timeout'" in told
    assert watched.vertex("read events").held_back_by == "partition 1"


def test_the_remedy_for_an_empty_partition_works(run):
    watched = run(WINDOWS, [steady, empty], 15, config={"table.exec.source.idle-timeout": "10 s"})
    assert watched.kinds == [] and watched.rows()


def test_a_partition_that_falls_silent_is_named_in_the_sessions_zone(run):
    watched = run(
        WINDOWS,
        [lambda second: steady(second) * (second < 3), steady],
        15,
        config={"table.local-time-zone": "Asia/Tokyo"},
    )
    assert re.search(r"partition 0 holds .* no rows for 1\d s.* it is at 2026-01-01 21:00:00\.", watched.told[0])


def test_a_finding_goes_when_its_trouble_does(run):
    watched = run(WINDOWS, [steady, lambda second: steady(second) * (second > 12)], 16)
    assert len(watched.told) == 1 and watched.kinds == []


def test_input_that_stops_is_not_blamed_on_one_partition(run):
    stopping = lambda second: steady(second) * (second < 2)  # noqa: E731
    (told,) = run(WINDOWS, [stopping, stopping], 15).told
    assert re.match(r"No row has come from the table `events` for 1\d s, so the watermark stands still", told)


def test_event_times_that_stand_still(run):
    (told,) = run(WINDOWS, [lambda second: steady(0)], 33).told
    assert "none has moved the watermark" in told


def test_no_input_at_all(run):
    (told,) = run(GROUPS, [empty]).told
    assert re.match(r"No row has come from the table `events` in 10 s. It is waiting for partition 0\.", told)


def test_the_empty_side_of_a_join(run):
    TOPICS["others"] = [empty]
    (told,) = run(
        f"{EVENTS}{EVENTS.replace('events', 'others')} SELECT k FROM events JOIN others USING (k)", [steady]
    ).told
    assert told.startswith("No row has come from the table `others`")


def test_a_long_window_says_when_it_will_fire(run):
    (told,) = run(WINDOWS.replace("'5' SECOND", "'1' HOUR"), [steady]).told
    assert re.search(r"reaches 2026-01-01 12:59:59.999, .* in about [56]\d min", told)


def test_late_rows_are_told_at_the_end_with_a_delay_that_keeps_them(run_file):
    times = [NOON, NOON + 30_000, NOON + 4_999, NOON + 20_000]
    (told,) = run_file(times).told
    assert told.startswith("2 rows came too late for the operator `window aggregate` at job.sql:2:")
    assert "up to 23 s behind the watermark" in told and "'scan.late-rows.table'" in told
    (remedy,) = re.findall(r"WATERMARK FOR .* '26' SECOND", told)
    cured = run_file(times, f"ts AS TO_TIMESTAMP_LTZ(ms, 3), {remedy}")
    assert cured.told == [] and sum(count for _, count in cured.rows()) == len(times)


def test_one_stray_row_does_not_set_the_delay_for_all(run_file):
    (told,) = run_file([NOON + 20_000, *[NOON + 10_000] * 19, NOON - 200 * 86_400_000]).told
    assert "'201' DAY(3) would have kept them all" in told and "'11' SECOND would have kept nine in ten" in told


def test_late_rows_of_an_endless_job_are_told_once_and_summed_up_at_its_end(run):
    watched = run(WINDOWS, [lambda second: steady(second) + steady(second - 60, [0])], 12)
    assert watched.kinds == ["late-rows"]
    first, last = (int(text.split()[0]) for text in watched.told)
    assert first < last


def test_seconds_that_are_read_as_milliseconds(run_file):
    (told,) = run_file([NOON // 1000]).told
    assert "look like seconds that were read as milliseconds: one is 1970-01-21 10:54:28.800, where 2026-01-01" in told


@pytest.mark.parametrize("time", ["TO_TIMESTAMP_LTZ(ms, 0)", "TO_TIMESTAMP(FROM_UNIXTIME(ms))"])
def test_milliseconds_that_are_read_as_seconds(run_file, time):
    with pytest.raises(DataError, match=f"look like milliseconds that were read as seconds: {NOON} seconds is past"):
        run_file([NOON], TIME.replace("TO_TIMESTAMP_LTZ(ms, 3)", time))
    with pytest.raises(DataError, match="has NULL in `ts`"):
        run_file([NOON // 1000, ""], TIME.replace("TO_TIMESTAMP_LTZ(ms, 3)", time))


@pytest.mark.parametrize(("time", "remedy"), [(NOON // 1000, "Multiply"), (NOON * 1000, "Divide"), (NOON, ""), (5, "")])
def test_the_unit_of_a_streams_timestamps(monkeypatch, time, remedy):
    def program():
        strategy = WatermarkStrategy.for_bounded_out_of_orderness(Duration.of_seconds(1))
        stream = StreamExecutionEnvironment.get_execution_environment().from_collection([time])
        timed = stream.assign_timestamps_and_watermarks(strategy.with_timestamp_assigner(lambda value, _: value))
        timed.key_by(lambda _: 0).window(TumblingEventTimeWindows.of(Time.seconds(5))).reduce(max).execute_and_collect()

    told = watch(monkeypatch, program).told
    assert len(told) == bool(remedy)
    assert all(f"2026-01-01 12:00:00 may be meant.\n  {remedy} the timestamps by 1000" in text for text in told)


def test_a_hot_key_is_shown(run):
    watched = run(GROUPS, [lambda second: steady(second, range(300)) + steady(second, ["\x1b[2J"]) * 1200])
    (told,) = watched.told
    assert re.match(
        r"The key k = 'k\\x1b\[2J' is hot: it has about [78]\d% of the rows of the operator `group agg", told
    )


def test_a_streams_hot_key_is_shown_at_the_end_of_a_short_job(monkeypatch):
    def program():
        numbers = (
            StreamExecutionEnvironment.get_execution_environment().set_parallelism(2).from_collection(range(10_000))
        )
        numbers.key_by(lambda n: ("shop", 0 if n % 10 else n)).reduce(max).filter(lambda _: False).execute_and_collect()

    (told,) = watch(monkeypatch, program).told
    assert told.startswith("The key ('shop', 0) is hot")


def test_few_keys_of_equal_weight_are_not_hot(run):
    assert run(GROUPS, [lambda second: steady(second, [1, 2]) * 750], config={"parallelism.default": "4"}).told == []


@pytest.mark.parametrize(("slow_batches", "told"), [(range(1, 1000), 1), ([1], 0)], ids=["always", "only at first"])
def test_the_bottleneck_is_named_unless_only_a_first_batch_was_slow(run, monkeypatch, slow_batches, told):
    on_batch, jobs, batches = AggregateGroups.on_batch, [], []

    def slowly(self, batch, side):
        if jobs:
            batches.append(batch)
            jobs[0].now_ms += (2000 if told else 20_000) * (len(batches) in slow_batches)
        return on_batch(self, batch, side)

    monkeypatch.setattr(AggregateGroups, "on_batch", slowly)
    watched = run(GROUPS, [steady], 35, config={"parallelism.default": "1"}, each_round=jobs.append)
    assert len(watched.told) == told
    assert all(
        text.startswith("The bottleneck is the operator `group aggregate` at job.sql:2:") for text in watched.told
    )


@pytest.mark.parametrize(("ttl", "kinds"), [("0", ["state-growth"]), ("1 h", [])])
def test_state_that_grows_without_bound(run, ttl, kinds):
    new_keys = lambda second: steady(second, range(200 * second, 200 * second + 200))  # noqa: E731
    watched = run(GROUPS, [new_keys], 63, config={"table.exec.state.ttl": ttl, "parallelism.default": "1"})
    assert watched.kinds == kinds
    assert all(re.search(r"has 1\d,\d00 entries in .* 7\d0,000 an hour", text) for text in watched.told)


def test_state_that_levels_off_is_not_said_to_grow(run):
    fewer_new_keys = lambda second: steady(second, range(400 * min(second, 35), 400 * min(second, 35) + 400))  # noqa: E731
    assert run(GROUPS, [fewer_new_keys], 63, config={"parallelism.default": "1"}).told == []


def test_rows_that_pile_up_under_the_same_keys_count_as_growth(run):
    join = "SELECT a.k FROM events a JOIN events b ON a.k = b.k || '!'"
    assert run(join, [lambda second: steady(second, range(200))], 63, config={"parallelism.default": "1"}).kinds == [
        "state-growth"
    ]
