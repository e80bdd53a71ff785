"""Assigners: which windows a record belongs to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

from tailrace.common.errors import DataError, SqlError
from tailrace.common.streaming import triggers, windows
from tailrace.common.streaming.descriptors import ValueStateDescriptor
from tailrace.common.streaming.functions import method_of
from tailrace.common.streaming.runtime import RuntimeContext
from tailrace.common.streaming.triggering import Trigger
from tailrace.common.streaming.triggers import positive_count
from tailrace.common.streaming.windows import CountWindow, GlobalWindow, TimeWindow
from tailrace.common.time import Length, millis

_T = TypeVar("_T")
_W = TypeVar("_W")


class AssignerContext:
    def __init__(self, runtime_context: RuntimeContext, now_ms: Callable[[], int]) -> None:
        self.get_current_processing_time = now_ms
        self._runtime_context = runtime_context

    def get_runtime_context(self) -> RuntimeContext:
        return self._runtime_context


class WindowAssigner(ABC, Generic[_T, _W]):
    WindowAssignerContext: TypeAlias = AssignerContext

    @abstractmethod
    def assign_windows(self, element: _T, timestamp: int, context: AssignerContext) -> Collection[_W]: ...

    @abstractmethod
    def get_default_trigger(self, env: object) -> Trigger[Any, Any]: ...

    @abstractmethod
    def is_event_time(self) -> bool: ...


class MergingWindowAssigner(WindowAssigner[_T, _W]):
    MergeCallback: TypeAlias = windows.MergeCallback

    @abstractmethod
    def merge_windows(self, windows: Iterable[_W], callback: windows.MergeCallback[_W]) -> None: ...


class _ByTime(WindowAssigner[Any, TimeWindow]):
    _event_time: ClassVar[bool] = True

    def get_default_trigger(self, env: object) -> Trigger[Any, Any]:
        return triggers.EventTimeTrigger() if self._event_time else triggers.ProcessingTimeTrigger()

    def is_event_time(self) -> bool:
        return self._event_time

    def _time(self, timestamp: int | None, context: AssignerContext) -> int:
        if not self._event_time:
            return context.get_current_processing_time()
        if timestamp is None:
            raise no_timestamp()
        return timestamp


def no_timestamp() -> DataError:
    return DataError(
        "The record has no timestamp, which event time needs. Call assign_timestamps_and_watermarks earlier, "
        "with a strategy that has a timestamp assigner."
    )


class FixedWindows(_ByTime):
    def __init__(self, size: Length, slide: Length, offset: Length | None = None) -> None:
        self.size = millis(size, "The size of a window", least=1)
        self.slide = millis(slide, "The slide of a window", least=1)
        self.offset = millis(offset or 0, "The offset of a window")
        if abs(self.offset) >= self.slide:
            raise SqlError(f"The offset, {self.offset} ms, must be less than the {self.slide} ms between windows.")

    def assign_windows(self, element: Any, timestamp: int, context: AssignerContext) -> list[TimeWindow]:
        time = self._time(timestamp, context)
        latest = TimeWindow.get_window_start_with_offset(time, self.offset, self.slide)
        return [TimeWindow(start, start + self.size) for start in range(latest, time - self.size, -self.slide)]


class _Sliding(FixedWindows):
    @classmethod
    def of(cls, size: Length, slide: Length, offset: Length | None = None) -> Self:
        return cls(size, slide, offset)


class _Tumbling(FixedWindows):
    def __init__(self, size: Length, offset: Length | None = None) -> None:
        super().__init__(size, size, offset)

    @classmethod
    def of(cls, size: Length, offset: Length | None = None) -> Self:
        return cls(size, offset)


class TumblingEventTimeWindows(_Tumbling):
    pass


class TumblingProcessingTimeWindows(_Tumbling):
    _event_time = False


class SlidingEventTimeWindows(_Sliding):
    pass


class SlidingProcessingTimeWindows(_Sliding):
    _event_time = False


class SessionWindowTimeGapExtractor(ABC):
    @abstractmethod
    def extract(self, element: Any) -> int:
        """The gap after this record, in milliseconds."""


class SessionWindows(_ByTime, MergingWindowAssigner[Any, TimeWindow]):
    def __init__(self, session_gap: Length | SessionWindowTimeGapExtractor | Callable[[Any], int]) -> None:
        fixed = isinstance(session_gap, Length)
        self._gap_ms = millis(session_gap, "The gap of a session", least=1) if fixed else 0  # type: ignore[arg-type]
        self._gap_after = None if fixed else method_of(session_gap, "extract")

    @classmethod
    def with_gap(cls, size: Length) -> Self:
        return cls(size)

    @classmethod
    def with_dynamic_gap(cls, extractor: SessionWindowTimeGapExtractor | Callable[[Any], int]) -> Self:
        return cls(extractor)

    def assign_windows(self, element: Any, timestamp: int, context: AssignerContext) -> list[TimeWindow]:
        time = self._time(timestamp, context)
        gap_ms = millis(self._gap_after(element), "The gap of a session", least=1) if self._gap_after else self._gap_ms
        return [TimeWindow(time, time + gap_ms)]

    def merge_windows(self, windows: Iterable[TimeWindow], callback: windows.MergeCallback[TimeWindow]) -> None:
        TimeWindow.merge_windows(windows, callback)


class EventTimeSessionWindows(SessionWindows):
    pass


class ProcessingTimeSessionWindows(SessionWindows):
    _event_time = False


DynamicEventTimeSessionWindows = EventTimeSessionWindows
DynamicProcessingTimeSessionWindows = ProcessingTimeSessionWindows


class CountSlidingWindowAssigner(WindowAssigner[Any, CountWindow]):
    """A window fires when it is full. Those that are not full when the input ends never do."""

    _SEEN = ValueStateDescriptor("records seen by the count windows")

    def __init__(self, window_size: int, window_slide: int | None = None) -> None:
        self._size = positive_count(window_size)
        self._slide = positive_count(window_size if window_slide is None else window_slide)

    @classmethod
    def of(cls, window_size: int, window_slide: int | None = None) -> Self:
        return cls(window_size, window_slide)

    def assign_windows(self, element: Any, timestamp: int, context: AssignerContext) -> list[CountWindow]:
        state = context.get_runtime_context().get_state(self._SEEN)
        seen = state.value() or 0
        state.update(seen + 1)
        return list(map(CountWindow, range(seen // self._slide, max((seen - self._size) // self._slide, -1), -1)))

    def get_default_trigger(self, env: object) -> Trigger[Any, Any]:
        return triggers.PurgingTrigger(triggers.CountTrigger(self._size))

    def is_event_time(self) -> bool:
        return False


class CountTumblingWindowAssigner(CountSlidingWindowAssigner):
    pass


class GlobalWindows(WindowAssigner[Any, GlobalWindow]):
    """One window for each key, which fires only if it is given a trigger."""

    @staticmethod
    def create() -> GlobalWindows:
        return GlobalWindows()

    def assign_windows(self, element: Any, timestamp: int, context: AssignerContext) -> list[GlobalWindow]:
        return [GlobalWindow()]

    def get_default_trigger(self, env: object) -> Trigger[Any, Any]:
        return triggers.NeverTrigger()

    def is_event_time(self) -> bool:
        return False
