from __future__ import annotations

from collections.abc import Callable, Sequence

from tailrace.common.batch import Batch
from tailrace.common.checkpoints.metadata import Metrics, TaskState
from tailrace.taskmanager.elements import Barrier, Element, EndOfInput
from tailrace.taskmanager.exchange.routing import Route
from tailrace.taskmanager.operators import Context


class Task:
    """The sending side, which sources and operators share."""

    def __init__(self, context: Context, on_barrier: Callable[[Task, Barrier], None]) -> None:
        self.context = context
        self.routes: list[Route] = []
        self.ended = False
        self.rows_in = 0
        self.rows_out = 0
        self._on_barrier = on_barrier

    def has_credit(self) -> bool:
        return all(outbox.credit > 0 for route in self.routes for outbox in route.outboxes)

    def emit(self, element: Element) -> None:
        if isinstance(element, Batch):
            if not element.size:
                return
            self.rows_out += element.size
        elif isinstance(element, Barrier):
            self._on_barrier(self, element)
        elif isinstance(element, EndOfInput):
            self.ended = True
        for route in self.routes:
            route.send(element)

    def metrics(self) -> Metrics:
        return Metrics(self.rows_in, self.rows_out, dict(+self.context.subtask.counters))

    def progress(self) -> TaskState:
        """What a checkpoint keeps of the task itself, apart from its operator's state."""
        return TaskState(self.context.watermark, self.ended, self.metrics())

    def resume(self, subtasks: Sequence[TaskState]) -> None:
        """Go on from the progress of all subtasks of an earlier attempt, of which there may have been any number."""
        for metrics in (each.metrics for each in subtasks if self.context.subtask.index == 0):
            self.rows_in += metrics.rows_in
            self.rows_out += metrics.rows_out
            self.context.subtask.counters.update(metrics.counters)
