"""The built-in triggers."""

from __future__ import annotations

import operator
from abc import abstractmethod
from typing import Any, Self

from tailrace.common.errors import SqlError
from tailrace.common.streaming.descriptors import ReducingStateDescriptor
from tailrace.common.streaming.triggering import CONTINUE, FIRE, Trigger, TriggerContext, TriggerResult
from tailrace.common.streaming.windows import Window
from tailrace.common.time import Length, millis


class _BuiltIn(Trigger[Any, Window]):
    @classmethod
    def create(cls) -> Self:
        return cls()

    def can_merge(self) -> bool:
        return True


class NeverTrigger(_BuiltIn):
    def on_element(self, element: Any, timestamp: int, window: Window, ctx: TriggerContext) -> TriggerResult:
        return CONTINUE


class EventTimeTrigger(_BuiltIn):
    """Fires when the watermark passes the window's end, and again for each late record."""

    def on_element(self, element: Any, timestamp: int, window: Window, ctx: TriggerContext) -> TriggerResult:
        last = window.max_timestamp()
        if last <= ctx.get_current_watermark():
            return FIRE
        ctx.register_event_time_timer(last)
        return CONTINUE

    def on_event_time(self, time: int, window: Window, ctx: TriggerContext) -> TriggerResult:
        return FIRE if time == window.max_timestamp() else CONTINUE

    def on_merge(self, window: Window, ctx: TriggerContext) -> None:
        if window.max_timestamp() > ctx.get_current_watermark():
            ctx.register_event_time_timer(window.max_timestamp())

    def clear(self, window: Window, ctx: TriggerContext) -> None:
        ctx.delete_event_time_timer(window.max_timestamp())


class ProcessingTimeTrigger(_BuiltIn):
    def on_element(self, element: Any, timestamp: int, window: Window, ctx: TriggerContext) -> TriggerResult:
        ctx.register_processing_time_timer(window.max_timestamp())
        return CONTINUE

    def on_processing_time(self, time: int, window: Window, ctx: TriggerContext) -> TriggerResult:
        return FIRE

    def on_merge(self, window: Window, ctx: TriggerContext) -> None:
        if window.max_timestamp() > ctx.get_current_processing_time():
            ctx.register_processing_time_timer(window.max_timestamp())

    def clear(self, window: Window, ctx: TriggerContext) -> None:
        ctx.delete_processing_time_timer(window.max_timestamp())


class CountTrigger(_BuiltIn):
    _COUNT = ReducingStateDescriptor("count", operator.add)

    def __init__(self, window_size: int) -> None:
        self._size = positive_count(window_size)

    @staticmethod
    def of(window_size: int) -> CountTrigger:
        return CountTrigger(window_size)

    def on_element(self, element: Any, timestamp: int, window: Window, ctx: TriggerContext) -> TriggerResult:
        count = ctx.get_partitioned_state(self._COUNT)
        count.add(1)
        if count.get() < self._size:
            return CONTINUE
        count.clear()
        return FIRE

    def on_merge(self, window: Window, ctx: TriggerContext) -> None:
        ctx.merge_partitioned_state(self._COUNT)


class _Continuous(_BuiltIn):
    """Fires at each multiple of an interval, and at the window's end."""

    _NEXT = ReducingStateDescriptor("fire-time", min)

    def __init__(self, interval: Length) -> None:
        self.interval = millis(interval, "The interval of a trigger", least=1)

    @classmethod
    def of(cls, interval: Length) -> Self:
        return cls(interval)

    def on_merge(self, window: Window, ctx: TriggerContext) -> None:
        ctx.merge_partitioned_state(self._NEXT)
        if (time := ctx.get_partitioned_state(self._NEXT).get()) is not None:
            self._register(time, ctx)

    def clear(self, window: Window, ctx: TriggerContext) -> None:
        if (time := ctx.get_partitioned_state(self._NEXT).get()) is not None:
            ctx.delete_event_time_timer(time)
            ctx.delete_processing_time_timer(time)

    def _start(self, now: int, window: Window, ctx: TriggerContext) -> TriggerResult:
        if ctx.get_partitioned_state(self._NEXT).get() is None:
            self._schedule(now - now % self.interval, window, ctx)
        return CONTINUE

    def _on_time(self, time: int, window: Window, ctx: TriggerContext) -> TriggerResult:
        if time == window.max_timestamp():
            return FIRE
        if ctx.get_partitioned_state(self._NEXT).get() != time:
            return CONTINUE
        ctx.get_partitioned_state(self._NEXT).clear()
        self._schedule(time, window, ctx)
        return FIRE

    def _schedule(self, last: int, window: Window, ctx: TriggerContext) -> None:
        time = min(last + self.interval, window.max_timestamp())
        ctx.get_partitioned_state(self._NEXT).add(time)
        self._register(time, ctx)

    @abstractmethod
    def _register(self, time: int, ctx: TriggerContext) -> None: ...


class ContinuousEventTimeTrigger(_Continuous):
    on_event_time = _Continuous._on_time

    def on_element(self, element: Any, timestamp: int, window: Window, ctx: TriggerContext) -> TriggerResult:
        if window.max_timestamp() <= ctx.get_current_watermark():
            return FIRE
        ctx.register_event_time_timer(window.max_timestamp())
        return self._start(timestamp, window, ctx)

    def _register(self, time: int, ctx: TriggerContext) -> None:
        ctx.register_event_time_timer(time)


class ContinuousProcessingTimeTrigger(_Continuous):
    on_processing_time = _Continuous._on_time

    def on_element(self, element: Any, timestamp: int, window: Window, ctx: TriggerContext) -> TriggerResult:
        return self._start(ctx.get_current_processing_time(), window, ctx)

    def _register(self, time: int, ctx: TriggerContext) -> None:
        ctx.register_processing_time_timer(time)


class PurgingTrigger(Trigger[Any, Any]):
    """Drops the window's records whenever another trigger fires."""

    def __init__(self, nested_trigger: Trigger[Any, Any]) -> None:
        self.nested_trigger = nested_trigger

    @staticmethod
    def of(nested_trigger: Trigger[Any, Any]) -> PurgingTrigger:
        return PurgingTrigger(nested_trigger)

    def on_element(self, element: Any, timestamp: int, window: Any, ctx: TriggerContext) -> TriggerResult:
        return _purging(self.nested_trigger.on_element(element, timestamp, window, ctx))

    def on_event_time(self, time: int, window: Any, ctx: TriggerContext) -> TriggerResult:
        return _purging(self.nested_trigger.on_event_time(time, window, ctx))

    def on_processing_time(self, time: int, window: Any, ctx: TriggerContext) -> TriggerResult:
        return _purging(self.nested_trigger.on_processing_time(time, window, ctx))

    def can_merge(self) -> bool:
        return self.nested_trigger.can_merge()

    def on_merge(self, window: Any, ctx: TriggerContext) -> None:
        self.nested_trigger.on_merge(window, ctx)

    def clear(self, window: Any, ctx: TriggerContext) -> None:
        self.nested_trigger.clear(window, ctx)


def _purging(result: TriggerResult) -> TriggerResult:
    return TriggerResult.FIRE_AND_PURGE if result is FIRE else result


def positive_count(count: int) -> int:
    if not isinstance(count, int) or count < 1:
        raise SqlError(f"A count of records must be a whole number from 1 up, but is {count!r}.")
    return count
