"""Each join against a row-at-a-time model. The operator is driven directly, to fix the order of arrival."""

import io
import itertools
import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tailrace.common import datatypes as t
from tailrace.common.batch import BATCH_ROWS, END_OF_TIME, Batch
from tailrace.common.connectors import Subtask
from tailrace.common.expressions import TRUE, Column
from tailrace.common.functions import call
from tailrace.common.jobgraph import Edge, vertex_of
from tailrace.common.plan.join_ops import IntervalJoin, Join, JoinKey, RowKey, TemporalJoin, WindowJoin, pads
from tailrace.common.plan.node import Field, Node, Time, Window
from tailrace.common.values import from_python, to_rows
from tailrace.taskmanager import operators
from tailrace.taskmanager.operators.base import LATE_ROWS

FIELDS = (Field("key", t.STRING), Field("number", t.INT), Field("time", t.BIGINT))
KINDS = ["+I", "-U", "+U", "-D"]
KEY = (JoinKey((0, 0)),)
AT_MOST = call("<=", Column(1, t.INT), Column(4, t.INT))
BOTH, NULLS = tuple(range(6)), (None,) * 3
WATERMARK, CLOCK = "watermark", "clock"


class Harness:
    """Takes events: (side, kind, row), (WATERMARK, time) or (CLOCK, time)."""

    def __init__(self, op, seed=0, changing=False, emits_before=True):
        fields = tuple((FIELDS * 2)[column] for column in op.outputs)
        edges = [Edge(side, FIELDS, changing=changing) for side in (0, 1)]
        self.now_ms, self.random, self.largest = 0, random.Random(seed), 0
        subtask = Subtask("job", 0, 2, 0, 1, lambda: self.now_ms)
        self.context = operators.Context(vertex_of(Node(op, (), fields), edges, emits_before=emits_before), {}, subtask)
        self.operator = operators.build(self.context)

    def run(self, events):
        changes = []
        for source, group in itertools.groupby(events, lambda event: event[0]):
            waiting = [event[1:] for event in group]
            while waiting:
                size = 1 if source in (WATERMARK, CLOCK) else self.random.choice([1, 3, 1000])
                for batch in self._take(source, waiting[:size]):
                    self.largest = max(self.largest, batch.size)
                    rows = to_rows(batch, self.context.vertex.types)
                    changes += [(str(row.get_row_kind()), *row) for row in rows]
                del waiting[:size]
                if self.random.random() < 0.1:
                    self._restore()
        return changes

    def live_keys(self):
        return sum(map(len, self.context.states.values()))

    def _take(self, source, events):
        if source == WATERMARK:
            self.context.watermark = events[0][0]
            return self.operator.on_watermark(events[0][0])
        if source == CLOCK:
            self.now_ms = events[0][0]
            return self.operator.on_clock(self.now_ms) if self.operator.wake_at_ms() <= self.now_ms else ()
        kinds = np.array([KINDS.index(kind) for kind, _ in events], np.int8)
        columns = [from_python([row[index] for _, row in events], field.type) for index, field in enumerate(FIELDS)]
        return self.operator.on_batch(Batch(columns, len(events), kinds if kinds.any() else None), source)

    def _restore(self):
        old, self.context = self.context, replace(self.context, states={})
        self.operator = operators.build(self.context)
        for name, state in old.states.items():
            stored = io.BytesIO()
            state.snapshot().write_ipc(stored)
            self.context.states[name].restore(pl.read_ipc(stored.getvalue()))


def random_row(rng, time=0):
    return rng.choice(["a", "b", "a key of several words", None]), rng.choice([0, 1, 2, None]), time


def changing_events(rng, count=40):
    """Runs of changes to either side, which end by taking every row back."""
    events, live = [], ([], [])
    for _ in range(count):
        side = rng.randrange(2)
        for _ in range(rng.randint(1, 8)):
            if live[side] and rng.random() < 0.45:
                events.append((side, rng.choice(["-U", "-D"]), live[side].pop(rng.randrange(len(live[side])))))
            else:
                live[side].append(random_row(rng))
                events.append((side, rng.choice(["+I", "+U"]), live[side][-1]))
    return events + [(side, "-D", row) for side in (0, 1) for row in live[side]]


