from __future__ import annotations

from collections.abc import Callable, Sequence

from tailrace.common.batch import END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.checkpoints.metadata import Metrics, TaskState
from tailrace.common.observations import TaskSample
from tailrace.taskmanager.elements import Barrier, Element, EndOfInput, Idle, Watermark
from tailrace.taskmanager.exchange.routing import Route
from tailrace.taskmanager.measuring import state_size
from tailrace.taskmanager.measuring.stopwatch import Stopwatch
from tailrace.taskmanager.operators import Context


class Task:
    """The sending side, which sources and operators share."""

    def __init__(self, context: Context, on_barrier: Callable[[Task, Barrier], None]) -> None:
        self.context = context
        self.routes: list[Route] = []
        self.ended = False
        self.rows_in = 0
        self.rows_out = 0
        self.busy_ms = 0
        self._blocked = Stopwatch(context.subtask.now_ms)
        self._watermark_out = START_OF_TIME
        self._idle = False
        self._on_barrier = on_barrier

    def has_credit(self) -> bool:
        """Asked only of a task that has work, so the time without credit is its backpressure."""
        has_credit = all(outbox.credit > 0 for route in self.routes for outbox in route.outboxes)
        self._blocked.switch(not has_credit)
        return has_credit

    def emit(self, element: Element) -> None:
        if isinstance(element, Batch):
            if not element.size:
                return
            self.rows_out += element.size
        elif isinstance(element, Barrier):
            self._on_barrier(self, element)
        elif isinstance(element, Watermark):
            self._watermark_out, self._idle = element.time_ms, False
        elif isinstance(element, Idle):
            self._idle = True
        elif isinstance(element, EndOfInput):
            self.ended = True
        for route in self.routes:
            route.send(element)

    def metrics(self) -> Metrics:
        return Metrics(self.rows_in, self.rows_out, dict(+self.context.subtask.counters))

    def sample(self) -> TaskSample:
        context, state = self.context, state_size.size_of(self.context.states.values())
        return TaskSample(
            rows_in=self.rows_in,
            rows_out=self.rows_out,
            busy_ms=self.busy_ms,
            blocked_ms=self._blocked.total_ms(),
            watermark=int(context.watermark),
            watermark_out=END_OF_TIME if self.ended else int(self._watermark_out),
            idle=self._idle,
            ended=self.ended,
            event_time=context.event_time,
            state_entries=state.entries,
            state_bytes=state.bytes,
            counters={name: int(count) for name, count in context.subtask.counters.items() if count},
            lateness=context.lateness.counts(),
        )

    def progress(self) -> TaskState:
        """What a checkpoint keeps of the task itself, apart from its operator's state."""
        return TaskState(self.context.watermark, self.ended, self.metrics())

    def resume(self, subtasks: Sequence[TaskState]) -> None:
        """Go on from the progress of all subtasks of an earlier attempt, of which there may have been any number."""
        for metrics in (each.metrics for each in subtasks if self.context.subtask.index == 0):
            self.rows_in += metrics.rows_in
            self.rows_out += metrics.rows_out
            self.context.subtask.counters.update(metrics.counters)
