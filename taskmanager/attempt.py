"""A worker's side of one attempt at a job: it obeys the job manager, and reports to it."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Protocol

from tailrace.common import messages, storage
from tailrace.common.batch import END_OF_TIME
from tailrace.common.checkpoints.tables import write_compact_frame
from tailrace.common.connectors import Subtask, Writer
from tailrace.common.connectors._write_ahead import WriteAhead
from tailrace.common.errors import DataError, TailraceError
from tailrace.common.messages import Message
from tailrace.taskmanager import snapshots
from tailrace.taskmanager.commits import Committer
from tailrace.taskmanager.dataflow import Dataflow
from tailrace.taskmanager.elements import Barrier
from tailrace.taskmanager.exchange.channels import ClientChannel
from tailrace.taskmanager.exchange.routing import Route
from tailrace.taskmanager.exchange.wire import Link
from tailrace.taskmanager.memory import MemoryGuard
from tailrace.taskmanager.operators.sink import WriteRows
from tailrace.taskmanager.sampling import Sampler
from tailrace.taskmanager.tasks.base import Task

_RESULT_CREDIT_BYTES = 2 << 20


class Host(Protocol):
    """The I/O that a worker does for an attempt."""

    def now_ms(self) -> int: ...

    def report(self, message: Message) -> None: ...

    def wake(self) -> None:
        """From any thread: run another round."""

    def report_later(self, work: Callable[[], Message]) -> None:
        """Do slow work on the helper thread, in order, and report its outcome."""

    def fenced(self) -> AbstractContextManager[None]:
        """In here the process dies rather than outlive the job manager's trust."""


