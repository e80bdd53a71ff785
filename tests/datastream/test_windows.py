import random
from collections import Counter

import pytest

from tailrace.common import Time
from tailrace.common.errors import DataError, SqlError
from tailrace.datastream import AggregateFunction, OutputTag, ProcessWindowFunction
from tailrace.datastream import window as w
from tailrace.datastream.state import ValueStateDescriptor
from tests.support.stream_simulation import StreamSimulation, new_env, results, source, timed_source

LATE = OutputTag("late")
DELAY = 3


def events(seed, count=200):
    rng = random.Random(seed)
    return [(rng.choice("abc"), number, number + rng.randint(-14, 3)) for number in range(count)]


def describe(key, window, inputs):
    yield key, window.start, window.end, tuple(sorted(event[1] for event in inputs))


class Gather(AggregateFunction):
    create_accumulator = list

    def add(self, value, accumulator):
        accumulator.append(value)
        return accumulator

    def get_result(self, accumulator):
        return accumulator

    def merge(self, acc_a, acc_b):
        return acc_a + acc_b


class PlainSessions(w.EventTimeSessionWindows):
    """Takes the way of a user's own merging assigner."""

    def merge_windows(self, windows, callback):
        w.TimeWindow.merge_windows(windows, callback)


def model(rows, windows_of, lateness, merging):
    panes, watermark, emitted = {}, -(2**63), []

    def advance(new):
        for pane in list(panes):
            if watermark < pane[2] - 1 <= new:
                emitted.append((*pane, tuple(sorted(panes[pane]))))
            if pane[2] - 1 + lateness <= new:
                del panes[pane]
        return max(watermark, new)

    for key, number, time in rows:
        taken = False
        for start, end in windows_of(time):
            met = [pane for pane in panes if merging and pane[0] == key and pane[1] <= end and start <= pane[2]]
            pane = (key, min([start, *(each[1] for each in met)]), max([end, *(each[2] for each in met)]))
            if pane[2] - 1 + lateness > watermark:
                taken = True
                panes[pane] = [number, *(n for each in met for n in panes.pop(each)), *panes.get(pane, ())]
                if pane[2] - 1 <= watermark:
                    emitted.append((*pane, tuple(sorted(panes[pane]))))
        if not taken and time + lateness <= watermark:
            emitted.append((key, number, time))
        watermark = advance(time - DELAY)
    advance(2**63)
    return emitted


def fixed(size, slide, offset=0):
    return lambda time: [(s, s + size) for s in range(time - size + 1, time + 1) if (s - offset) % slide == 0]


