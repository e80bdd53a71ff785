"""The life of one job: WAITING for workers, DEPLOYING, RUNNING, RELEASING its workers, ENDED."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from tailrace.common import messages
from tailrace.common.batch import END_OF_TIME
from tailrace.common.config import CHECKPOINT_INTERVAL
from tailrace.common.jobgraph import JobGraph
from tailrace.jobmanager.scheduler.checkpoints import CheckpointCoordinator
from tailrace.jobmanager.scheduler.slots import Peer, Send, Worker

ENDLESS_JOB_INTERVAL_MS = 10_000
RELEASE_TIMEOUT_MS = 5_000
_Outcome = Literal["finished", "cancelled", "failed"]


class Phase(enum.Enum):
    WAITING = enum.auto()
    DEPLOYING = enum.auto()
    RUNNING = enum.auto()
    RELEASING = enum.auto()
    ENDED = enum.auto()


class Execution:
    def __init__(self, job: str, graph: JobGraph, client: Peer) -> None:
        self.job = job
        self.graph = graph
        self.client = client
        self.phase = Phase.WAITING
        self.workers: dict[int, Worker] = {}
        """By subtask. One that is released or dead is taken out."""
        self._attempt = 0
        self._deployed: set[int] = set()
        self._splits: dict[int, list[Any]] = {}
        self._checkpoints = CheckpointCoordinator(graph.parallelism, 0, 0)
        self._verdict: tuple[_Outcome, str] | None = None
        self._release_deadline_ms = END_OF_TIME
        self._metrics: list[list[messages.VertexMetrics]] = []

    def deploy(self, workers: Sequence[Worker]) -> list[Send]:
        self.phase, self.workers = Phase.DEPLOYING, dict(enumerate(workers))
        addresses = [worker.address for worker in workers]
        return [
            Send(worker.peer, messages.Deploy(self.job, self._attempt, subtask, self.graph, addresses))
            for subtask, worker in self.workers.items()
        ]

    def handle(self, report: messages.Report, now_ms: int) -> list[Send]:
        if report.attempt != self._attempt or report.subtask not in self.workers:
            return []
        match report:
            case messages.Failed():
                return self.stop("failed", report.error, now_ms)
            case messages.Deployed() if self.phase is Phase.DEPLOYING:
                return self._start_when_deployed(report, now_ms)
            case messages.Released() if self.phase is Phase.RELEASING:
                self._metrics.append(report.metrics)
                self.workers.pop(report.subtask).job = None
            case _ if self.phase is Phase.RUNNING:
                if commit := self._checkpoints.handle(report):
                    return [Send(self.workers[0].peer, commit)]  # One committer can write _SUCCESS after all files.
        return self.tick(now_ms)

    def lose(self, worker: Worker, cause: str, now_ms: int) -> list[Send]:
        self.workers = {subtask: each for subtask, each in self.workers.items() if each is not worker}
        return self.stop("failed", f"A worker died: {cause}.", now_ms)

    def stop(self, outcome: _Outcome, error: str, now_ms: int) -> list[Send]:
        """The first reason to stop is the one that counts, but a failure outranks a cancellation that still waits."""
        if self._verdict is None or (self.phase is Phase.RUNNING and outcome == "failed"):
            self._verdict = (outcome, error)
        return self.tick(now_ms)

    def due_at_ms(self) -> int:
        return self._checkpoints.due_at_ms() if self.phase is Phase.RUNNING else self._release_deadline_ms

    def tick(self, now_ms: int) -> list[Send]:
        if self.phase is Phase.RELEASING:
            return self._end_when_released(now_ms)
        if self._checkpoints.finished:
            self._verdict = ("finished", "")
        # A cancellation waits for a commit that is under way, so that the client learns what became of the output.
        if self._verdict and (self._verdict[0] == "failed" or not self._checkpoints.committing):
            self.phase, self._release_deadline_ms = Phase.RELEASING, now_ms + RELEASE_TIMEOUT_MS
            return self._to_all(messages.Release(self._checkpoints.completed)) + self._end_when_released(now_ms)
        barrier = self._checkpoints.trigger(now_ms) if self.phase is Phase.RUNNING else None
        return self._to_all(barrier) if barrier else []

    def _start_when_deployed(self, report: messages.Deployed, now_ms: int) -> list[Send]:
        """No row is sent until every worker is ready to receive it."""
        self._deployed.add(report.subtask)
        self._splits |= report.splits
        if len(self._deployed) < self.graph.parallelism:
            return []
        interval_ms = CHECKPOINT_INTERVAL.read(self.graph.config) or (
            0 if self.graph.bounded else ENDLESS_JOB_INTERVAL_MS
        )
        self.phase, self._checkpoints = (
            Phase.RUNNING,
            CheckpointCoordinator(self.graph.parallelism, interval_ms, now_ms),
        )
        return self._to_all(messages.Start(self._splits))

    def _end_when_released(self, now_ms: int) -> list[Send]:
        if self.workers and now_ms < self._release_deadline_ms:
            return []
        assert self._verdict is not None
        self.phase = Phase.ENDED
        stuck = [Send(worker.task_manager, messages.KillWorker(worker.name)) for worker in self.workers.values()]
        return [*stuck, Send(self.client, messages.Ended(*self._verdict, self._summary()))]

    def _to_all(self, message: messages.Message) -> list[Send]:
        return [Send(worker.peer, message) for worker in self.workers.values()]

    def _summary(self) -> messages.Summary:
        vertices = self.graph.vertices
        consumed = {edge.source for vertex in vertices for edge in vertex.inputs}
        rows_in, rows_by_sink, counters = 0, [], Counter[str]()
        for number, subtasks in enumerate(zip(*filter(None, self._metrics), strict=True)):
            if not vertices[number].inputs:
                rows_in += sum(metrics.rows_out for metrics in subtasks)
            if number not in consumed:
                rows_by_sink.append(sum(metrics.rows_in for metrics in subtasks))
            for metrics in subtasks:
                counters.update(metrics.counters)
        return messages.Summary(rows_in, rows_by_sink, dict(counters))
