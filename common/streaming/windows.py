"""Windows, and the functions that are called when one fires."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeAlias, TypeVar

from tailrace.common.batch import END_OF_TIME
from tailrace.common.streaming.contexts import TimerService
from tailrace.common.streaming.functions import Function, Results
from tailrace.common.streaming.runtime import KeyedStateStore

_In = TypeVar("_In")
_Out = TypeVar("_Out")
_Key = TypeVar("_Key")
_W = TypeVar("_W")


class Window(ABC):
    """Windows are compared and hashed by content."""

    __slots__ = ()

    @abstractmethod
    def max_timestamp(self) -> int: ...


class _Unchanging(Window):
    __slots__ = ()

    def max_timestamp(self) -> int:
        return END_OF_TIME

    def __deepcopy__(self, memo: object) -> Self:
        return self


@dataclass(unsafe_hash=True, order=True, slots=True)
class TimeWindow(_Unchanging):
    """From `start` up to, but not including, `end`."""

    start: int
    end: int

    def max_timestamp(self) -> int:
        return self.end - 1

    def intersects(self, other: TimeWindow) -> bool:
        """Windows that touch count too."""
        return self.start <= other.end and other.start <= self.end

    def cover(self, other: TimeWindow) -> TimeWindow:
        return TimeWindow(min(self.start, other.start), max(self.end, other.end))

    @staticmethod
    def get_window_start_with_offset(timestamp: int, offset: int, window_size: int) -> int:
        return timestamp - (timestamp - offset) % window_size

    @staticmethod
    def merge_windows(windows: Iterable[TimeWindow], callback: MergeCallback[TimeWindow]) -> None:
        """Tell `callback` of each group of windows that overlap."""
        groups: list[tuple[list[TimeWindow], TimeWindow]] = []
        for window in sorted(windows):
            members, cover = groups.pop() if groups and groups[-1][1].intersects(window) else ([], window)
            groups.append(([*members, window], cover.cover(window)))
        for members, cover in groups:
            if len(members) > 1:
                callback.merge(members, cover)


@dataclass(unsafe_hash=True, slots=True)
class CountWindow(_Unchanging):
    id: int


@dataclass(unsafe_hash=True, repr=False, slots=True)
class GlobalWindow(_Unchanging):
    @staticmethod
    def get() -> GlobalWindow:
        return GlobalWindow()

    def __repr__(self) -> str:
        return "GlobalWindow"


class MergeCallback(Generic[_W]):
    def __init__(self) -> None:
        self.merges: list[tuple[list[_W], _W]] = []

    def merge(self, to_be_merged: Iterable[_W], merge_result: _W) -> None:
        self.merges.append((list(to_be_merged), merge_result))


class WindowContext(Generic[_W]):
    def __init__(self, timers: TimerService, per_window: KeyedStateStore, per_key: KeyedStateStore) -> None:
        self._timers = timers
        self._per_window = per_window
        self._per_key = per_key

    def window(self) -> _W:
        return self._per_window.scope.key[1]  # type: ignore[no-any-return]

    def current_processing_time(self) -> int:
        return self._timers.current_processing_time()

    def current_watermark(self) -> int:
        return self._timers.watermark

    def window_state(self) -> KeyedStateStore:
        """State for this key and window. It is removed with the window."""
        return self._per_window

    def global_state(self) -> KeyedStateStore:
        """State for this key, across its windows."""
        return self._per_key


class WindowFunction(Function, Generic[_In, _Out, _Key, _W]):
    @abstractmethod
    def apply(self, key: _Key, window: _W, inputs: Iterable[_In]) -> Results: ...


class AllWindowFunction(Function, Generic[_In, _Out, _W]):
    @abstractmethod
    def apply(self, window: _W, inputs: Iterable[_In]) -> Results: ...


class _WithWindowContext(Function):
    Context: TypeAlias = WindowContext

    def clear(self, context: WindowContext[Any]) -> None:
        """Called when a window is removed."""


class ProcessWindowFunction(_WithWindowContext, Generic[_In, _Out, _Key, _W]):
    @abstractmethod
    def process(self, key: _Key, context: WindowContext[_W], elements: Iterable[_In]) -> Results: ...


class ProcessAllWindowFunction(_WithWindowContext, Generic[_In, _Out, _W]):
    @abstractmethod
    def process(self, context: WindowContext[_W], elements: Iterable[_In]) -> Results: ...