KINDS = {
    "tumbling": (w.TumblingEventTimeWindows.of(Time.milliseconds(10), Time.milliseconds(3)), fixed(10, 10, 3)),
    "sliding": (w.SlidingEventTimeWindows.of(12, 4), fixed(12, 4)),
    "uneven": (w.SlidingEventTimeWindows.of(10, 4), fixed(10, 4)),
    "with gaps": (w.SlidingEventTimeWindows.of(3, 7), fixed(3, 7)),
    "sessions": (w.EventTimeSessionWindows.with_gap(4), lambda time: [(time, time + 4)]),
    "own sessions": (PlainSessions.with_dynamic_gap(lambda event: 4), lambda time: [(time, time + 4)]),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("lateness", [0, 5])
@pytest.mark.parametrize("kind", KINDS)
def test_event_time_windows_match_a_model(kind, lateness, seed):
    assigner, windows_of = KINDS[kind]
    keyed = timed_source(new_env(), events(seed), seed, DELAY).key_by(lambda event: event[0])
    windowed = keyed.window(assigner).allowed_lateness(lateness).side_output_late_data(LATE)
    if seed:
        fired = windowed.aggregate(Gather(), lambda key, window, inputs: describe(key, window, *inputs))
    else:
        fired = windowed.apply(describe)
    simulation = StreamSimulation(fired.union(fired.get_side_output(LATE)), seed)
    assert Counter(simulation.run()) == Counter(model(events(seed), windows_of, lateness, "sessions" in kind))
    assert simulation.live_keys() == 0


def test_late_records_are_counted():
    stream = timed_source(new_env(), [("a", 1), ("a", 25), ("a", 2)]).key_by(lambda event: event[0])
    simulation = StreamSimulation(stream.window(w.TumblingEventTimeWindows.of(10)).sum(1))
    assert simulation.run() == [("a", 1), ("a", 25)]
    assert simulation.counters() == {"late rows dropped": 1}


def test_a_second_window_judges_late_firings_alike_however_batches_are_cut():
    def run(seed):
        keyed = timed_source(new_env(), events(7), seed, DELAY).key_by(lambda event: event[0])
        first = keyed.window(w.TumblingEventTimeWindows.of(5)).allowed_lateness(20).max_by(1)
        second = first.window_all(w.TumblingEventTimeWindows.of(10))
        return StreamSimulation(second.apply(lambda window, inputs: [(window.start, sorted(inputs))])).run()

    assert run(None) == run(1) == run(2)


def test_a_record_in_several_windows_is_not_shared_by_a_reducer_that_changes_it():
    def add(total, event):
        total[1] += event[1]
        return total

    keyed = timed_source(new_env(), [["a", 1, 5], ["a", 2, 6], ["a", 4, 7]], 0).key_by(lambda event: event[0])
    assert results(keyed.window(w.SlidingEventTimeWindows.of(20, 10)).reduce(add)) == [["a", 7, 5]] * 2


def test_count_windows_fire_when_full_and_keep_nothing():
    keyed = source(new_env(), list(range(8)), 1).key_by(lambda number: 0)
    simulation = StreamSimulation(keyed.count_window(3, 2).apply(lambda key, window, inputs: [(window.id, inputs)]), 1)
    assert simulation.run() == [(0, [0, 1, 2]), (1, [2, 3, 4]), (2, [4, 5, 6])]
    assert simulation.live_keys() == 3  # The count, and the last window's records and trigger.


@pytest.mark.parametrize(
    ("trigger", "expected"), [(w.CountTrigger.of(2), [3, 10]), (w.PurgingTrigger.of(w.CountTrigger.of(2)), [3, 7])]
)
def test_global_windows_fire_by_their_trigger(trigger, expected):
    assert results(source(new_env(), [1, 2, 3, 4, 5]).window_all(w.GlobalWindows()).trigger(trigger).sum()) == expected


def test_a_continuous_trigger_fires_early():
    stream = timed_source(new_env(), [(1, 1), (2, 6), (4, 11), (8, 25)], seed=0)
    windowed = stream.window_all(w.TumblingEventTimeWindows.of(20)).trigger(w.ContinuousEventTimeTrigger.of(5))
    assert [total for total, _ in results(windowed.sum(0))] == [3, 7, 7, 7, 8, 8]


def test_processing_time_windows_follow_the_clock():
    windowed = source(new_env(), list(range(1, 8))).window_all(w.TumblingProcessingTimeWindows.of(60))
    assert results(windowed.apply(lambda window, inputs: [(window.start, inputs)])) == [(0, [1, 2, 3]), (60, [4, 5, 6])]


def test_window_state_lasts_for_a_window_and_global_state_for_a_key():
    class CountFirings(ProcessWindowFunction):
        def process(self, key, context, elements):
            stores = (context.window_state(), context.global_state())
            states = [store.get_state(ValueStateDescriptor("firings")) for store in stores]
            for state in states:
                state.update((state.value() or 0) + 1)
            yield context.window().start, *(state.value() for state in states)

    keyed = timed_source(new_env(), [(1,), (12,), (2,)]).key_by(lambda event: "key")
    fired = keyed.window(w.TumblingEventTimeWindows.of(10)).allowed_lateness(5).process(CountFirings())
    assert results(fired, seed=1) == [(0, 1, 1), (0, 2, 2), (10, 1, 3)]


def test_event_time_needs_timestamps():
    with pytest.raises(DataError, match=r"on the record 7:\n.*assign_timestamps_and_watermarks"):
        results(source(new_env(), [7]).window_all(w.TumblingEventTimeWindows.of(10)).sum())


def test_a_window_cannot_be_empty():
    with pytest.raises(SqlError, match="at least 1 ms"):
        w.TumblingEventTimeWindows.of(Time.seconds(0))
