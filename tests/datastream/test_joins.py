import random
from collections import Counter

import pytest

from tailrace.common import Duration, Time
from tailrace.datastream import OutputTag, ProcessJoinFunction
from tailrace.datastream.window import TumblingEventTimeWindows
from tests.support.stream_simulation import StreamSimulation, new_env, results, timed_source


def key(event):
    return event[0]


def two_streams(seed):
    rng, env = random.Random(seed), new_env()
    sides = [[(rng.choice("abc"), side, time + rng.randrange(4)) for time in range(120)] for side in "LR"]
    return sides, [timed_source(env, rows, seed + number, delay=4) for number, rows in enumerate(sides)]


class Pair(ProcessJoinFunction):
    def process_element(self, left, right, ctx):
        yield left, right, ctx.get_left_timestamp(), ctx.get_right_timestamp(), ctx.get_timestamp()


@pytest.mark.parametrize(("lower", "upper"), [(-5, 5), (0, 0), (2, 6), (-9, -3)])
@pytest.mark.parametrize("exclusive", [0, 1])
def test_an_interval_join_finds_every_pair_and_frees_its_state(lower, upper, exclusive):
    (lefts, rights), (left, right) = two_streams(upper + 10)
    join = left.key_by(key).interval_join(right.key_by(key))
    join.between(Duration.of_millis(lower), Time.milliseconds(upper))
    if exclusive:
        join.lower_bound_exclusive().upper_bound_exclusive()
    simulation = StreamSimulation(join.process(Pair()), seed=upper)
    assert Counter(simulation.run()) == Counter(
        (a, b, a[2], b[2], max(a[2], b[2]))
        for a in lefts
        for b in rights
        if a[0] == b[0] and lower + exclusive <= b[2] - a[2] <= upper - exclusive
    )
    assert simulation.live_keys() == 0


def test_an_interval_join_sets_late_records_aside():
    env, late = new_env(), OutputTag("late")
    left, right = (timed_source(env, [("a", time) for time in times]) for times in ([50, 60, 1], [70, 80, 90]))
    join = left.key_by(key).interval_join(right.key_by(key)).between(0, 1).side_output_left_late_data(late)
    assert results(join.process(Pair()).get_side_output(late)) == [("a", 1)]


def test_a_window_join_pairs_within_windows():
    (lefts, rights), (left, right) = two_streams(1)
    joined = left.join(right).where(key).equal_to(key).window(TumblingEventTimeWindows.of(7)).apply(lambda *pair: pair)
    expected = [(a, b) for a in lefts for b in rights if a[0] == b[0] and a[2] // 7 == b[2] // 7]
    assert Counter(results(joined, seed=1)) == Counter(expected)


def test_co_group_also_sees_windows_with_one_side():
    env = new_env()
    left, right = timed_source(env, [("a", 1), ("a", 12)]), timed_source(env, [("a", 2), ("a", 3)])
    grouped = left.co_group(right).where(key).equal_to(key).window(TumblingEventTimeWindows.of(10))
    assert results(grouped.apply(lambda first, second: [(len(first), len(second))])) == [(1, 2), (1, 0)]
