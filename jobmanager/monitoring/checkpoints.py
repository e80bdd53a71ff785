"""A job's recent checkpoints."""

from __future__ import annotations

from collections import Counter, deque
from dataclasses import dataclass
from typing import Literal

from tailrace.common import messages
from tailrace.common.observations import CheckpointReport, Checkpoints
from tailrace.jobmanager.scheduler.orders import Stored

_KEPT = 20


@dataclass
class _Entry:
    barrier: messages.InjectBarrier
    began_ms: int
    ended_ms: int | None = None
    acknowledged: int = 0
    size_bytes: int = 0
    status: Literal["running", "completed", "failed"] = "running"
    error: str = ""

    def report(self, now_ms: int) -> CheckpointReport:
        duration_ms = (now_ms if self.ended_ms is None else self.ended_ms) - self.began_ms
        return CheckpointReport(
            self.barrier.checkpoint, self.status, now_ms - self.began_ms, duration_ms, self.size_bytes, self.error
        )


class CheckpointLog:
    def __init__(self) -> None:
        self.subtasks = 0
        self._entries: deque[_Entry] = deque(maxlen=_KEPT)
        self._running: _Entry | None = None
        self._counts: Counter[str] = Counter()

    def begin(self, barrier: messages.InjectBarrier, now_ms: int) -> None:
        """Called for each worker that the barrier is sent to."""
        if self._running is None or self._running.barrier != barrier:
            self.abandon(now_ms)
            self._running = _Entry(barrier, now_ms)
            self._entries.append(self._running)

    def acknowledge(self, report: messages.Acknowledged, now_ms: int) -> None:
        if not self._running or self._running.barrier.checkpoint != report.checkpoint:
            return
        self._running.acknowledged += 1
        for table in (table for task in report.tasks for table in task.tables):
            self._running.size_bytes += table.file.size + sum(file.size for store in table.stores for file in store)
        if report.error:
            self._conclude(self._running, report.error, now_ms)

    def stored(self, stored: Stored, now_ms: int) -> None:
        if self._running and self._running.acknowledged == self.subtasks:
            self._conclude(self._running, stored.error, now_ms)

    def abandon(self, now_ms: int) -> None:
        """A last checkpoint that has nothing to commit is complete without being stored."""
        if self._running:
            complete = self._running.barrier.last and self._running.acknowledged == self.subtasks
            self._conclude(self._running, "" if complete else "It was cut short.", now_ms)

    def report(self, now_ms: int) -> Checkpoints:
        recent = [entry.report(now_ms) for entry in self._entries]
        return Checkpoints(self._counts["completed"], self._counts["failed"], recent)

    def _conclude(self, entry: _Entry, error: str, now_ms: int) -> None:
        entry.status, entry.ended_ms, entry.error = "failed" if error else "completed", now_ms, error
        self._counts[entry.status] += 1
        self._running = None
