"""Keeping a worker within its memory: stored rows go to disk, and a job that still does not fit fails with a reason."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from tailrace.common import config as settings
from tailrace.common.errors import DataError
from tailrace.common.folders import state_folder
from tailrace.common.jobgraph import JobGraph
from tailrace.common.processes import machine_bytes
from tailrace.taskmanager.measuring.state_size import size_of
from tailrace.taskmanager.state.row_store import RowStore
from tailrace.taskmanager.tasks.base import Task

_SHARE_OF_MACHINE = 0.7
_SPILL_AT = 0.7
_LEAST_SPILL_BYTES = 8 << 20
_CHECK_EVERY_S = 0.02
_GRACE_S = 2.0  # Polars' allocator takes about this long to give freed memory back.
_GRACE_BYTES = 256 << 20


class MemoryGuard:
    def __init__(self, graph: JobGraph, tasks: Sequence[Task]) -> None:
        self._limit = settings.WORKER_MEMORY.read(graph.config) or int(
            machine_bytes() * _SHARE_OF_MACHINE / graph.parallelism
        )
        self._folder = settings.SPILL_FOLDER.read(graph.config)
        self._graph, self._tasks = graph, tasks
        self._process = psutil.Process()
        self._next_check = self._last_within_limit = time.monotonic()

    def check(self) -> None:
        if (now := time.monotonic()) < self._next_check:
            return
        self._next_check = now + _CHECK_EVERY_S
        memory = self._process.memory_info()
        used = memory.rss - getattr(memory, "shared", 0)  # Pages of mapped files can be dropped at any time.
        if (used > self._limit * _SPILL_AT and self._spill()) or used <= self._limit:
            self._last_within_limit = time.monotonic()
        elif now - self._last_within_limit > _GRACE_S or used > self._limit + _GRACE_BYTES:
            raise self._out_of_memory(used)

    def _spill(self) -> bool:
        """Whether it has freed anything. Small chunks stay in memory, however many there are."""
        stores = list(RowStore.all)
        if sum(store.spillable_bytes() for store in stores) <= _LEAST_SPILL_BYTES:
            return False
        folder = Path(settings.WORKING_FOLDER.read(self._graph.config), self._folder or state_folder())
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for store in stores:
                store.spill(folder)
        except OSError as error:
            raise DataError(
                f"Stored rows do not fit in memory, and cannot be moved to {folder}: {error.strerror or error}.\n"
                f"  Make room there, or set '{settings.SPILL_FOLDER.name}' to another folder."
            ) from None
        _return_freed_memory()
        return True

    def _out_of_memory(self, used: int) -> DataError:
        size, number = max(
            (size_of(task.context.states.values()).bytes, number) for number, task in enumerate(self._tasks)
        )
        place = self._graph.vertices[number].at
        return DataError(
            f"A worker uses {used >> 20:,} MB with its stored rows on disk, and its limit is {self._limit >> 20:,} MB. "
            f"{self._graph.identities[number].description}{place and f' at {place}'} "
            f"holds the most: about {size >> 20:,} MB.\n"
            f"  Let its keys expire with '{settings.STATE_TTL.name}', use a window or an interval join, "
            f"or raise '{settings.WORKER_MEMORY.name}'."
        )


def _return_freed_memory() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
