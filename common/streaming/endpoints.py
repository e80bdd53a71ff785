"""Sources and sinks in plain Python."""

from __future__ import annotations

import itertools
import threading
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from tailrace.common.streaming.contexts import TimedContext
from tailrace.common.streaming.functions import Function
from tailrace.common.streaming.records import BATCH_RECORDS, detached
from tailrace.common.streaming.runtime import RuntimeContext
from tailrace.common.watermark_strategy import Watermark

IDLE = object()
WATERMARK = object()


class SourceStopped(BaseException):
    """Ends a source that goes on emitting after it was cancelled."""


class SourceContext:
    """Carries what a source emits from its thread to the worker's. Emitting waits while the job is behind."""

    def __init__(self) -> None:
        self.waiting: deque[tuple[Any, int | None]] = deque()
        """Records, or the markers IDLE and WATERMARK, each with its time."""
        self.room = threading.Event()
        self.stopped = False
        self._lock = threading.RLock()

    def collect(self, element: Any) -> None:
        self._put(detached(element), None)

    def collect_with_timestamp(self, element: Any, timestamp: int) -> None:
        self._put(detached(element), int(timestamp))

    def emit_watermark(self, watermark: Watermark | int) -> None:
        self._put(WATERMARK, int(watermark.timestamp if isinstance(watermark, Watermark) else watermark))

    def mark_as_temporarily_idle(self) -> None:
        self._put(IDLE, None)

    def get_checkpoint_lock(self) -> threading.RLock:
        """For programs that take it by habit. Checkpoints keep nothing of a SourceFunction."""
        return self._lock

    def _put(self, item: Any, time: int | None) -> None:
        while len(self.waiting) >= 2 * BATCH_RECORDS and not self.stopped:
            self.room.wait()
            self.room.clear()
        if self.stopped:
            raise SourceStopped
        self.waiting.append((item, time))


_SourceContext: TypeAlias = SourceContext


class SourceFunction(Function):
    """The simplest source. After a failure it runs again from its start: see ReplayableSource for one that resumes."""

    SourceContext: TypeAlias = _SourceContext

    @abstractmethod
    def run(self, ctx: _SourceContext) -> None:
        """Emit records through `ctx`. It has a thread of its own, so it may block. Its return ends the stream."""

    def cancel(self) -> None:
        """Called from another thread, to make `run` return."""


class ParallelSourceFunction(SourceFunction):
    """Every subtask runs it. The context that `open` gets says which one this is."""


class ReplayableSource(Function):
    """A source that can go on from a position, which checkpoints keep. So no record is lost or counted twice."""

    bounded = True
    """Set it to False if the source never ends, so that sinks commit as the job goes."""

    def splits(self) -> Sequence[Any]:
        """The parts that can be read side by side, such as the shards of a queue."""
        return [None]

    @abstractmethod
    def read(self, split: Any, position: Any) -> Iterable[tuple[Any, Any] | None]:
        """Yield each record after `position`, paired with the position after it. At the start, `position` is None.

        This runs on the worker's own thread. When there is nothing to read just now, yield None instead of waiting.
        """


class NumberSequence(ReplayableSource):
    def __init__(self, numbers: range) -> None:
        self._numbers = numbers
        self._parts = 1

    def open(self, runtime_context: RuntimeContext) -> None:
        self._parts = runtime_context.get_number_of_parallel_subtasks()

    def splits(self) -> list[range]:
        start, count = self._numbers.start, max(self._numbers.stop - self._numbers.start, 0)
        bounds = (start + count * part // self._parts for part in range(self._parts + 1))
        return list(itertools.starmap(range, itertools.pairwise(bounds)))

    def read(self, split: range, position: int | None) -> Iterable[tuple[int, int]]:
        rest = split if position is None else range(position + 1, split.stop)
        return zip(rest, rest, strict=True)


class SinkFunction(Function):
    """After a failure, it is given the records since the last checkpoint again."""

    Context: TypeAlias = TimedContext

    @abstractmethod
    def invoke(self, value: Any, context: TimedContext) -> None:
        """It may leave out the second parameter."""

    def flush(self) -> None:
        """Make all records so far durable. Called before each checkpoint completes, and at the end."""
