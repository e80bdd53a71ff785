"""Running readers that wait for a network on helper threads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from tailrace.common.batch import END_OF_TIME, Batch
from tailrace.common.connectors import Reader, Subtask

_MOST_BATCHES = 4


class Fetchers:
    """What the readers of one source share. However many they are, only a few batches are fetched or waiting."""

    def __init__(self, in_order: bool) -> None:
        self.threads = ThreadPoolExecutor(_MOST_BATCHES, "read")
        self.free = _MOST_BATCHES
        self.readers: dict[Reader, None] = {}
        self._in_order = in_order

    def must_wait(self, reader: Reader) -> bool:
        """The changes in one file must not overtake those in an earlier one, which happens to be slower."""
        return self._in_order and reader is not next(iter(self.readers))


class ReadAhead(Reader):
    has_backlog = True

    def __init__(self, open_reader: Callable[[Subtask], Reader], fetchers: Fetchers, subtask: Subtask) -> None:
        self._subtask, self._fetchers = subtask, fetchers
        self._counters: Counter[str] = Counter()
        self._remarks: list[str] = []
        self._reader = open_reader(replace(subtask, counters=self._counters, remark=self._remarks.append))
        self._position, self._share = self._reader.position(), 0.0
        self._fetch: Future[Batch | None] | None = None
        fetchers.readers[self] = None

    @property
    def ready_at_ms(self) -> int:  # type: ignore[override]
        ready = self._fetch.done() if self._fetch else self._fetchers.free and not self._fetchers.must_wait(self)
        return 0 if ready else END_OF_TIME

    def position(self) -> Any:
        return self._position

    def share_read(self) -> float:
        return self._share

    def read(self, small: bool) -> Batch | None:
        if self.ready_at_ms:
            return None
        if self._fetch is None:
            self._start(small)
            return None
        batch, self._fetch = self._fetch.result(), None
        self._fetchers.free += 1
        self._position, self._share = self._reader.position(), self._reader.share_read()
        self.finished = self._reader.finished
        self._subtask.counters.update(self._counters)
        self._counters.clear()
        while self._remarks:
            self._subtask.remark(self._remarks.pop(0))
        # Where readers have to take turns, the source chooses the next: the one that is furthest behind.
        if not self.finished and len(self._fetchers.readers) <= _MOST_BATCHES:
            self._start(small=False)
        return batch

    def close(self) -> None:
        self._fetchers.readers.pop(self, None)
        if self._fetch:
            self._fetch.add_done_callback(lambda _: self._reader.close())
        else:
            self._reader.close()

    def _start(self, small: bool) -> None:
        self._fetchers.free -= 1
        self._fetch = self._fetchers.threads.submit(self._reader.read, small)
        self._fetch.add_done_callback(lambda _: self._subtask.wake())
