"""The life of one job. Each attempt goes WAITING for workers, DEPLOYING, RUNNING, and RELEASING its workers.

Then the job has ENDED, or it is WAITING again, to restart from its latest checkpoint.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from tailrace.common import config as settings
from tailrace.common import messages
from tailrace.common.batch import END_OF_TIME
from tailrace.common.checkpoints.metadata import Metrics
from tailrace.common.messages import Fault, Outcome
from tailrace.jobmanager.recovery import Launch
from tailrace.jobmanager.scheduler.checkpoints import Action, CheckpointCoordinator, Concluded, Request, Step
from tailrace.jobmanager.scheduler.orders import Order, Peer, Send, Stored
from tailrace.jobmanager.scheduler.restarts import Restarts
from tailrace.jobmanager.scheduler.results import ResultGate
from tailrace.jobmanager.scheduler.slots import Worker
from tailrace.jobmanager.scheduler.summary import summarise

RELEASE_TIMEOUT_MS = 5_000


class Phase(enum.Enum):
    WAITING = enum.auto()
    DEPLOYING = enum.auto()
    RUNNING = enum.auto()
    RELEASING = enum.auto()
    ENDED = enum.auto()


class _Stop(NamedTuple):
    """Why the attempt is to end."""

    reason: Outcome | Literal["rescale", "taken over"]
    cause: str = ""
    fault: Fault = "final"


class Execution:
    def __init__(self, launch: Launch, client: Peer, resumed: bool) -> None:
        """`resumed` says that an earlier job manager has run this job, and may have left files behind."""
        job, graph, folder = launch.job, launch.graph, str(launch.store.folder)
        checkpoints = CheckpointCoordinator(
            job, graph, folder, launch.restore, launch.origin.checkpoint.number if launch.origin else 0
        )
        self.job, self.graph, self.client = job, graph, client
        self._replan = launch.replan
        self.phase = Phase.WAITING
        self.not_before_ms = 0
        self.attempt = 0
        self.workers: dict[int, Worker] = {}
        """By subtask. One that is released or dead is taken out."""
        self._folder, self._checkpoints, self._resumed = folder, checkpoints, resumed
        self._restarts = Restarts(graph.config)
        self._results = ResultGate(exactly_once=bool(settings.CHECKPOINT_INTERVAL.read(graph.config)))
        self._deployed: set[int] = set()
        self._splits: dict[int, list[Any]] = {}
        self._stop: _Stop | None = None
        self._broken = False
        self._next_graph = graph
        self._restart_delay_ms: int | None = None
        self._release_deadline_ms = END_OF_TIME
        self._metrics: list[list[Metrics]] = []
        self._answers: list[Send] = []

    def deploy(self, workers: Sequence[Worker]) -> list[Order]:
        self.phase, self.workers, self._deployed, self._metrics = Phase.DEPLOYING, dict(enumerate(workers)), set(), []
        self._broken, self._splits = False, {}
        checkpoints, addresses = self._checkpoints, [worker.address for worker in workers]
        sweep = checkpoints.stored_pending() if self._resumed or self.attempt else None
        order = messages.Deploy(
            self.job,
            self.attempt,
            0,
            self.graph,
            addresses,
            self._folder,
            checkpoints.completed,
            checkpoints.restore,
            sweep,
        )
        return [Send(worker.peer, replace(order, subtask=subtask)) for subtask, worker in self.workers.items()]

    def handle(self, sender: Peer, event: messages.Message | Stored, now_ms: int) -> list[Order]:
        orders: list[Order] = []
        match event:
            case messages.Report() if event.attempt != self.attempt or event.subtask not in self.workers:
                return []
            case messages.Failed():
                self._end_attempt(_Stop("failed", event.error, event.fault))
            case messages.Deployed() if self.phase is Phase.DEPLOYING:
                orders = self._start_when_deployed(event, now_ms)
            case messages.Released() if self.phase is Phase.RELEASING:
                self._metrics.append(event.metrics)
                self.workers.pop(event.subtask).job = None
            case messages.Results() if self.phase is Phase.RUNNING:
                orders = [Send(self.client, results) for results in self._results.offer(event)]
            case messages.Remark():
                orders = [Send(self.client, messages.Notice(event.text))]
            case messages.ResultsTaken():
                self._results.taken(event)
            case messages.Cancel():
                self._stop = (
                    self._stop
                    if self.phase is Phase.RELEASING and self._restart_delay_ms is None
                    else _Stop("stopped" if event.keep_checkpoint else "cancelled")
                )
                self._restart_delay_ms = None
            case messages.TakeCheckpoint():
                orders = self._ask_for_checkpoint(Request(sender, event))
            case messages.Report() | Stored() if self.phase is Phase.RUNNING:
                if isinstance(event, Stored) and event.taken_over:
                    self._stop = _Stop("taken over", event.error)
                orders = self._carry_out(self._checkpoints.handle(event, now_ms))
        return orders + self.tick(now_ms)

    def lose(self, worker: Worker, cause: str, now_ms: int) -> list[Order]:
        self.workers = {subtask: each for subtask, each in self.workers.items() if each is not worker}
        return self.fail(f"A worker died: {cause}.", now_ms)

    def fail(self, cause: str, now_ms: int) -> list[Order]:
        self._end_attempt(_Stop("failed", cause, "crash"))
        return self.tick(now_ms)

    def due_at_ms(self) -> int:
        if self.phase is Phase.RUNNING and self._stop is None:
            return self._checkpoints.due_at_ms()
        return self.not_before_ms if self.phase is Phase.WAITING and self.not_before_ms else self._release_deadline_ms

    def tick(self, now_ms: int) -> list[Order]:
        if self.phase is Phase.RELEASING:
            return self._move_on_when_released(now_ms)
        if self.not_before_ms <= now_ms:
            self.not_before_ms = 0
        checkpoints = self._checkpoints
        if checkpoints.finished:
            self._stop = _Stop("finished")
        if self._stop:
            # The store's answer decides which checkpoint counts. And only a failure cuts a commit short.
            busy = checkpoints.uses_store or (checkpoints.step is Step.COMMITTING and not self._broken)
            return [] if busy and self.phase is Phase.RUNNING else self._release(self._stop, now_ms)
        if self.phase is not Phase.RUNNING:
            return []
        if self._results.is_full:
            checkpoints.hurry()
        credit: list[Order] = [
            Send(self.workers[each.subtask].peer, each)
            for each in self._results.credit()
            if each.attempt == self.attempt
        ]
        return credit + self._carry_out(checkpoints.trigger(now_ms))

    def status(self) -> messages.JobStatus:
        name = settings.JOB_NAME.read(self.graph.config)
        return messages.JobStatus(
            self.job,
            name,
            self.phase.name,
            self.graph.parallelism,
            self.attempt,
            self._checkpoints.completed,
            self._folder,
        )

    def _end_attempt(self, stop: _Stop) -> None:
        self._broken = True
        if self.phase is not Phase.RELEASING and (self._stop is None or self._checkpoints.step is Step.COMMITTING):
            self._stop = stop if self._stop is None or self._stop.reason == "failed" else stop._replace(fault="final")

    def _ask_for_checkpoint(self, request: Request) -> list[Order]:
        wanted, most = request.wish.parallelism, settings.KEY_GROUPS.read(self.graph.config)
        if wanted > most:
            return [
                Send(
                    request.asker,
                    messages.CheckpointTaken(
                        f"The job has {most} key groups, so it can use at most {most} workers.", ""
                    ),
                )
            ]
        self._checkpoints.requests.append(request)
        return self._to_all(messages.Drain()) if request.wish.drain and self.phase is Phase.RUNNING else []

    def _start_when_deployed(self, report: messages.Deployed, now_ms: int) -> list[Order]:
        """No row is sent until every worker is ready to receive it."""
        self._deployed.add(report.subtask)
        self._splits |= report.splits
        if len(self._deployed) < self.graph.parallelism:
            return []
        self.phase, checkpoints = Phase.RUNNING, self._checkpoints
        orders = self._carry_out(checkpoints.begin_attempt(self.graph.parallelism, now_ms))
        if checkpoints.restore and checkpoints.restore.last:
            return orders
        draining = any(request.wish.drain for request in checkpoints.requests)
        return orders + self._to_all(messages.Start(self._splits)) + self._to_all(messages.Drain()) * draining

    def _carry_out(self, actions: Sequence[Action]) -> list[Order]:
        orders: list[Order] = (
            [Send(self.client, results) for results in self._results.release(self._checkpoints.completed)]
            if actions
            else []
        )
        for action in actions:
            match action:
                case messages.InjectBarrier() | messages.Published():
                    orders += self._to_all(action)
                case messages.CommitSinks(committers=count):
                    orders += [Send(worker.peer, action) for subtask, worker in self.workers.items() if subtask < count]
                case Concluded():
                    orders += self._after_checkpoint(action)
                case _:
                    orders.append(action)
        return orders

    def _after_checkpoint(self, concluded: Concluded) -> list[Order]:
        request, error, savepoint = concluded
        orders: list[Order] = []
        if error and self._checkpoints.last_one_failed:
            self._end_attempt(
                _Stop("failed", f"The job's last checkpoint failed, so its output was not committed: {error}", "error")
            )
        elif error and self._stop is None:
            orders.append(
                Send(self.client, messages.Notice(f"A checkpoint failed, and the job goes on without it: {error}"))
            )
        if request is None:
            return orders
        answer = Send(request.asker, messages.CheckpointTaken(error, savepoint or self._folder))
        if error or request.wish.then == "continue":
            return [*orders, answer]
        self._answers.append(answer)
        self._next_graph = self._replan(request.wish.parallelism) if request.wish.parallelism else self._next_graph
        self._stop = (
            self._stop
            if self._stop and self._stop.reason != "failed"
            else _Stop("rescale" if request.wish.then == "rescale" else "stopped")
        )
        return orders

    def _release(self, stop: _Stop, now_ms: int) -> list[Order]:
        self.phase, self._release_deadline_ms = Phase.RELEASING, now_ms + RELEASE_TIMEOUT_MS
        self._restart_delay_ms = (
            0 if stop.reason == "rescale" else self._delay_after(stop, now_ms) if stop.reason == "failed" else None
        )
        sweep = None
        clean = stop.reason == "finished" and not (self.attempt or self._resumed)
        if self._restart_delay_ms is None and not clean and stop.reason != "taken over":
            sweep = self._checkpoints.stored_pending() if self._is_resumable(stop) else {}
        return self._to_all(messages.Release(sweep)) + self._move_on_when_released(now_ms)

    def _delay_after(self, failure: _Stop, now_ms: int) -> int | None:
        progress = summarise(self.graph, self._checkpoints.restore, []).rows_in
        delay_ms = self._restarts.delay_ms(failure.fault, failure.cause, progress, now_ms)
        cause = self._restarts.first_cause
        repeats = [self._results.would_repeat(self._checkpoints.completed, printed) for printed in (False, True)]
        if delay_ms is not None and repeats[0]:
            cause += "\n  The job was not restarted, since that would repeat rows that were delivered."
            cause += f" Set '{settings.CHECKPOINT_INTERVAL.name}' to get rows at checkpoints, exactly once."
        if delay_ms is None or repeats[0] or (repeats[1] and failure.fault == "error"):
            self._stop = failure._replace(cause=cause)
            return None
        return delay_ms

    def _is_resumable(self, stop: _Stop) -> bool:
        checkpoints = self._checkpoints
        has_own = checkpoints.restore is not None and checkpoints.restore.folder == self._folder
        if stop.reason in ("finished", "taken over") or self.graph.is_query:
            return False
        return has_own and (stop.reason != "cancelled" or checkpoints.has_published or self._resumed)

    def _move_on_when_released(self, now_ms: int) -> list[Order]:
        if self.workers and now_ms < self._release_deadline_ms:
            return []
        assert self._stop is not None
        stop, self._stop, self._release_deadline_ms = self._stop, None, END_OF_TIME
        orders: list[Order] = [
            Send(worker.task_manager, messages.KillWorker(worker.name)) for worker in self.workers.values()
        ]
        orders, self.workers, self._answers = [*orders, *self._answers], {}, []
        if self._restart_delay_ms is not None:
            self.phase, self.not_before_ms, self.attempt = (
                Phase.WAITING,
                now_ms + self._restart_delay_ms,
                self.attempt + 1,
            )
            self.graph = self._next_graph
            self._results.restart()
            start = f"checkpoint {self._checkpoints.completed}" if self._checkpoints.restore else "the beginning"
            cause = (
                stop.cause.strip().splitlines()[-1]
                if stop.cause
                else f"The parallelism is now {self.graph.parallelism}."
            )
            return [*orders, Send(self.client, messages.Notice(f"Restarting from {start}. {cause}"))]
        self.phase = Phase.ENDED
        outcome: Outcome = "failed" if stop.reason == "taken over" or stop.reason == "rescale" else stop.reason
        orders += [
            Send(each.asker, messages.CheckpointTaken(f"The job has ended: it {outcome}.", ""))
            for each in self._checkpoints.unanswered()
        ]
        summary = summarise(self.graph, self._checkpoints.restore, self._metrics)
        resumable = self._is_resumable(stop)
        litter = not resumable and stop.reason != "taken over" and self._checkpoints.has_touched_disk
        ended = messages.Ended(self.job, outcome, stop.cause, summary, self._folder * resumable, self._folder * litter)
        return [*orders, Send(self.client, ended)]

    def _to_all(self, message: messages.Message) -> list[Order]:
        return [Send(worker.peer, message) for worker in self.workers.values()]