class Attempt:
    def __init__(self, deploy: messages.Deploy, links: Mapping[int, Link], host: Host) -> None:
        self._deploy = deploy
        self._identity = (deploy.job, deploy.attempt, deploy.subtask)
        self._host = host
        self._remarks: deque[str] = deque()
        self._remarked: set[str] = set()
        self._folder = storage.at(deploy.folder, deploy.graph.config)
        worker = Subtask(
            deploy.job,
            deploy.attempt,
            0,
            deploy.subtask,
            deploy.graph.parallelism,
            host.now_ms,
            remark=self._remark,
            wake=host.wake,
            is_restart=deploy.sweep is not None,
            checkpoint_folder=self._folder,
        )
        self._dataflow = Dataflow(deploy, links, worker, self._barrier_passed)
        self._sampler = Sampler(deploy, self._dataflow, host.now_ms, host.report)
        self._memory = MemoryGuard(deploy.graph, self._dataflow.tasks)
        self._started = self._drained = self._may_be_overtaken = False
        self._sinks: dict[int, WriteRows] = {}
        self._results: dict[int, ClientChannel] = {}
        self._last_barriers: dict[int, int] = {}
        self._snapshots: dict[int, snapshots.Snapshot] = {}
        self._preparing: dict[int, Callable[[], Any]] = {}
        self._when_published: dict[int, Callable[[], None]] = {}
        for number, task in self._dataflow.operators.items():
            if isinstance(task.operator, WriteRows):
                self._sinks[number] = task.operator
                self._begin_writing(task.operator.writer, deploy.checkpoint)
            if not task.routes:
                self._results[number] = ClientChannel(_RESULT_CREDIT_BYTES, functools.partial(self._publish, number))
                task.routes.append(Route([self._results[number]]))
        self._committer = Committer(deploy, self._sinks, worker)

    def prepare(self) -> Message:
        """Restore the state. Subtask 0 also clears up after earlier attempts, and lists the splits for all."""
        deploy, restore = self._deploy, self._deploy.restore
        stored = {number: state for number, state in enumerate(restore.vertices if restore else ()) if state}
        for number, state in stored.items():
            assert restore is not None
            folder = storage.at(restore.folder, deploy.graph.config)
            snapshots.restore(self._dataflow.tasks[number], state, folder, self._memory.check)
        self._committer.adopt_parcels()
        if deploy.subtask:
            return messages.Deployed(*self._identity, {})
        self._sweep(deploy.sweep)
        fresh = {number: task.source for number, task in self._dataflow.sources.items() if number not in stored}
        try:
            splits = {number: source.splits(deploy.graph.parallelism) for number, source in fresh.items()}
        except DataError as error:
            if deploy.sweep is None:
                raise
            raise TailraceError(str(error)) from None  # A server that is away after a crash may be back for a restart.
        return messages.Deployed(*self._identity, splits)

    def handle(self, message: Message) -> None:
        match message:
            case messages.Start(splits):
                self._dataflow.start(splits)
                self._started = True
                self._report_gaps()
            case messages.Drain():
                for source in self._dataflow.sources.values():
                    source.drain()
            case messages.InjectBarrier(checkpoint, last, pause, asked_for):
                self._dataflow.paused, self._may_be_overtaken = pause, not (asked_for or self._drained)
                for source in self._dataflow.sources.values():
                    source.emit(Barrier(checkpoint, last))
            case messages.CommitSinks():
                self._host.report_later(functools.partial(self._committer.commit, message))
            case messages.Published():
                for tell in self._when_published.values():
                    tell()
            case messages.ResultsTaken():
                self._results[message.vertex].refund(message.size)

    def run_round(self) -> int:
        """Do some work, and return when there will be more."""
        try:
            wake_at_ms = self._dataflow.run_round() if self._started else END_OF_TIME
        finally:  # What was remarked may explain a failure.
            self._report_remarks()
        if not self._started:
            return wake_at_ms
        self._memory.check()
        if not self._drained and all(task.ended for task in self._dataflow.tasks):
            self._drained = True
            self._host.report(messages.Drained(*self._identity))
        return min(wake_at_ms, self._sampler.report_if_due())

    def release(self, sweep: Mapping[int, list[Any]] | None) -> Message:
        """Clean up. This runs on the helper thread, so that it follows any work that is still under way there."""
        with ExitStack() as steps:  # Each runs even if users' code fails in another.
            steps.callback(self._sweep, sweep)
            for close in (
                self._committer.close,
                *(task.source.release for task in self._dataflow.sources.values()),
                *(operator.writer.close for operator in self._sinks.values()),
                *(task.operator.close for task in self._dataflow.operators.values()),
                *(source.close for source in self._dataflow.sources.values()),
            ):
                steps.callback(close)
        return messages.Released(*self._identity, [task.metrics() for task in self._dataflow.tasks])

    def _report_gaps(self) -> None:
        deploy = self._deploy
        for number, task in self._dataflow.sources.items():
            if (deploy.restore or deploy.sweep is not None) and not (
                task.source.replayable or task.ended or deploy.subtask
            ):
                name = deploy.graph.identities[number].description
                gap = f"{name} cannot replay: what it gave since the last checkpoint is lost unless it comes again."
                self._remark(gap)

    def _remark(self, text: str) -> None:
        if text not in self._remarked:
            self._remarked.add(text)
            self._remarks.append(text)
            self._host.wake()

    def _report_remarks(self) -> None:
        while self._remarks:
            self._host.report(messages.Remark(*self._identity, self._remarks.popleft()))

    def _sweep(self, pending: Mapping[int, list[Any]] | None) -> None:
        if pending is None:
            return
        with self._host.fenced():
            for operator in self._sinks.values():
                operator.sink.sweep(self._deploy.job, [prepared for each in pending.values() for prepared in each])

    def _publish(self, vertex: int, body: bytes) -> None:
        job, attempt, subtask = self._identity
        after_checkpoint = self._last_barriers.get(vertex, self._deploy.checkpoint)
        self._host.report(
            messages.Results(job, attempt, vertex, subtask, after_checkpoint, vertex in self._sinks, body)
        )

    def _begin_writing(self, writer: Writer, after_checkpoint: int) -> None:
        if isinstance(writer, WriteAhead):
            writer.begin(after_checkpoint + 1, lambda: self._host.report(messages.OutputWaiting(*self._identity)))

    def _barrier_passed(self, task: Task, barrier: Barrier) -> None:
        number = task.context.subtask.vertex
        self._last_barriers[number] = barrier.checkpoint
        self._snapshots[number] = snapshots.Snapshot(task, with_tables=not barrier.last)
        if number in self._sinks:
            self._preparing[number] = self._sinks[number].writer.prepare(barrier.last)
            self._begin_writing(self._sinks[number].writer, barrier.checkpoint)
        if number in self._dataflow.sources and (tell := self._dataflow.sources[number].source.prepare()):
            self._when_published[number] = tell
        if len(self._snapshots) == len(self._dataflow.tasks):
            taken = [snapshot for _, snapshot in sorted(self._snapshots.items())]
            self._host.report_later(functools.partial(self._acknowledge, barrier.checkpoint, self._preparing, taken))
            self._preparing, self._snapshots = {}, {}

    def _acknowledge(
        self, checkpoint: int, preparing: Mapping[int, Callable[[], Any]], taken: list[snapshots.Snapshot]
    ) -> Message:
        """Output that cannot be made durable fails the job. State that cannot be stored fails only the checkpoint."""
        prepared = {number: data for number, finish in preparing.items() if (data := finish()) is not None}
        try:
            for chunk in (chunk for snapshot in taken for chunk in snapshot.chunks() if not chunk.file):
                if self._may_be_overtaken and self._drained:
                    return messages.Acknowledged(*self._identity, checkpoint, prepared, [], messages.OVERTAKEN)
                chunk.file = write_compact_frame(self._folder, checkpoint, chunk.frame)
            tasks = [snapshot.write(self._folder, checkpoint) for snapshot in taken]
        except OSError as error:
            return messages.Acknowledged(
                *self._identity, checkpoint, prepared, [], f"{self._deploy.folder}: {error.strerror}."
            )
        return messages.Acknowledged(*self._identity, checkpoint, prepared, tasks, "", bool(self._when_published))
