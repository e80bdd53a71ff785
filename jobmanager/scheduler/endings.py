"""Why an attempt ends, and what comes of that."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from tailrace.common import config as settings
from tailrace.common import messages
from tailrace.common.jobgraph import JobGraph
from tailrace.jobmanager.scheduler.checkpoints import CheckpointCoordinator
from tailrace.jobmanager.scheduler.restarts import Restarts
from tailrace.jobmanager.scheduler.results import ResultGate
from tailrace.jobmanager.scheduler.summary import summarise


class Stop(NamedTuple):
    reason: messages.Outcome | Literal["rescale", "taken over"]
    cause: str = ""
    fault: messages.Fault = "final"
    restart_delay_ms: int | None = None
    """None if the job ends with the attempt."""

    @property
    def outcome(self) -> messages.Outcome:
        return "failed" if self.reason == "taken over" or self.reason == "rescale" else self.reason


class Endings:
    def __init__(
        self, graph: JobGraph, folder: str, checkpoints: CheckpointCoordinator, results: ResultGate, resumed: bool
    ) -> None:
        self._graph, self._folder, self._resumed = graph, folder, resumed
        self._checkpoints, self._results = checkpoints, results
        self._restarts = Restarts(graph.config)

    def decide(self, stop: Stop, now_ms: int) -> Stop:
        """Says whether the job is tried again."""
        if stop.reason != "failed":
            return stop._replace(restart_delay_ms=0 if stop.reason == "rescale" else None)
        progress = summarise(self._graph, self._checkpoints.restore, []).rows_in
        delay_ms = self._restarts.delay_ms(stop.fault, stop.cause, progress, now_ms)
        cause = self._restarts.first_cause
        repeats = [self._results.would_repeat(self._checkpoints.completed, printed) for printed in (False, True)]
        if delay_ms is not None and repeats[0]:
            cause += "\n  The job was not restarted, since that would repeat rows that were delivered."
            cause += f" Set '{settings.CHECKPOINT_INTERVAL.name}' to get rows at checkpoints, exactly once."
        if delay_ms is None or repeats[0] or (repeats[1] and stop.fault == "error"):
            return stop._replace(cause=cause)
        return stop._replace(restart_delay_ms=delay_ms)

    def blame_crash(self, stop: Stop, cause: str) -> Stop:
        """For a `stop` that was taken for an outage."""
        supposed = self._restarts.first_cause
        self._restarts.blame_crash(cause)
        if stop.restart_delay_ms is None:
            cause = stop.cause.replace(supposed, self._restarts.first_cause)
        return stop._replace(cause=cause, fault="crash")

    def sweep(self, stop: Stop, attempt: int) -> dict[int, list[Any]] | None:
        """For `Release`."""
        clean = stop.reason == "finished" and not (attempt or self._resumed)
        if stop.restart_delay_ms is not None or clean or stop.reason == "taken over":
            return None
        return self._checkpoints.stored_pending() if self._is_resumable(stop) else {}

    def farewell(self, job: str, stop: Stop, summary: messages.Summary) -> messages.Ended:
        resumable = self._is_resumable(stop)
        litter = not resumable and stop.reason != "taken over" and self._checkpoints.has_touched_disk
        return messages.Ended(job, stop.outcome, stop.cause, summary, self._folder * resumable, self._folder * litter)

    def _is_resumable(self, stop: Stop) -> bool:
        checkpoints = self._checkpoints
        has_own = checkpoints.restore is not None and checkpoints.restore.folder == self._folder
        if stop.reason in ("finished", "taken over") or self._graph.is_query:
            return False
        return has_own and (stop.reason != "cancelled" or checkpoints.has_published or self._resumed)
