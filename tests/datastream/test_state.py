import dataclasses
import operator
import random

import polars as pl
import pytest

from tailrace.common import Row, Time, Types
from tailrace.common.errors import DataError
from tailrace.common.streaming.keys import buckets_of, dictionary_keys
from tailrace.common.streaming.store import Store
from tailrace.datastream import (
    AggregateFunction,
    KeyedBroadcastProcessFunction,
    KeyedProcessFunction,
    MapFunction,
    RuntimeExecutionMode,
    TimeDomain,
)
from tailrace.datastream import state as s
from tests.support.stream_simulation import StreamSimulation, new_env, results, source, timed_source


class Mean(AggregateFunction):
    def create_accumulator(self):
        return 0, 0

    def add(self, value, accumulator):
        return accumulator[0] + value, accumulator[1] + 1

    def get_result(self, accumulator):
        return accumulator[0] / accumulator[1]


class EveryState(KeyedProcessFunction):
    """Reports what it holds, and then adds the record's number. A number of 0 clears all, and None adds nothing."""

    def __init__(self, ttl=None):
        self.ttl = ttl

    def open(self, runtime_context):
        descriptors = {
            runtime_context.get_state: s.ValueStateDescriptor("last", Types.INT()),
            runtime_context.get_list_state: s.ListStateDescriptor("all", Types.INT()),
            runtime_context.get_map_state: s.MapStateDescriptor("seen", Types.INT(), Types.BOOLEAN()),
            runtime_context.get_reducing_state: s.ReducingStateDescriptor("sum", operator.add, Types.INT()),
            runtime_context.get_aggregating_state: s.AggregatingStateDescriptor("mean", Mean(), Types.INT()),
        }
        for descriptor in descriptors.values() if self.ttl else ():
            descriptor.enable_time_to_live(self.ttl)
        self.states = [get(descriptor) for get, descriptor in descriptors.items()]

    def process_element(self, value, ctx):
        last, every, seen, total, mean = self.states
        yield last.value(), list(every), sorted(seen), total.get(), mean.get()
        if number := value[1]:
            for add in (last.update, every.add, total.add, mean.add):
                add(number)
            seen[number] = True
        for state in self.states if number == 0 else ():
            state.clear()


NOTHING = (None, [], [], None, None)


def by_first(stream):
    return stream.key_by(lambda value: value[0])


@pytest.mark.parametrize("seed", range(3))
def test_every_kind_of_state_matches_a_model(seed):
    rng = random.Random(seed)
    rows = [(rng.choice(["a", 1, None, ("b", 2)]), rng.randrange(6)) for _ in range(300)]
    expected, held = [], {}
    for key, number in rows:
        had = held.get(key, [])
        expected.append((had[-1], had, sorted(set(had)), sum(had), sum(had) / len(had)) if had else NOTHING)
        held[key] = [*had, number] if number else []
    assert results(by_first(source(new_env(), rows, seed)).process(EveryState()), seed) == expected


def run_with_ttl(ttl, numbers):
    """A record comes each second."""
    stream = by_first(source(new_env(), [("a", number) for number in numbers])).process(EveryState(ttl.build()))
    return StreamSimulation(stream, tick_ms=1000)


def test_elements_and_entries_expire_one_by_one_and_are_removed():
    simulation = run_with_ttl(s.StateTtlConfig.new_builder(Time.milliseconds(2500)), [1, 3, *[None] * 6])
    assert simulation.run()[2:5] == [(3, [1, 3], [1, 3], 4, 2), (3, [3], [3], 4, 2), NOTHING]
    assert simulation.live_keys() == 0


def test_reading_can_keep_state_alive():
    ttl = s.StateTtlConfig.new_builder(Time.milliseconds(1500)).update_ttl_on_read_and_write()
    assert run_with_ttl(ttl, [1, *[None] * 6]).run()[-1] == (1, [1], [1], 1, 1)


class Timeouts(KeyedProcessFunction):
    def open(self, runtime_context):
        self.deadline = runtime_context.get_state(s.ValueStateDescriptor("deadline", Types.LONG()))

    def process_element(self, value, ctx):
        if self.deadline.value() is not None:
            ctx.timer_service().delete_event_time_timer(self.deadline.value())
        self.deadline.update(ctx.timestamp() + 4)
        ctx.timer_service().register_event_time_timer(ctx.timestamp() + 4)
        ctx.timer_service().register_event_time_timer(ctx.timestamp() + 4)

    def on_timer(self, timestamp, ctx):
        self.deadline.clear()
        yield timestamp, ctx.get_current_key()


@pytest.mark.parametrize("seed", range(3))
def test_timers_fire_between_the_records_of_a_batch(seed):
    rng = random.Random(seed)
    rows = [(rng.choice("abc"), time) for time in range(300)]
    expected = [(time + 4, key) for key, time in rows if key not in [row[0] for row in rows[time + 1 : time + 5]]]
    simulation = StreamSimulation(by_first(timed_source(new_env(), rows, seed)).process(Timeouts()), seed)
    assert simulation.run() == expected
    assert simulation.live_keys() == 0


