"""The life of one job. Each attempt goes WAITING for slots, STARTING its workers, DEPLOYING, RUNNING, and RELEASING.

Then the job has ENDED, or it is WAITING again, to restart from its latest checkpoint.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

from tailrace.common import config as settings
from tailrace.common import messages
from tailrace.common.batch import END_OF_TIME
from tailrace.jobmanager.recovery import Launch
from tailrace.jobmanager.scheduler.checkpoints import Action, CheckpointCoordinator, Concluded, Request, Step
from tailrace.jobmanager.scheduler.crew import Crew
from tailrace.jobmanager.scheduler.demand import Demand
from tailrace.jobmanager.scheduler.endings import Endings, Stop
from tailrace.jobmanager.scheduler.orders import NOBODY, Event, Order, Peer, Send, Stored
from tailrace.jobmanager.scheduler.results import ResultGate
from tailrace.jobmanager.scheduler.slots import SlotPool, Worker
from tailrace.jobmanager.scheduler.summary import summarise


class Phase(enum.Enum):
    WAITING = enum.auto()
    STARTING = enum.auto()
    DEPLOYING = enum.auto()
    RUNNING = enum.auto()
    RELEASING = enum.auto()
    ENDED = enum.auto()


class Execution:
    def __init__(self, launch: Launch, client: Peer, resumed: bool) -> None:
        """`resumed` says that an earlier job manager has run this job, and may have left files behind."""
        self.job, self.graph, self.client, self.folder = launch.job, launch.graph, client, str(launch.store.folder)
        self.phase, self.submitted_ms = Phase.WAITING, launch.request.submitted_ms
        self.attempt = self.not_before_ms = 0
        self.demand, self.crew = Demand(launch), Crew(SlotPool(), [])
        self.ended: messages.Ended | None = None
        number = launch.origin.checkpoint.number if launch.origin else 0
        self.checkpoints = CheckpointCoordinator(self.job, self.graph, self.folder, launch.restore, number)
        self._launch, self._resumed = launch, resumed
        self._results = ResultGate(exactly_once=bool(settings.CHECKPOINT_INTERVAL.read(self.graph.config)))
        self._endings = Endings(self.graph, self.folder, self.checkpoints, self._results, resumed)
        self._stop: Stop | None = None
        self._broken = False
        self._splits: dict[int, list[Any]] = {}
        self._listed_for: tuple[int, int] | None = None
        self._answers: list[Send] = []
        self._remarked: set[int] = set()

    @property
    def is_restarting(self) -> bool:
        return bool(self.not_before_ms) or (self._stop is not None and self._stop.restart_delay_ms is not None)

    def take(self, crew: Crew) -> list[Order]:
        self.phase, self.crew, self._broken = Phase.STARTING, crew, False
        self.demand.meet()
        if len(crew.workers) == self.graph.parallelism:
            return self._deploy_when_started()
        self.graph = self._launch.replan(len(crew.workers))
        return self.say(f"The parallelism is now {self.graph.parallelism}.") + self._deploy_when_started()

    def welcome(self, worker: Worker) -> list[Order]:
        self.crew.starting.discard(worker)
        return self._deploy_when_started() if self.phase is Phase.STARTING else []

    def handle(self, sender: Peer, event: Event, now_ms: int) -> list[Order]:
        orders: list[Order] = []
        match event:
            case messages.Report() if event.attempt != self.attempt or event.subtask not in self.crew.workers:
                return []
            case messages.Failed():
                self._end_attempt(Stop("failed", event.error, event.fault))
            case messages.Deployed() if self.phase is Phase.DEPLOYING:
                orders = self._start_when_deployed(event, now_ms)
            case messages.Released() if self.phase is Phase.RELEASING:
                orders = self.crew.released(event)
            case messages.Results() if self.phase is Phase.RUNNING:
                orders = [Send(self.client, results) for results in self._results.offer(event)]
                if not self.client:
                    self._results.write_off()
            case messages.Remark():
                orders = [] if hash(event.text) in self._remarked else self.say(event.text)
                self._remarked.add(hash(event.text))
            case messages.ResultsTaken():
                self._results.taken(event)
            case messages.Cancel() if self.phase is not Phase.RELEASING or self.is_restarting:
                self._stop = Stop("stopped" if event.keep_checkpoint else "cancelled")
            case messages.TakeCheckpoint():
                orders = self._ask_for_checkpoint(Request(sender, event))
            case messages.Report() | Stored() if self.phase is Phase.RUNNING:
                if isinstance(event, Stored) and event.taken_over:
                    self._stop = Stop("taken over", event.error)
                orders = self._carry_out(self.checkpoints.handle(event, now_ms))
        return orders + self.tick(now_ms)

    def change_client(self, client: Peer, now_ms: int) -> list[Order]:
        self.client = client
        self._results.write_off()
        return self.tick(now_ms)

    def move(self) -> None:
        """Give the slots back at the next checkpoint, and take others."""
        if self.phase is not Phase.RELEASING and all(request.asker for request in self.checkpoints.unanswered()):
            self.checkpoints.requests.append(Request(NOBODY, messages.TakeCheckpoint(self.job, then="rescale")))

    def fail(self, cause: str, fault: messages.Fault, now_ms: int) -> list[Order]:
        self._end_attempt(Stop("failed", cause, fault))
        unprovoked = fault == "crash" and self.crew.kill_at_ms != END_OF_TIME
        if self.phase is Phase.RELEASING and self._stop and self._stop.fault == "outage" and unprovoked:
            self._stop = self._endings.blame_crash(self._stop, cause)
        return self.tick(now_ms)

    def say(self, text: str) -> list[Order]:
        return [Send(self.client, messages.Notice(text, self.job))]

    def due_at_ms(self) -> int:
        if self.phase is Phase.RUNNING and self._stop is None:
            return self.checkpoints.due_at_ms()
        return self.crew.kill_at_ms if self.phase is Phase.RELEASING else self.not_before_ms or END_OF_TIME

    def tick(self, now_ms: int) -> list[Order]:
        if self.phase is Phase.RELEASING:
            return self.crew.kill_if_overdue(now_ms) if self.crew.workers else self._move_on(now_ms)
        if self.not_before_ms <= now_ms:
            self.not_before_ms = 0
        checkpoints = self.checkpoints
        if checkpoints.finished:
            self._stop = Stop("finished")
        if self._stop:
            # The store's answer decides which checkpoint counts. And only a failure cuts a commit short.
            busy = checkpoints.uses_store or (checkpoints.step is Step.COMMITTING and not self._broken)
            return [] if busy and self.phase is Phase.RUNNING else self._release(self._stop, now_ms)
        if self.phase is not Phase.RUNNING:
            return []
        if self._results.is_full:
            checkpoints.hurry()
        credit: list[Order] = [Send(self.crew.workers[each.subtask].peer, each) for each in self._results.credit()]
        return credit + self._carry_out(checkpoints.trigger(now_ms))

    def _end_attempt(self, stop: Stop) -> None:
        self._broken = True
        if self.phase is not Phase.RELEASING and (self._stop is None or self.checkpoints.step is Step.COMMITTING):
            self._stop = stop if self._stop is None or self._stop.reason == "failed" else stop._replace(fault="final")

    def _ask_for_checkpoint(self, request: Request) -> list[Order]:
        self.checkpoints.requests.append(request)
        return self.crew.tell(messages.Drain()) if request.wish.drain and self.phase is Phase.RUNNING else []

    def _deploy_when_started(self) -> list[Order]:
        if self.crew.starting:
            return []
        self.phase, self.demand.has_run, checkpoints = Phase.DEPLOYING, True, self.checkpoints
        sweep = checkpoints.stored_pending() if self._resumed or self.attempt else None
        origin = (self.folder, checkpoints.completed, checkpoints.restore)
        return self.crew.deploy(
            messages.Deploy(self.job, self.attempt, 0, self.graph, [], *origin, sweep, self._launch.request.files)
        )

    def _start_when_deployed(self, report: messages.Deployed, now_ms: int) -> list[Order]:
        """No row is sent until every worker is ready to receive it."""
        crew, checkpoints = self.crew, self.checkpoints
        crew.deploying.discard(report.subtask)
        if report.subtask == 0 and self._listed_for != (origin := (checkpoints.completed, self.graph.parallelism)):
            # The first listing stands: one such as "the latest offsets" would skip rows if it were made again.
            self._splits, self._listed_for = report.splits, origin
        if crew.deploying:
            return []
        self.phase = Phase.RUNNING
        orders = self._carry_out(checkpoints.begin_attempt(self.graph.parallelism, now_ms))
        if checkpoints.restore and checkpoints.restore.last:
            return orders
        draining = any(request.wish.drain for request in checkpoints.requests)
        return orders + crew.tell(messages.Start(self._splits)) + crew.tell(messages.Drain()) * draining

    def _carry_out(self, actions: Sequence[Action]) -> list[Order]:
        covered = self._results.release(self.checkpoints.completed) if actions else []
        orders: list[Order] = [Send(self.client, results) for results in covered]
        for action in actions:
            match action:
                case messages.InjectBarrier() | messages.Published():
                    orders += self.crew.tell(action)
                case messages.CommitSinks():
                    orders += self.crew.tell(action, action.committers)
                case Concluded():
                    orders += self._after_checkpoint(action)
                case _:
                    orders.append(action)
        return orders

    def _after_checkpoint(self, concluded: Concluded) -> list[Order]:
        request, error, savepoint = concluded
        orders: list[Order] = []
        if error and self.checkpoints.last_one_failed:
            cause = f"The job's last checkpoint failed, so its output was not committed: {error}"
            self._end_attempt(Stop("failed", cause, "error"))
        elif error and error != messages.OVERTAKEN and self._stop is None:
            orders = self.say(f"A checkpoint failed, and the job goes on without it: {error}")
        if request is None:
            return orders
        answer = Send(request.asker, messages.CheckpointTaken(error, savepoint or self.folder))
        if error or request.wish.then == "continue":
            return [*orders, answer]
        self._answers.append(answer)
        cause = "The job moves to other slots."
        if request.wish.parallelism:
            self.graph = self._launch.replan(request.wish.parallelism)
            self.demand.least = self.demand.most = self.graph.parallelism
            cause = f"The parallelism is now {self.graph.parallelism}."
        if self._stop is None or self._stop.reason == "failed":
            self._stop = Stop("rescale", cause) if request.wish.then == "rescale" else Stop("stopped")
        return orders

    def _release(self, stop: Stop, now_ms: int) -> list[Order]:
        self.phase, self._stop, self.not_before_ms = Phase.RELEASING, self._endings.decide(stop, now_ms), 0
        order = messages.Release(self._endings.sweep(self._stop, self.attempt))
        return self.crew.release(order, now_ms) + self.tick(now_ms)

    def _move_on(self, now_ms: int) -> list[Order]:
        assert self._stop is not None
        stop, checkpoints, orders = self._stop, self.checkpoints, list[Order](self._answers)
        self._stop, self._answers, self.demand.holding = None, [], False
        if stop.restart_delay_ms is not None:
            self.phase, self.not_before_ms = Phase.WAITING, now_ms + stop.restart_delay_ms
            self.attempt += 1
            self._results.restart()
            start = f"checkpoint {checkpoints.completed}" if checkpoints.restore else "the beginning"
            last_line = stop.cause.strip().rpartition("\n")[2]
            return orders + self.say(f"Restarting from {start}. {last_line}")
        self.phase = Phase.ENDED
        self.ended = self._endings.farewell(
            self.job, stop, summarise(self.graph, checkpoints.restore, self.crew.metrics)
        )
        refusal = messages.CheckpointTaken(f"The job has ended: it {stop.outcome}.", "")
        return [
            *orders,
            *(Send(each.asker, refusal) for each in checkpoints.unanswered()),
            Send(self.client, self.ended),
        ]
