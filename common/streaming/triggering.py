"""What a trigger is: it says when a window's function is called, and when its records are dropped."""

from __future__ import annotations

import enum
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from tailrace.common.streaming.contexts import TimerService
from tailrace.common.streaming.descriptors import StateDescriptor
from tailrace.common.streaming.metrics import MetricGroup
from tailrace.common.streaming.runtime import KeyedStateStore

_T = TypeVar("_T")
_W = TypeVar("_W")


class TriggerResult(enum.Enum):
    CONTINUE = (False, False)
    FIRE_AND_PURGE = (True, True)
    FIRE = (True, False)
    PURGE = (False, True)

    def is_fire(self) -> bool:
        return self._value_[0]

    def is_purge(self) -> bool:
        return self._value_[1]


CONTINUE, FIRE = TriggerResult.CONTINUE, TriggerResult.FIRE


class TriggerContext:
    """Its timers and state belong to the current key and window."""

    def __init__(self, timers: TimerService, states: KeyedStateStore, metrics: MetricGroup) -> None:
        self.register_event_time_timer = timers.register_event_time_timer
        self.register_processing_time_timer = timers.register_processing_time_timer
        self.delete_event_time_timer = timers.delete_event_time_timer
        self.delete_processing_time_timer = timers.delete_processing_time_timer
        self.get_current_watermark = timers.current_watermark
        self.get_current_processing_time = timers.current_processing_time
        self.merging: Sequence[Any] = ()
        self._states = states
        self._metrics = metrics

    def get_metric_group(self) -> MetricGroup:
        return self._metrics

    def get_partitioned_state(self, state_descriptor: StateDescriptor) -> Any:
        return self._states.state_of(state_descriptor)

    def merge_partitioned_state(self, state_descriptor: StateDescriptor) -> None:
        """In `on_merge`: join what the merging windows hold in a list, reducing or aggregating state."""
        self.get_partitioned_state(state_descriptor).take_over(self.merging)


_Context: TypeAlias = TriggerContext


class Trigger(ABC, Generic[_T, _W]):
    TriggerContext: TypeAlias = _Context
    OnMergeContext: TypeAlias = _Context

    @abstractmethod
    def on_element(self, element: _T, timestamp: int, window: _W, ctx: _Context) -> TriggerResult: ...

    def on_event_time(self, time: int, window: _W, ctx: _Context) -> TriggerResult:
        return CONTINUE

    def on_processing_time(self, time: int, window: _W, ctx: _Context) -> TriggerResult:
        return CONTINUE

    def can_merge(self) -> bool:
        return False

    def on_merge(self, window: _W, ctx: _Context) -> None:
        """`window` has just been made of several others."""

    def clear(self, window: _W, ctx: _Context) -> None:
        """Delete the window's timers. Its state is removed anyway."""
