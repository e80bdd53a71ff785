"""Sources, and watermarks that depend on the clock."""

import pytest

from tailrace.common import Duration, WatermarkStrategy
from tailrace.common.errors import DataError
from tailrace.common.streaming.records import BATCH_RECORDS
from tailrace.datastream import ReplayableSource
from tailrace.datastream.window import TumblingEventTimeWindows
from tests.support.stream_simulation import StreamSimulation, new_env, results, source


class Silent(ReplayableSource):
    bounded = False

    def read(self, split, position):
        while True:
            yield None


def with_watermark(value, ctx):
    yield value, ctx.timer_service().current_watermark()


def test_a_watermark_follows_each_batch():
    strategy = WatermarkStrategy.for_bounded_out_of_orderness(Duration.of_millis(2)).with_timestamp_assigner(int)
    stream = source(new_env(), [10, 30, 20, 40]).assign_timestamps_and_watermarks(strategy)
    assert results(stream.process(with_watermark)) == [(10, -(2**63)), (30, 7), (20, 27), (40, 27)]


def test_no_record_of_a_collection_is_late_however_long_it_is():
    times = range(2 * BATCH_RECORDS, 0, -1)
    stream = new_env().from_collection(times).assign_ascending_timestamps(lambda time: time)
    assert results(stream.window_all(TumblingEventTimeWindows.of(1000)).sum()) == [
        sum(range(start, min(start + 1000, times[0] + 1))) for start in range(0, times[0], 1000)
    ]


@pytest.mark.parametrize(("idleness", "fired"), [(100, [1, 15]), (10_000, [])])
def test_an_idle_stream_stops_holding_time_back(idleness, fired):
    env = new_env()
    strategy = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(int).with_idleness(idleness)
    busy, silent = (
        it.assign_timestamps_and_watermarks(strategy)
        for it in (source(env, [1, 15, *[25] * 30]), env.add_source(Silent()))
    )
    simulation = StreamSimulation(busy.union(silent).window_all(TumblingEventTimeWindows.of(10)).sum())
    assert [total for _ in range(25) for total in simulation.step()] == fired


def test_a_timestamp_must_be_a_time():
    with pytest.raises(DataError, match=r"on the record 'b':\nThe timestamp is None"):
        results(new_env().from_collection("ab").assign_ascending_timestamps({"a": 1}.get))


def test_a_replayable_source_goes_on_from_a_position():
    count = BATCH_RECORDS + 5
    simulation = StreamSimulation(new_env().from_sequence(1, count))
    first = simulation.step()
    (task,) = simulation.dataflow.sources.values()
    position = task._splits[0].reader.position()
    reader, rest = task.source.open(task.source.splits(1)[0], position, (), task.context.subtask), []
    while not reader.finished:
        rest += reader.read(small=False).values
    assert first and rest
    assert first + rest == list(range(1, count + 1))