def timed_events(rng, time_of=lambda time: time, kinds=(["+I"], ["+I"])):
    """Out of order, and now and then late."""
    events = []
    for now in range(-20, 100, 4):
        side = rng.randrange(2)
        for _ in range(rng.randint(1, 8)):
            events.append((side, rng.choice(kinds[side]), random_row(rng, time_of(now + rng.randint(-14, 8)))))
        if rng.random() < 0.6:
            events.append((WATERMARK, now - 6))
    return [*events, (WATERMARK, END_OF_TIME)]


def ordered(side, own, other):
    return (*own, *other) if side == 0 else (*other, *own)


def matches(op, pair):
    same_key = all(pair[0] == pair[3] and (key.null_safe or pair[0] is not None) for key in op.keys[:1])
    return same_key and (op.condition == TRUE or (None not in (pair[1], pair[4]) and pair[1] <= pair[4]))


def regular_model(op, events):
    """The changelog as Flink has it."""
    stored, changes, filters = ([], []), [], op.kind in ("semi", "anti")

    def partners(side, row):
        return [other for other in stored[1 - side] if matches(op, ordered(side, row, other))]

    for side, kind, row in events:
        adds = kind.startswith("+")
        if not adds:
            stored[side].remove(row)
        if pads(op.kind, side) or (adds and pads(op.kind, 1 - side)):
            kind = "+I" if adds else "-D"
        for other in partners(side, row):
            turns, opposite = not partners(1 - side, other), "-D" if adds else "+I"
            padded = [(opposite, *ordered(side, NULLS, other))] * (turns and pads(op.kind, 1 - side))
            if not filters:
                pair = [(kind, *ordered(side, row, other))]
                changes += padded + pair if adds else pair + padded
            elif side == 1 and turns:
                changes.append((kind if op.kind == "semi" else opposite, *other))
        if filters and side == 0 and bool(partners(side, row)) == (op.kind == "semi"):
            changes.append((kind, *row))
        if pads(op.kind, side) and not partners(side, row):
            changes.append((kind, *ordered(side, row, NULLS)))
        if adds:
            stored[side].append(row)
    return changes


def outputs(kind):
    return BOTH[:3] if kind in ("semi", "anti") else BOTH


@pytest.mark.parametrize("kind", ["inner", "left", "right", "full", "semi", "anti"])
@pytest.mark.parametrize(("keys", "condition"), [(KEY, TRUE), ((JoinKey((0, 0), True),), AT_MOST), ((), AT_MOST)])
def test_a_regular_join_follows_changes_to_both_sides(kind, keys, condition):
    op, events = Join(kind, keys, condition, outputs(kind)), changing_events(random.Random(kind), 24)
    harness = Harness(op, kind, changing=True)
    assert harness.run(events) == regular_model(op, events)
    assert harness.live_keys() == 0


def test_pairs_come_in_bounded_pieces(monkeypatch):
    monkeypatch.setattr("tailrace.taskmanager.operators.joins.pairs.BATCH_ROWS", 3)
    monkeypatch.setattr("tailrace.taskmanager.operators.joins.columns.BATCH_ROWS", 3)
    op, events = Join("full", (), AT_MOST, BOTH), changing_events(random.Random(1), 12)
    harness = Harness(op, changing=True)
    assert harness.run(events) == regular_model(op, events)
    assert harness.largest == 3 < BATCH_ROWS


def test_a_join_of_no_columns_still_counts_its_rows():
    op, events = Join("left", KEY, TRUE, BOTH), changing_events(random.Random(2), 20)
    expected = [change[:1] for change in regular_model(op, events)]
    counted = Harness(Join("left", KEY, TRUE, ()), changing=True).run(events)
    assert sorted(counted) == sorted(expected)


