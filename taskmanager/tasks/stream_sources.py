"""Collections and Python sources, behind the interface that connectors have."""

from __future__ import annotations

import pickle
import reprlib
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tailrace.common.batch import END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.connectors import Reader, Source, Subtask
from tailrace.common.errors import DataError
from tailrace.common.plan.streams import StreamSource
from tailrace.common.streaming.endpoints import IDLE, WATERMARK, SourceContext, SourceFunction, SourceStopped
from tailrace.common.streaming.records import BATCH_RECORDS, Records, detached
from tailrace.common.user_code import FAILURES, dumps, user_error
from tailrace.taskmanager.elements import Idle, Watermark
from tailrace.taskmanager.operators import Context
from tailrace.taskmanager.operators.streams.base import UserFunction

_POLL_MS = 2
_LONGEST_POLL_MS = 20
_READ_FOR_S = 0.02
_CANCEL_WAIT_S = 1.0


class SignallingReader(Reader):
    def signals(self) -> list[Watermark | Idle]:
        """Those that follow what was last read."""
        raise NotImplementedError


def stream_source(op: StreamSource, context: Context) -> Source:
    user = UserFunction(op, context)
    if isinstance(user.function, Source):
        return user.function
    if isinstance(user.function, list):
        return _Collection(user)
    kind = _Running if isinstance(user.function, SourceFunction) else _Replayable
    source = kind(user, context.subtask)
    source.bounded = op.bounded
    return source


class _Collection(Source, Reader):
    """It comes as pickled pieces, each of which is opened only when its turn comes."""

    def __init__(self, user: UserFunction) -> None:
        self._user = user
        self._next = 0

    def splits(self, parallelism: int) -> list[Any]:
        return [None] if self._user.function else []

    def name_of(self, split: Any) -> str:
        return "the collection"

    def share_read(self) -> float:
        return self._next / len(self._user.function)

    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        self._next = position or 0
        return self

    def position(self) -> int:
        return self._next

    def read(self, small: bool) -> Batch | None:
        pieces = self._user.function[self._next : self._next + 1]
        self._next += len(pieces)
        self.finished = self._next == len(self._user.function)
        return Records.of(self._user.call("to load on a worker", pickle.loads, *pieces)) if pieces else None


class _Running(Source, SignallingReader):
    """A SourceFunction, on a thread of its own."""

    replayable = False

    def __init__(self, user: UserFunction, subtask: Subtask) -> None:
        self._user = user
        self._subtask = subtask
        self._ctx = SourceContext()
        self._thread = threading.Thread(target=self._run, daemon=True, name=user.name)
        self._failure: BaseException | None = None
        self._watermark = START_OF_TIME
        self._idle = self._has_news = False
        self._wait_ms = _POLL_MS

    def splits(self, parallelism: int) -> list[Any]:
        return list(range(self._subtask.parallelism))

    def name_of(self, split: Any) -> str:
        return f"subtask {split} of {self._user.name}"

    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        self._thread.start()
        return self

    def position(self) -> None:
        return None

    def read(self, small: bool) -> Batch | None:
        running, waiting, before = self._thread.is_alive(), self._ctx.waiting, self._watermark
        values, times, stamps, count = [], [], [], min(len(waiting), BATCH_RECORDS)
        self._has_news = count > 0
        for _ in range(count):
            item, item_time = waiting.popleft()
            self._idle = item is IDLE
            if item is WATERMARK:
                self._watermark = min(max(self._watermark, item_time or 0), END_OF_TIME)
            elif item is not IDLE:
                values.append(item)
                times.append(item_time)
                stamps.append(self._watermark)
        self._ctx.room.set()
        if not (running or values or waiting):
            if self._failure:
                raise user_error(self._failure, self._user.name, "in `run`")
            self.finished = True
        self._wait_ms = _POLL_MS if values else min(self._wait_ms + 1, _LONGEST_POLL_MS)
        self.ready_at_ms = 0 if waiting else self._subtask.now_ms() + self._wait_ms
        moved = np.array(stamps, np.int64) if stamps and stamps[-1] > before else None
        return Records.of(self._user.conformed(values), times if times.count(None) < len(times) else None, moved)

    def signals(self) -> list[Watermark | Idle]:
        if not self._has_news:
            return []
        return [Watermark(self._watermark), Idle()] if self._idle else [Watermark(self._watermark)]

    def close(self) -> None:
        self._ctx.stopped = True
        self._ctx.room.set()
        if self._thread.is_alive():
            self._user.call("in `cancel`", self._user.function.cancel)
            self._thread.join(_CANCEL_WAIT_S)
        self._user.close()

    def _run(self) -> None:
        try:
            self._user.function.run(self._ctx)
        except SourceStopped:
            pass
        except BaseException as error:
            self._failure = error


class _Replayable(Source):
    """Splits and positions may be any objects, so they travel pickled."""

    def __init__(self, user: UserFunction, subtask: Subtask) -> None:
        self.user = user
        self.open_readers = 0

    def splits(self, parallelism: int) -> list[Any]:
        return self.user.call("in `splits`", lambda: list(map(dumps, self.user.function.splits())))  # type: ignore[no-any-return]

    def name_of(self, split: Any) -> str:
        return f"the split {reprlib.repr(pickle.loads(split))} of {self.user.name}"

    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        self.open_readers += 1
        return _Replay(self, pickle.loads(split), position and pickle.loads(position), subtask)


class _Replay(Reader):
    def __init__(self, source: _Replayable, split: Any, position: Any, subtask: Subtask) -> None:
        self._source = source
        self._split = split
        self._position = position
        self._subtask = subtask
        self._items: Iterator[Any] | None = None

    def position(self) -> Any:
        return self._source.user.call("to have its position pickled", dumps, self._position)

    def read(self, small: bool) -> Batch | None:
        user, values, deadline = self._source.user, [], time.monotonic() + _READ_FOR_S
        try:
            self._items = self._items or iter(user.function.read(self._split, self._position))
            for item in self._items:
                if item is None:
                    self.ready_at_ms = self._subtask.now_ms() + _LONGEST_POLL_MS
                    break
                if type(item) is not tuple or len(item) != 2:
                    raise DataError(f"`read` must yield pairs of a record and a position, but gave {item!r}.")
                values.append(detached(item[0]))
                self._position = item[1]
                if len(values) == BATCH_RECORDS or time.monotonic() > deadline:
                    break
            else:
                self.finished = True
            self._position = detached(self._position)
        except FAILURES as error:
            raise user_error(error, user.name, "reading after the position", self._position) from None
        return Records.of(user.conformed(values))

    def close(self) -> None:
        self._items = None
        self._source.open_readers -= 1
        if not self._source.open_readers:
            self._source.user.close()
