"""From the running totals that workers send, to rates and shares."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common.batch import END_OF_TIME, START_OF_TIME
from tailrace.common.messages import LATE_ROWS
from tailrace.common.observations import Figures, TaskSample, WorkerSample

_SPAN_MS = 3_000


class WorkerTrail:
    """A worker's latest sample, and one that is a few seconds older to compare it with."""

    def __init__(self, first: WorkerSample, restored: bool) -> None:
        """Restored tasks do not count from 0."""
        self.latest = first
        self._older = self._newer = first if restored else None

    def add(self, sample: WorkerSample) -> None:
        if self.latest.age_ms - (self._newer.age_ms if self._newer else 0) >= _SPAN_MS:
            self._older, self._newer = self._newer, self.latest
        self.latest = sample

    def figures(self, vertex: int) -> Figures:
        now, older = self.latest.tasks[vertex], self._older
        span_ms = max(self.latest.age_ms - (older.age_ms if older else 0), 1)
        before = _totals(older.tasks[vertex]) if older else (0, 0, 0, 0)
        rows_in, rows_out, busy, blocked = ((a - b) / span_ms for a, b in zip(_totals(now), before, strict=True))
        return Figures(
            rows_in=now.rows_in,
            rows_out=now.rows_out,
            rows_in_per_s=1000 * rows_in,
            rows_out_per_s=1000 * rows_out,
            busy=min(busy, 1.0),
            backpressure=min(blocked, 1.0),
            watermark_ms=now.watermark if START_OF_TIME < now.watermark < END_OF_TIME else None,
            next_due_ms=now.waits_for,
            state_entries=now.state_entries,
            state_bytes=now.state_bytes,
            late_rows=now.counters.get(LATE_ROWS, 0),
            idle=now.idle,
            ended=now.ended,
        )


def together(subtasks: Sequence[Figures]) -> Figures:
    unfinished = [each for each in subtasks if not each.ended]
    active = [each.watermark_ms for each in unfinished if not each.idle]
    counting = active or [each.watermark_ms for each in unfinished if each.watermark_ms is not None]
    known = [] if None in counting else [each for each in counting if each is not None]
    return Figures(
        rows_in=sum(each.rows_in for each in subtasks),
        rows_out=sum(each.rows_out for each in subtasks),
        rows_in_per_s=sum(each.rows_in_per_s for each in subtasks),
        rows_out_per_s=sum(each.rows_out_per_s for each in subtasks),
        busy=max(each.busy for each in subtasks),
        backpressure=max(each.backpressure for each in subtasks),
        watermark_ms=(min if active else max)(known, default=None),
        next_due_ms=min((each.next_due_ms for each in subtasks if each.next_due_ms is not None), default=None),
        state_entries=sum(each.state_entries for each in subtasks),
        state_bytes=sum(each.state_bytes for each in subtasks),
        late_rows=sum(each.late_rows for each in subtasks),
        idle=bool(unfinished) and not active,
        ended=not unfinished,
    )


def _totals(task: TaskSample) -> tuple[int, int, int, int]:
    return task.rows_in, task.rows_out, task.busy_ms + task.waiting_ms, task.blocked_ms