def test_a_delete_stands_in_for_an_unwanted_update_before():
    events = [(0, "+I", ("a", 1, 0)), (1, "+I", ("a", 2, 0)), (1, "-U", ("a", 2, 0))]
    harness = Harness(Join("inner", KEY, TRUE, (4,)), changing=True, emits_before=False)
    assert harness.run(events) == [("+I", 2), ("-D", 2)]


@pytest.mark.parametrize("seed", range(3))
def test_an_update_replaces_the_row_with_its_key(seed):
    op = Join("inner", KEY, TRUE, (2, 5), row_keys=(RowKey((0, 1), upserts=True), None))
    events = [(0, "+I", ("a", 1, 10)), (0, "+I", ("a", 2, 20)), (0, "+U", ("a", 1, 11)), (1, "+I", ("a", 0, 7))]
    events += [(0, "+U", ("a", 2, 21)), (0, "-D", ("a", 1, 11)), (1, "-D", ("a", 0, 7))]
    assert Harness(op, seed, changing=True, emits_before=False).run(events) == [
        ("+I", 20, 7),
        ("+I", 11, 7),
        ("+U", 21, 7),
        ("-D", 11, 7),
        ("-D", 21, 7),
    ]


@pytest.mark.parametrize("changing", [False, True])
def test_rows_of_one_key_expire_one_by_one(changing):
    harness = Harness(Join("inner", KEY, TRUE, (1, 4), ttl_ms=(10, 100)), changing=changing)
    events = [(0, "+I", ("a", 1, 0)), (CLOCK, 5), (0, "+I", ("a", 2, 0)), (CLOCK, 10), (1, "+I", ("a", 3, 0))]
    assert harness.run(events) == [("+I", 2, 3)]
    assert harness.run([(CLOCK, 109), (0, "+I", ("a", 4, 0)), (CLOCK, 119)]) == [("+I", 4, 3)]
    assert harness.live_keys() == 0


def test_rows_are_not_stored_once_the_other_input_has_ended():
    harness = Harness(Join("left", KEY, TRUE, (1, 4)), changing=True)
    harness.run([(1, "+I", ("a", 1, 0))])
    list(harness.operator.on_input_end(1))
    harness.random.random = lambda: 1
    events = [(0, "+I", ("a", 2, 0)), (0, "+I", ("b", 3, 0)), (0, "-D", ("a", 2, 0))]
    assert harness.run(events) == [("+I", 2, 1), ("+I", 3, None), ("-D", 2, 1)]
    assert harness.live_keys() == 1


def interval_model(op, events):
    stored, changes, watermark, late = ([], []), [], -1000, 0

    def deadline(side, row):
        return row[2] + (op.upper_ms, -op.lower_ms)[side]

    for side, *event in events:
        if side == WATERMARK:
            (watermark,) = event
            for each in (0, 1):
                for row, found in stored[each]:
                    if deadline(each, row) < watermark and not found and pads(op.kind, each):
                        changes.append(ordered(each, row, NULLS))
                stored[each][:] = [entry for entry in stored[each] if deadline(each, entry[0]) >= watermark]
            continue
        row, found = event[1], []
        for other, others_found in stored[1 - side]:
            pair = ordered(side, row, other)
            if matches(op, pair) and op.lower_ms <= pair[5] - pair[2] <= op.upper_ms:
                for each in (changes, found, others_found):
                    each.append(pair)
        if deadline(side, row) >= watermark:
            stored[side].append((row, found))
        elif not found and pads(op.kind, side):
            changes.append(ordered(side, row, NULLS))
        else:
            late += not found and row[2] < watermark and (row[0] is not None or not op.keys)
    return [("+I", *row) for row in changes], late


@pytest.mark.parametrize("kind", ["inner", "left", "full"])
@pytest.mark.parametrize(
    ("keys", "lower", "upper"), [(KEY, -5, 9), (KEY, -20, -3), ((), 0, 0), ((), 2, 6), (KEY, 3, 1)]
)
def test_an_interval_join_pairs_rows_within_its_bounds(kind, keys, lower, upper):
    op = IntervalJoin(kind, keys, AT_MOST, BOTH, (2, 2), Time.ROWTIME, lower, upper)
    events, harness = timed_events(random.Random(lower)), Harness(op, 1)
    changes, (expected, late) = harness.run(events), interval_model(op, events)
    assert sorted(changes, key=repr) == sorted(expected, key=repr)
    assert changes == Harness(op, 2).run(events)
    assert (harness.context.subtask.counters[LATE_ROWS], harness.live_keys()) == (late, 0)


