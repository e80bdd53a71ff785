"""The checkpoint coordinator: when to inject a barrier, and when sinks may commit."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from tailrace.common import messages
from tailrace.common.batch import END_OF_TIME


class CheckpointCoordinator:
    """One checkpoint at a time: a barrier, an acknowledgement from every subtask, and then the commit.

    With no interval there is only the last checkpoint, which makes a bounded job all or nothing.
    """

    def __init__(self, subtasks: int, interval_ms: int, now_ms: int) -> None:
        self.completed = 0
        self.committing = False
        self.finished = False
        self._subtasks = subtasks
        self._interval_ms = interval_ms
        self._next_ms = now_ms + interval_ms if interval_ms else END_OF_TIME
        self._drained: set[int] = set()
        self._barrier: messages.InjectBarrier | None = None
        self._acknowledged: dict[int, dict[int, Any]] = {}

    def due_at_ms(self) -> int:
        if self._barrier or self.finished:
            return END_OF_TIME
        return 0 if len(self._drained) == self._subtasks else self._next_ms

    def trigger(self, now_ms: int) -> messages.InjectBarrier | None:
        """The barrier to inject everywhere, if one is due."""
        if now_ms < self.due_at_ms():
            return None
        self._next_ms = now_ms + self._interval_ms
        self._barrier = messages.InjectBarrier(self.completed + 1, last=len(self._drained) == self._subtasks)
        self._acknowledged = {}
        return self._barrier

    def handle(self, report: messages.Report) -> messages.CommitSinks | None:
        """The order to commit, once it is safe. A stale or repeated report changes nothing."""
        barrier = self._barrier
        match report:
            case messages.Drained():
                self._drained.add(report.subtask)
            case messages.Acknowledged() if barrier and report.checkpoint == barrier.checkpoint and not self.committing:
                self._acknowledged[report.subtask] = report.prepared
                if len(self._acknowledged) == self._subtasks:
                    self.completed, self.committing = barrier.checkpoint, True
                    return messages.CommitSinks(barrier.checkpoint, barrier.last, self._prepared_by_sink())
            case messages.Committed() if barrier and report.checkpoint == barrier.checkpoint and self.committing:
                self.committing, self.finished, self._barrier = False, barrier.last, None
        return None

    def _prepared_by_sink(self) -> dict[int, list[Any]]:
        by_sink = defaultdict(list)
        for _, prepared in sorted(self._acknowledged.items()):
            for sink, data in prepared.items():
                by_sink[sink].append(data)
        return dict(by_sink)
