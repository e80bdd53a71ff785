"""The frame of an operator that has timers, and emits any number of results for a record."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from tailrace.common.batch import Batch
from tailrace.common.plan.streams import StreamOp
from tailrace.common.streaming.contexts import TimeDomain, TimerService
from tailrace.common.streaming.keys import user_key
from tailrace.common.streaming.records import Records
from tailrace.common.streaming.store import Scope, Timers
from tailrace.common.user_code import FAILURES, user_error
from tailrace.taskmanager.operators.base import Context
from tailrace.taskmanager.operators.streams.base import RecordOperator
from tailrace.taskmanager.operators.streams.output import Output

Rows: TypeAlias = Iterable[tuple[Any, Any, Any]]
"""Each record's value, key and timestamp."""

_CALLS_BETWEEN_LOOKS = 512
"""How often to see whether a batch of output is ready."""


class TimedOperator(RecordOperator):
    def __init__(self, op: StreamOp, context: Context, window_scope: Scope | None = None) -> None:
        super().__init__(op, context)
        self.scope = self.runtime.scope
        self.timers = TimerService(self.store, window_scope or self.scope, context.subtask.now_ms, bool(window_scope))
        self.output = Output(op.name, self.result_type)
        self._windowed = bool(window_scope)
        self._follows_stamps = op.follows_stamps
        self._stamps_output = context.vertex.stamps != "never"

    def process(self, rows: Rows, side: int) -> None:
        raise NotImplementedError

    def fire(self, time: int, entry: Any, domain: TimeDomain) -> None:
        """A timer of `entry`, a key or a key and a window, is due."""
        raise NotImplementedError

    def on_records(self, records: Records, side: int) -> Iterator[Batch]:
        self.timers.watermark = max(self.timers.watermark, self.context.watermark)
        rest = iter(records.values)
        rows: Rows = zip(rest, records.each_key(), records.each_time(), strict=True)
        if records.stamps is not None and self._follows_stamps:
            rows = self._in_step(rows, records.stamps.tolist())
        for _ in range(0, records.size, _CALLS_BETWEEN_LOOKS):
            try:
                self.process(itertools.islice(rows, _CALLS_BETWEEN_LOOKS), side)
            except FAILURES as error:
                raise self.blame(error, records.values, rest) from None
            if self.output.is_full():
                yield from self.output.drain()
        yield from self.output.drain()

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        if watermark > self.timers.watermark:
            self.timers.watermark = watermark
            yield from self._emit_due(self.timers.event_timers, watermark, TimeDomain.EVENT_TIME)

    def waits_for(self) -> int:
        return self.timers.event_timers.earliest()

    def wake_at_ms(self) -> int:
        # A millisecond is over only when the next has begun. Until then, a window that ends with it gets records.
        return min(super().wake_at_ms(), self.timers.clock_timers.earliest() + 1)

    def on_clock(self, now_ms: int) -> Iterator[Batch]:
        super().on_clock(now_ms)
        return self._emit_due(self.timers.clock_timers, now_ms - 1, TimeDomain.PROCESSING_TIME)

    def _in_step(self, rows: Rows, stamps: list[int]) -> Rows:
        """The rows, with the watermark moved to each one's stamp before it is handed out."""
        timers, due = self.timers, self.timers.event_timers
        for row, stamp in zip(rows, stamps, strict=True):
            if stamp > timers.watermark:
                timers.watermark = stamp
                if due.earliest() <= stamp:
                    for _ in self._fire_due(due, stamp, TimeDomain.EVENT_TIME):
                        pass
                if self._stamps_output:
                    self.output.stamp(stamp)
            yield row

    def _emit_due(self, timers: Timers, limit: int, domain: TimeDomain) -> Iterator[Batch]:
        for _ in self._fire_due(timers, limit, domain):
            if self.output.is_full():
                yield from self.output.drain()
        yield from self.output.drain()

    def _fire_due(self, timers: Timers, limit: int, domain: TimeDomain) -> Iterator[None]:
        """Yields now and then, so that the caller can pass on what has been emitted."""
        fire, calls = self.fire, 0
        for time, entries in timers.pop_through(limit):
            for entry in entries:
                try:
                    fire(time, entry, domain)
                except FAILURES as error:
                    key = user_key(entry[0] if self._windowed else entry)
                    raise user_error(error, self.name, f"on the timer at {time} for the key", key) from None
                calls += 1
                if not calls % _CALLS_BETWEEN_LOOKS:
                    yield
