"""Giving records their timestamps, and a stream its watermarks."""

from __future__ import annotations

import array
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tailrace.common.arrays import Ints
from tailrace.common.batch import END_OF_TIME, START_OF_TIME
from tailrace.common.execution_config import WATERMARK_INTERVAL
from tailrace.common.plan.streams import StreamTimestamps
from tailrace.common.streaming.functions import method_of, takes_two
from tailrace.common.streaming.records import Records
from tailrace.common.user_code import FAILURES
from tailrace.common.watermark_strategy import WatermarkGenerator, WatermarkOutput, WatermarkStrategy, timestamp_of
from tailrace.taskmanager.elements import Element, Idle, Watermark
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.streams.base import RecordOperator


@runs(StreamTimestamps)
class AssignTimestamps(RecordOperator):
    """A watermark between two records of a batch travels as the stamp of the second."""

    makes_watermarks = True

    def __init__(self, op: StreamTimestamps, context: Context) -> None:
        super().__init__(op, context)
        strategy: WatermarkStrategy = self.function
        self._assign = strategy.assigner and method_of(strategy.assigner, "extract_timestamp")
        self._wants_earlier_time = bool(self._assign and takes_two(self._assign))
        make = strategy.generator or WatermarkGenerator
        self._generator = make if isinstance(make, WatermarkGenerator) else self.call("to make its generator", make)
        self._periodic = op.periodic
        self._interval_ms = WATERMARK_INTERVAL.read(context.config) if op.periodic else 0
        self._idle_timeout_ms = strategy.idle_timeout_ms if op.periodic else 0
        self._output = WatermarkOutput()
        self._sent, self._sent_idle = START_OF_TIME, False
        self._asked_ms = self._last_record_ms = context.subtask.now_ms()

    def on_records(self, records: Records, side: int) -> Iterator[Element]:
        times = self._times(records)
        self.context.event_time = int(times[-1]) if times else None
        self._output.idle = False
        yield from self._signals()
        stamps = self._show_generator(records.values, times) if times else None
        yield Records.of(records.values, times, stamps)
        self._last_record_ms = self.context.subtask.now_ms()
        yield from self.on_clock(self._last_record_ms)

    def wake_at_ms(self) -> int:
        watches_idleness = self._idle_timeout_ms and not self._output.idle
        return min(
            self._asked_ms + self._interval_ms if self._interval_ms else END_OF_TIME,
            self._last_record_ms + self._idle_timeout_ms if watches_idleness else END_OF_TIME,
        )

    def on_clock(self, now_ms: int) -> Iterator[Element]:
        self._asked_ms = now_ms
        if self._periodic:
            self.call("in `on_periodic_emit`", self._generator.on_periodic_emit, self._output)
        if self._idle_timeout_ms and now_ms >= self._last_record_ms + self._idle_timeout_ms:
            self._output.idle = True
        return self._signals()

    def _times(self, records: Records) -> list[Any] | None:
        if not (assign := self._assign):
            return records.times if records.times and None not in records.times else None
        rest = iter(records.values)
        try:
            if self._wants_earlier_time:
                earlier = [START_OF_TIME if time is None else time for time in records.times or ()]
                pairs = zip(rest, earlier or itertools.repeat(START_OF_TIME), strict=False)
                times = [assign(value, time) for value, time in pairs]
            else:
                times = [assign(value) for value in rest]
            if _are_millis(times):
                return times
            rest = iter(records.values)
            return [timestamp_of(time) for _, time in zip(rest, times, strict=True)]
        except FAILURES as error:
            raise self.blame(error, records.values, rest) from None

    def _show_generator(self, values: list[Any], times: list[int]) -> Ints | None:
        if self._generator.on_events(values, times):
            return None
        on_event, output, rest, stamps = self._generator.on_event, self._output, iter(values), []
        try:
            for value, time in zip(rest, times, strict=True):
                stamps.append(output.watermark)
                on_event(value, time, output)
            moved = stamps[-1] > self._sent and self.context.vertex.stamps != "never"
            return np.array(stamps, np.int64) if moved else None
        except FAILURES as error:
            raise self.blame(error, values, rest) from None

    def _signals(self) -> Iterator[Element]:
        watermark, idle = min(self._output.watermark, END_OF_TIME), self._output.idle
        resumed = watermark > self._sent or (self._sent_idle and not idle)
        if resumed:
            yield Watermark(watermark)
        if idle and (resumed or not self._sent_idle):
            yield Idle()
        self._sent, self._sent_idle = watermark, idle


def _are_millis(times: list[Any]) -> bool:
    try:
        return set(map(type, times)) == {int} and bool(array.array("q", times))
    except OverflowError:
        return False