def test_an_interval_join_on_processing_time_follows_the_clock():
    harness = Harness(IntervalJoin("left", KEY, TRUE, (1, 4), (2, 2), Time.PROCTIME, 0, 10))
    events = [(0, "+I", ("a", 1, 0)), (0, "+I", ("b", 2, 0)), (WATERMARK, 99), (CLOCK, 10), (1, "+I", ("a", 3, 0))]
    assert harness.run(events) == [("+I", 1, 3)]
    assert harness.run([(CLOCK, 11), (1, "+I", ("a", 4, 0)), (0, "+I", ("c", 5, 0))]) == [("+I", 2, None)]
    assert harness.run([(WATERMARK, END_OF_TIME)]) == [("+I", 5, None)]


def window_model(op, events):
    stored, changes, watermark = ([], []), [], -1000
    for side, *event in events:
        if side != WATERMARK:
            stored[side].extend([event[1]] * (event[1][2] - 1 > watermark))
            continue
        (watermark,) = event
        left, right = (sorted((row for row in rows if row[2] - 1 <= watermark), key=lambda r: r[2]) for rows in stored)
        stored = tuple([row for row in rows if row[2] - 1 > watermark] for rows in stored)
        for row in left:
            pairs = [(*row, *other) for other in right if row[2] == other[2] and matches(op, (*row, *other))]
            if op.kind in ("semi", "anti"):
                changes += [row] * (bool(pairs) == (op.kind == "semi"))
            else:
                changes += pairs or [(*row, *NULLS)] * pads(op.kind, 0)
        for other in right if pads(op.kind, 1) else ():
            if not any(row[2] == other[2] and matches(op, (*row, *other)) for row in left):
                changes.append((*NULLS, *other))
    return [("+I", *row) for row in changes]


@pytest.mark.parametrize("kind", ["inner", "left", "right", "full", "semi", "anti"])
@pytest.mark.parametrize("condition", [TRUE, AT_MOST])
def test_a_window_join_speaks_when_the_window_closes(kind, condition):
    window = Window("TUMBLE", 10, 10, 0, Time.ROWTIME, zoned=False)
    op = WindowJoin(kind, (*KEY, JoinKey((2, 2))), condition, outputs(kind), (2, 2), window)
    events, harness = timed_events(random.Random(kind), lambda time: time // 10 * 10 + 10), Harness(op)
    assert harness.run(events) == window_model(op, events)
    assert harness.live_keys() == 0


def temporal_model(op, events):
    changes = []
    versions = sorted(((row, kind) for side, kind, row in events if side == 1 and kind != "-U"), key=lambda v: v[0][2])
    for _, kind, row in sorted((event for event in events if event[0] == 0), key=lambda event: event[2][2]):
        held = [version for version in versions if version[0][0] == row[0] and version[0][2] <= row[2]]
        if held and held[-1][1] != "-D" and matches(op, (*row, *held[-1][0])):
            changes.append((kind, *row, *held[-1][0]))
        elif op.kind == "left":
            changes.append((kind, *row, *NULLS))
    return changes


@pytest.mark.parametrize(("kind", "condition"), [("inner", TRUE), ("inner", AT_MOST), ("left", AT_MOST)])
@pytest.mark.parametrize("seed", range(2))
def test_a_temporal_join_finds_the_version_of_each_row(kind, condition, seed):
    op = TemporalJoin(kind, KEY, condition, BOTH, (2, 2), (0,))
    events = timed_events(random.Random(seed), lambda time: time + 9, (KINDS, KINDS))
    harness = Harness(op, seed, changing=True)
    assert harness.run(events) == temporal_model(op, [event for event in events if event[0] != WATERMARK])
    assert len(harness.operator.sides[1].lists.entries) == harness.live_keys() <= 3
