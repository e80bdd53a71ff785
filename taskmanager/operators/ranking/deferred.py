"""Rankings that are emitted once, when time has settled them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import Batch
from tailrace.common.plan.ranking import Ranking, WindowTopN
from tailrace.taskmanager.operators.base import Context, Operator
from tailrace.taskmanager.operators.ranking.podium import Podium
from tailrace.taskmanager.operators.window_clock import WindowClock
from tailrace.taskmanager.state import Timers
from tailrace.taskmanager.state.arrivals import Arrivals


class _OpenRankings:
    def __init__(self, op: Ranking, context: Context) -> None:
        types = context.vertex.inputs[0].types
        self._partition = op.partition
        self.keys = context.keyed_state("open", [types[key] for key in op.partition])
        self.timers = self.keys.attach("due", Timers())
        self._podium = self.keys.attach("top", Podium(op, types))
        self._arrivals = self.keys.attach("arrival", Arrivals())

    def offer(self, batch: Batch, due: Ints) -> None:
        """A key falls due at the earliest time of its rows."""
        if batch.size:
            slots, new_rows = self.keys.lookup(batch.pick(self._partition), batch.size)
            self._arrivals.record(slots[new_rows])
            self.timers.advance(slots, due)
            self._podium.offer(slots, batch)

    def close(self, now: int) -> Iterator[Batch]:
        slots, times = self.timers.pop(now)
        if len(slots):
            yield from self._podium.standings(slots[self._arrivals.order(slots, times)])
            self.keys.release(slots)


class RankWindows(Operator):
    def __init__(self, op: WindowTopN, context: Context) -> None:
        self._context = context
        self._end = op.partition[-1]
        self._clock = WindowClock(op.window, context)
        self._open = _OpenRankings(op, context)

    def on_batch(self, batch: Batch, side: int) -> tuple[()]:
        due = arrays.integers(batch.columns[self._end]) - 1
        in_time = due > (closed := self._clock.closed_for(batch))
        self._context.count_late(~in_time, due, closed)
        self._open.offer(batch.filter(in_time), due[in_time])
        return ()

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        return self._open.close(self._clock.closed_through(watermark))

    def waits_for(self) -> int:
        return self._clock.waits_for(self._open.timers.earliest())

    def wake_at_ms(self) -> int:
        return self._clock.wake_at_ms(self._open.timers.earliest())

    def on_clock(self, now_ms: int) -> Iterator[Batch]:
        return self.on_watermark(self._context.watermark)


class KeepEarliest(Operator):
    """The first row of each key by event time. Once it is out, only the key is kept."""

    def __init__(self, op: Ranking, context: Context) -> None:
        self._context = context
        self._partition = op.partition
        self._time = op.order.keys[0].column
        self._open = _OpenRankings(op, context)
        self._emitted = context.keyed_state("emitted", self._open.keys.types, op.ttl_ms)

    def on_batch(self, batch: Batch, side: int) -> tuple[()]:
        batch = batch.filter(self._emitted.find(batch.pick(self._partition), batch.size) < 0)
        times, watermarks = arrays.integers(batch.columns[self._time]), batch.watermarks(self._context.watermark)
        late = times < watermarks
        self._open.offer(batch.filter(~late), times[~late])
        if late.any():
            # Where the key's row is due already, this is a duplicate like any other.
            slots = self._open.keys.find(batch.filter(late).pick(self._partition), int(late.sum()))
            known = np.flatnonzero(late)[slots >= 0]
            late[known] = self._open.timers.values[slots[slots >= 0]] > watermarks[known]
            self._context.count_late(late, times, watermarks)
        return ()

    def waits_for(self) -> int:
        return self._open.timers.earliest()

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        for batch in self._open.close(watermark):
            self._emitted.lookup(batch.pick(self._partition), batch.size)
            yield batch