def test_a_stream_that_is_ahead_does_not_fire_the_timers_of_one_that_is_behind():
    env = new_env()
    ahead = timed_source(env, [("a", time) for time in range(1000, 1100)], seed=1)
    behind = timed_source(env, [("b", time) for time in range(100)], seed=2)
    assert results(by_first(ahead.union(behind)).process(Timeouts())) == [(103, "b"), (1103, "a")]


def test_a_timer_can_delete_or_repeat_one_that_is_due_with_it_and_new_ones_wait():
    class Meddle(KeyedProcessFunction):
        def process_element(self, value, ctx):
            for time in (1, 5, 9):
                ctx.timer_service().register_event_time_timer(time)

        def on_timer(self, timestamp, ctx):
            if timestamp == 1:
                ctx.timer_service().delete_event_time_timer(5)
                ctx.timer_service().register_event_time_timer(9)
                ctx.timer_service().register_event_time_timer(2)
            yield timestamp

    assert results(by_first(source(new_env(), "a")).process(Meddle())) == [1, 9, 2]


def test_processing_time_timers():
    class Remind(KeyedProcessFunction):
        def process_element(self, value, ctx):
            ctx.timer_service().register_processing_time_timer(ctx.timer_service().current_processing_time() + 30)

        def on_timer(self, timestamp, ctx):
            yield ctx.get_current_key(), timestamp, ctx.time_domain()

    fired = results(by_first(source(new_env(), "abc")).process(Remind()), seed=0)
    assert fired == [("a", 30, TimeDomain.PROCESSING_TIME), ("b", 50, TimeDomain.PROCESSING_TIME)]


def test_broadcast_state_is_restored_and_is_read_only_elsewhere():
    rules = s.MapStateDescriptor("rules", Types.STRING(), Types.INT())

    class Scale(KeyedBroadcastProcessFunction):
        def process_broadcast_element(self, value, ctx):
            ctx.get_broadcast_state(rules).put(*value)

        def process_element(self, value, ctx):
            if value == "clear":
                ctx.get_broadcast_state(rules).clear()
            yield ctx.get_broadcast_state(rules).get("factor")

    def run(values):
        env = new_env()
        factors = source(env, [("factor", 3)]).broadcast(rules)
        return results(by_first(source(env, values)).connect(factors).process(Scale()), seed=1)

    assert run(["x"] * 20)[1:] == [3] * 19
    with pytest.raises(DataError, match="only in process_broadcast_element"):
        run(["clear"])


def test_state_needs_a_key():
    class Count(MapFunction):
        def open(self, runtime_context):
            runtime_context.get_state(s.ValueStateDescriptor("count", Types.INT()))

        def map(self, value):
            return value

    with pytest.raises(DataError, match=r"(?s)Map `Count` failed in `open`.*'count' needs a keyed stream"):
        results(source(new_env(), [1]).map(Count()))


@dataclasses.dataclass
class Point:
    x: int
    tags: list


class Plain:
    def __init__(self, x):
        self.x = x


@pytest.mark.parametrize("make", [lambda x: [x], lambda x: {"x": x}, lambda x: Point(x, []), Plain, Row])
def test_keys_are_compared_by_content(make):
    class Echo(KeyedProcessFunction):
        def process_element(self, value, ctx):
            yield type(ctx.get_current_key())

    def keyed():
        return source(new_env(), [1, 2, 1], seed=1).key_by(make)

    assert results(keyed().sum(), seed=1) == [1, 2, 2]
    assert results(keyed().process(Echo())) == [type(make(0))] * 3


def test_buckets_never_change_and_agree_for_equal_keys():
    keys = dictionary_keys([7, 7.0, "tea", "café", None, ("tea", 7), ["tea", 7]])
    assert buckets_of(keys).tolist() == [buckets_of([key]).item() for key in keys]
    assert buckets_of(keys).tolist() == [7, 7, 1533, 2191, 1615, 1152, 1152]


def test_a_snapshot_can_be_split_by_bucket():
    store, halves = Store("test"), [Store("test"), Store("test")]
    store.table("totals").update({key: -key for key in range(10)})
    for parity, half in enumerate(halves):
        half.restore(store.snapshot().filter(pl.col("k0") % 2 == parity))
        assert half.table("totals") == {key: -key for key in range(parity, 10, 2)}


def test_batch_mode_gives_final_totals_and_sorts_each_key_by_time():
    rows = [("a", 3), ("b", 9), ("a", 1), ("a", 2)]

    def keyed():
        return by_first(timed_source(new_env().set_runtime_mode(RuntimeExecutionMode.BATCH), rows))

    assert sorted(results(keyed().sum(1), seed=1)) == [("a", 6), ("b", 9)]
    assert results(keyed().process(lambda value, ctx: [value])) == [("a", 1), ("a", 2), ("a", 3), ("b", 9)]
