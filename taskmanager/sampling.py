"""Telling the job manager, now and then, what a worker's tasks are doing."""

from __future__ import annotations

from collections.abc import Callable

from tailrace.common import messages
from tailrace.common.batch import END_OF_TIME
from tailrace.common.observations import WorkerSample
from tailrace.taskmanager.dataflow import Dataflow

SAMPLE_EVERY_MS = 500
_TASK_SAMPLES_PER_MS = 2
"""What a job may send to the job manager. A large one therefore samples less often."""
_REST_FACTOR = 100


class Sampler:
    def __init__(
        self,
        deploy: messages.Deploy,
        dataflow: Dataflow,
        now_ms: Callable[[], int],
        report: Callable[[messages.Message], None],
    ) -> None:
        self._identity = (deploy.job, deploy.attempt, deploy.subtask)
        self._tasks = dataflow.tasks
        self._now_ms = now_ms
        self._report = report
        self._period_ms = max(SAMPLE_EVERY_MS, deploy.graph.parallelism * len(self._tasks) // _TASK_SAMPLES_PER_MS)
        self._began_ms = now_ms()
        self._due_at_ms = self._began_ms + SAMPLE_EVERY_MS

    def report_if_due(self) -> int:
        """Returns when the next sample is due. The last is taken as soon as all tasks have ended."""
        now_ms, ended = self._now_ms(), all(task.ended for task in self._tasks)
        if self._due_at_ms <= now_ms or (ended and self._due_at_ms != END_OF_TIME):
            sample = WorkerSample(now_ms - self._began_ms, [task.sample() for task in self._tasks])
            rest_ms = min(_REST_FACTOR * (self._now_ms() - now_ms), 10 * self._period_ms)
            self._due_at_ms = END_OF_TIME if ended else now_ms + max(self._period_ms, rest_ms)
            self._report(messages.Sampled(*self._identity, sample))
        return self._due_at_ms
