"""A worker's side of one attempt at a job: it obeys the job manager, and reports to it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from tailrace.common import messages
from tailrace.common.batch import END_OF_TIME
from tailrace.common.connectors import Commit
from tailrace.common.messages import Message
from tailrace.taskmanager.dataflow import Dataflow
from tailrace.taskmanager.elements import Barrier
from tailrace.taskmanager.exchange.channels import ClientChannel
from tailrace.taskmanager.exchange.routing import Route
from tailrace.taskmanager.exchange.wire import Link
from tailrace.taskmanager.operators.sink import WriteRows
from tailrace.taskmanager.tasks.base import Task

_RESULT_CREDIT_BYTES = 2 << 20


class Host(Protocol):
    """The I/O that a worker does for an attempt."""

    def now_ms(self) -> int: ...

    def report(self, message: Message) -> None: ...

    def report_later(self, work: Callable[[], Message]) -> None:
        """Do slow work on the helper thread, in order, and report its outcome."""


class Attempt:
    def __init__(self, deploy: messages.Deploy, links: Mapping[int, Link], host: Host) -> None:
        self._identity = (deploy.job, deploy.attempt, deploy.subtask)
        self._host = host
        self._dataflow = Dataflow(deploy, links, host.now_ms, self._barrier_passed)
        self._started = self._drained = False
        self._sinks: dict[int, WriteRows] = {}
        self._results: dict[int, ClientChannel] = {}
        self._awaited_tasks = 0
        self._preparing: dict[int, Callable[[], Any]] = {}
        self._prepared: tuple[int, dict[int, Any]] = (0, {})
        for number, task in self._dataflow.operators.items():
            if isinstance(task.operator, WriteRows):
                self._sinks[number] = task.operator
            if not task.routes:
                self._results[number] = ClientChannel(_RESULT_CREDIT_BYTES, functools.partial(self._publish, number))
                task.routes.append(Route([self._results[number]]))

        sources = self._dataflow.sources if deploy.subtask == 0 else {}
        splits = {number: task.source.splits(deploy.graph.parallelism) for number, task in sources.items()}
        host.report(messages.Deployed(*self._identity, splits))

    def handle(self, message: Message) -> None:
        match message:
            case messages.Start(splits):
                self._dataflow.start(splits)
                self._started = True
            case messages.InjectBarrier(checkpoint, last):
                self._awaited_tasks = len(self._dataflow.tasks)
                for source in self._dataflow.sources.values():
                    source.emit(Barrier(checkpoint, last))
            case messages.CommitSinks():
                self._host.report_later(functools.partial(self._commit, message))
            case messages.ResultsTaken(job, vertex, _, size) if job == self._identity[0]:
                self._results[vertex].refund(size)

    def run_round(self) -> int:
        """Do some work, and return when there will be more."""
        if not self._started:
            return END_OF_TIME
        wake_at_ms = self._dataflow.run_round()
        if not self._drained and all(task.ended for task in self._dataflow.tasks):
            self._drained = True
            self._host.report(messages.Drained(*self._identity))
        return wake_at_ms

    def release(self, completed: int) -> Message:
        """Clean up. This runs on the helper thread, so that it follows any work that is still under way there."""
        for source in self._dataflow.sources.values():
            source.close()
        checkpoint, prepared = self._prepared
        for number, operator in self._sinks.items():
            operator.writer.close()
            if checkpoint > completed and number in prepared:
                operator.sink.discard([prepared[number]])
        return messages.Released(*self._identity, [task.metrics() for task in self._dataflow.tasks])

    def _publish(self, vertex: int, body: bytes) -> None:
        job, _, subtask = self._identity
        self._host.report(messages.Results(job, vertex, subtask, vertex in self._sinks, body))

    def _barrier_passed(self, task: Task, barrier: Barrier) -> None:
        number = task.context.subtask.vertex
        if number in self._sinks:
            self._preparing[number] = self._sinks[number].writer.prepare(task.context.watermark, barrier.last)
        self._awaited_tasks -= 1
        if not self._awaited_tasks:
            self._host.report_later(functools.partial(self._acknowledge, barrier.checkpoint, self._preparing))
            self._preparing = {}

    def _acknowledge(self, checkpoint: int, preparing: Mapping[int, Callable[[], Any]]) -> Message:
        """Output is durable before the checkpoint that counts on it can complete."""
        prepared: dict[int, Any] = {}
        self._prepared = (checkpoint, prepared)
        for number, finish in preparing.items():
            prepared[number] = finish()
        return messages.Acknowledged(*self._identity, checkpoint, prepared)

    def _commit(self, order: messages.CommitSinks) -> Message:
        for number, prepared in order.prepared.items():
            self._sinks[number].sink.commit(Commit(prepared, order.last))
        return messages.Committed(*self._identity, order.checkpoint)
