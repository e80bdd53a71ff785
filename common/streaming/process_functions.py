"""The functions that also see time: each record's timestamp, the watermark and, on a keyed stream, timers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, Generic, TypeAlias, TypeVar

from tailrace.common.streaming.contexts import JoinContext, ProcessContext
from tailrace.common.streaming.functions import Function, Results

_Key = TypeVar("_Key")
_First = TypeVar("_First")
_Second = TypeVar("_Second")
_Out = TypeVar("_Out")


class _WithContext(Function):
    Context: TypeAlias = ProcessContext


class _WithTimers(_WithContext):
    OnTimerContext: TypeAlias = ProcessContext

    def on_timer(self, timestamp: int, ctx: ProcessContext) -> Results:
        """Called with the timer's key as the current one, when the watermark or the clock reaches `timestamp`."""
        return None


class _OneInput(_WithContext):
    @abstractmethod
    def process_element(self, value: Any, ctx: ProcessContext) -> Results: ...


class _TwoInputs(_WithContext):
    @abstractmethod
    def process_element1(self, value: Any, ctx: ProcessContext) -> Results: ...

    @abstractmethod
    def process_element2(self, value: Any, ctx: ProcessContext) -> Results: ...


class ProcessFunction(_OneInput):
    pass


class KeyedProcessFunction(_OneInput, _WithTimers):
    pass


class CoProcessFunction(_TwoInputs):
    pass


class KeyedCoProcessFunction(_TwoInputs, _WithTimers):
    pass


class BaseBroadcastProcessFunction(_OneInput):
    BaseContext: TypeAlias = ProcessContext
    ReadOnlyContext: TypeAlias = ProcessContext

    @abstractmethod
    def process_broadcast_element(self, value: Any, ctx: ProcessContext) -> Results:
        """Called in every subtask, with no current key."""


class BroadcastProcessFunction(BaseBroadcastProcessFunction, Generic[_First, _Second, _Out]):
    pass


class KeyedBroadcastProcessFunction(BaseBroadcastProcessFunction, _WithTimers, Generic[_Key, _First, _Second, _Out]):
    pass


class ProcessJoinFunction(Function):
    Context: TypeAlias = JoinContext

    @abstractmethod
    def process_element(self, left: Any, right: Any, ctx: JoinContext) -> Results:
        """Called for each pair, as soon as its second record arrives."""


class JoinFunction(Function):
    @abstractmethod
    def join(self, first: Any, second: Any) -> Any: ...


class FlatJoinFunction(Function):
    @abstractmethod
    def join(self, first: Any, second: Any) -> Results: ...


class CoGroupFunction(Function):
    @abstractmethod
    def co_group(self, first: Iterable[Any], second: Iterable[Any]) -> Results:
        """Called with the records of one key and window, even if one stream has none."""
