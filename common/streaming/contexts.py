"""What a process function is given with each record and timer. One object serves every call, so do not keep it."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

from tailrace.common.batch import START_OF_TIME
from tailrace.common.errors import DataError
from tailrace.common.streaming.descriptors import MapStateDescriptor, StateDescriptor
from tailrace.common.streaming.keys import user_key
from tailrace.common.streaming.runtime import KeyedStateStore
from tailrace.common.streaming.states import BroadcastState, ReadOnlyBroadcastState
from tailrace.common.streaming.store import Scope, Shelf, Store, Timers

_NO_KEY = Scope()


class TimeDomain(enum.Enum):
    EVENT_TIME = 0
    PROCESSING_TIME = 1


class TimerService:
    """Timers belong to the current key. Setting one twice sets it once."""

    register_event_time_timer: Callable[[int], None]
    register_processing_time_timer: Callable[[int], None]
    delete_event_time_timer: Callable[[int], None]
    delete_processing_time_timer: Callable[[int], None]

    def __init__(self, store: Store, scope: Scope, now_ms: Callable[[], int], windowed: bool = False) -> None:
        self.watermark = START_OF_TIME
        self.event_timers = Timers(store, "event timers", scope, windowed)
        self.clock_timers = Timers(store, "clock timers", scope, windowed)
        self._now_ms = now_ms
        self.allow_timers(True)

    def allow_timers(self, allowed: bool) -> None:
        # Bound methods, which spare a call for each timer.
        self.register_event_time_timer = self.event_timers.register if allowed else _refuse_timer
        self.register_processing_time_timer = self.clock_timers.register if allowed else _refuse_timer
        self.delete_event_time_timer = self.event_timers.delete if allowed else _refuse_timer
        self.delete_processing_time_timer = self.clock_timers.delete if allowed else _refuse_timer

    def current_processing_time(self) -> int:
        return self._now_ms()

    def current_watermark(self) -> int:
        return self.watermark


def _refuse_timer(timestamp: int) -> None:
    raise DataError("Timers need a keyed stream. Call key_by before this step.")


class TimedContext:
    def __init__(self, timers: TimerService) -> None:
        self.time: Any = None
        self._timers = timers

    def timestamp(self) -> int:
        """That of the record or the timer. As in PyFlink, -2**63 for a record that was never given one."""
        return START_OF_TIME if self.time is None else self.time

    def current_processing_time(self) -> int:
        return self._timers.current_processing_time()

    def current_watermark(self) -> int:
        return self._timers.watermark


class ProcessContext(TimedContext):
    def __init__(self, timers: TimerService, states: KeyedStateStore, keyed: Shelf, broadcast: Shelf) -> None:
        super().__init__(timers)
        self.domain = TimeDomain.EVENT_TIME
        self.broadcasting = False
        self._states = states
        self._scope = states.scope
        self._keyed = keyed
        self._broadcast = broadcast

    def timer_service(self) -> TimerService:
        return self._timers

    def get_current_key(self) -> Any:
        return user_key(self._scope.key)

    def time_domain(self) -> TimeDomain:
        """Of the timer that is firing."""
        return self.domain

    def get_broadcast_state(self, state_descriptor: MapStateDescriptor) -> BroadcastState[Any, Any]:
        """It can be changed only while a broadcast record is processed, so that all subtasks hold the same."""
        kind = BroadcastState if self.broadcasting else ReadOnlyBroadcastState
        return kind(self._broadcast.setdefault(state_descriptor.name, {}), _NO_KEY)  # type: ignore[return-value]

    def apply_to_keyed_state(self, state_descriptor: StateDescriptor, function: Callable[[Any, Any], None]) -> None:
        """Call `function(key, state)` for every key that has this state."""
        state, current = self._states.state_of(state_descriptor), self._scope.key
        for key in list(self._keyed[state_descriptor.name]):
            self._scope.key = key
            function(self.get_current_key(), state)
        self._scope.key = current


class JoinContext(TimedContext):
    """Its own timestamp is the later of the two."""

    left_time = right_time = 0

    def get_left_timestamp(self) -> int:
        return self.left_time

    def get_right_timestamp(self) -> int:
        return self.right_time

    def get_timestamp(self) -> int:
        return self.timestamp()
