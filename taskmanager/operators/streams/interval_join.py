"""Pairing the records of two keyed streams that are close in time."""

from __future__ import annotations

import bisect
from typing import Any

from tailrace.common.plan.streams import StreamIntervalJoin
from tailrace.common.streaming.assigners import no_timestamp
from tailrace.common.streaming.contexts import JoinContext, TimeDomain
from tailrace.common.streaming.windowing import IntervalJoining
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.streams.timed import Rows, TimedOperator


@runs(StreamIntervalJoin)
class JoinWithinInterval(TimedOperator):
    """Each side keeps, for each key, its times in order and the records beside them."""

    def __init__(self, op: StreamIntervalJoin, context: Context) -> None:
        super().__init__(op, context)
        joining: IntervalJoining = self.function
        self._join, self._late_tags = joining.join, joining.late_tags
        self._held = [self.store.table("left"), self.store.table("right")]
        self._reach = [(op.lower_ms, op.upper_ms), (-op.upper_ms, -op.lower_ms)]
        """For each side, how far from a record its partners may be."""
        self._ctx = JoinContext(self.timers)

    def process(self, rows: Rows, side: int) -> None:
        own, other, (lower, upper) = self._held[side], self._held[1 - side], self._reach[side]
        for value, self.scope.key, time in rows:
            if time is None:
                raise no_timestamp()
            if time < self.timers.watermark:
                self._set_aside(value, time, side)
                continue
            times, values = own.setdefault(self.scope.key, ([], []))
            place = bisect.bisect(times, time)
            times.insert(place, time)
            values.insert(place, value)
            self.timers.register_event_time_timer(time + max(upper, 0) + 1)
            times, values = other.get(self.scope.key, ((), ()))
            for place in range(bisect.bisect_left(times, time + lower), bisect.bisect(times, time + upper)):
                if side:
                    self._emit(values[place], times[place], value, time)
                else:
                    self._emit(value, time, values[place], times[place])

    def fire(self, time: int, entry: Any, domain: TimeDomain) -> None:
        # A record whose time equals the watermark is not late, so one that reaches exactly so far has to stay.
        for held, (_, upper) in zip(self._held, self._reach, strict=True):
            times, values = held.get(entry, ([], []))
            expired = bisect.bisect_left(times, self.timers.watermark - max(upper, 0))
            del times[:expired], values[:expired]
            if not times:
                held.pop(entry, None)

    def _emit(self, left: Any, left_time: int, right: Any, right_time: int) -> None:
        ctx = self._ctx
        ctx.left_time, ctx.right_time, ctx.time = left_time, right_time, max(left_time, right_time)
        results = self._join(left, right, ctx)
        if results is not None:
            self.output.emit(results, ctx.time)

    def _set_aside(self, value: Any, time: int, side: int) -> None:
        if tag := self._late_tags[side]:
            self.output.emit([(tag, value)], time)
        else:
            self.context.count_late_record(time, self.timers.watermark)
