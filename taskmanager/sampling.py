"""Telling the job manager, now and then, what a worker's tasks are doing."""

from __future__ import annotations

from collections.abc import Callable

from tailrace.common import messages
from tailrace.common.observations import TaskSample, WorkerSample
from tailrace.taskmanager.dataflow import Dataflow

SAMPLE_EVERY_MS = 500


class Sampler:
    def __init__(
        self,
        deploy: messages.Deploy,
        dataflow: Dataflow,
        now_ms: Callable[[], int],
        report: Callable[[messages.Message], None],
    ) -> None:
        self._identity = (deploy.job, deploy.attempt, deploy.subtask)
        self._dataflow = dataflow
        self._now_ms = now_ms
        self._report = report
        self._due_at_ms = now_ms() + SAMPLE_EVERY_MS

    def report_if_due(self) -> int:
        """Returns when the next sample is due."""
        if self._due_at_ms <= (now_ms := self._now_ms()):
            self._due_at_ms = now_ms + SAMPLE_EVERY_MS
            tasks = [TaskSample(task.rows_in, task.rows_out) for task in self._dataflow.tasks]
            self._report(messages.Sampled(*self._identity, WorkerSample(tasks)))
        return self._due_at_ms
