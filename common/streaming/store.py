"""Where the state and the timers of a Python function are: in plain dicts, which snapshots cut up by key."""

from __future__ import annotations

import heapq
import pickle
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeAlias

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.batch import END_OF_TIME
from tailrace.common.datatypes import DataType
from tailrace.common.streaming.keys import buckets_of
from tailrace.common.user_code import FAILURES, dumps, user_error

Table: TypeAlias = dict[Any, Any]
Shelf: TypeAlias = dict[Any, Table]
"""Tables by a label, such as a state's name or a timer's time. A table's entries are by key, or by (key, window)."""


class Scope:
    """Which entry of their tables the states and timers now stand for. The operator sets it before each call."""

    __slots__ = ("key",)

    def __init__(self) -> None:
        self.key: Any = None


class Store:
    """A snapshot has a row for each bucket of keys, so it is rescaled like any other keyed state."""

    def __init__(self, owner: str, keyed: bool = True) -> None:
        self.types: Sequence[DataType] = [t.BIGINT] if keyed else []
        self.on_restore: list[Callable[[], None]] = []
        self._owner = owner
        self._shelves: dict[str, Shelf] = {}
        self._windowed: set[str] = set()

    def shelf(self, name: str, windowed: bool = False) -> Shelf:
        if windowed:
            self._windowed.add(name)
        return self._shelves.setdefault(name, {})

    def table(self, name: str) -> Table:
        """For an operator's own use."""
        return self.shelf("operator").setdefault(name, {})

    def __len__(self) -> int:
        return sum(len(table) for shelf in self._shelves.values() for table in shelf.values())

    def snapshot(self) -> pl.DataFrame:
        entries: list[tuple[str, Any, Any, Any]] = []
        keys: list[Any] = []
        for name, shelf in self._shelves.items():
            entries += [(name, label, *entry) for label, table in shelf.items() for entry in table.items()]
            keys += [key[0] if name in self._windowed else key for table in shelf.values() for key in table]
        by_bucket = defaultdict(list)
        for bucket, entry in zip(buckets_of(keys).tolist() if self.types else [0] * len(keys), entries, strict=True):
            by_bucket[bucket].append(entry)
        try:
            pickled = pl.Series("entries", map(dumps, by_bucket.values()), pl.Binary)
        except FAILURES as error:
            raise user_error(error, self._owner, "to have its state pickled for a checkpoint") from None
        return pl.DataFrame([pl.Series("k0", list(by_bucket), pl.Int64), pickled] if self.types else [pickled])

    def restore(self, snapshot: pl.DataFrame) -> None:
        for pickled in snapshot["entries"]:
            for name, label, key, value in pickle.loads(pickled):
                self.shelf(name).setdefault(label, {})[key] = value
        for action in self.on_restore:
            action()


class Timers:
    """At most one timer for each time and entry. Those of one time fire in the order in which they were set."""

    def __init__(self, store: Store, name: str, scope: Scope, windowed: bool = False) -> None:
        self._by_time = store.shelf(name, windowed)
        self._scope = scope
        self._heap: list[int] = []
        """The times. One whose timers were all deleted stays until it surfaces, or until such are the majority."""
        self._firing: Shelf = {}
        """The rest of the round that is under way."""
        store.on_restore.append(self._rebuild_heap)

    def register(self, timestamp: int) -> None:
        if self._firing and self._scope.key in self._firing.get(timestamp, ()):
            return None
        entries = self._by_time.get(timestamp)
        if entries is None:
            if timestamp.__class__ is not int:
                return self.register(int(timestamp))
            self._by_time[timestamp] = {self._scope.key: None}
            heapq.heappush(self._heap, timestamp)
        else:
            entries[self._scope.key] = None
        return None

    def delete(self, timestamp: int) -> None:
        if timestamp in self._firing:
            self._firing[timestamp].pop(self._scope.key, None)
        entries = self._by_time.get(timestamp)
        if entries is not None:
            entries.pop(self._scope.key, None)
            if not entries:
                del self._by_time[timestamp]
                if len(self._heap) > 2 * len(self._by_time) + 1000:
                    self._rebuild_heap()

    def earliest(self) -> int:
        return self._heap[0] if self._heap else END_OF_TIME

    def pop_through(self, limit: int) -> Iterator[tuple[int, Collection[Any]]]:
        """Each time that is due, and its entries.

        As in PyFlink, timers fire in rounds: one that is set meanwhile waits for all that were due before.
        """
        heap = self._heap
        while heap and heap[0] <= limit:
            self._firing = {}
            while heap and heap[0] <= limit:
                if entries := self._by_time.pop(time := heapq.heappop(heap), None):
                    self._firing[time] = entries
            for time in list(self._firing):
                yield time, self._firing.pop(time)

    def _rebuild_heap(self) -> None:
        self._heap[:] = sorted(self._by_time)
