"""Hands each message to the part that it is for, and carries out the orders that come back."""

from __future__ import annotations

import functools
import logging
import traceback
from collections.abc import Callable

from msgspec.structs import replace

from tailrace.common import messages, storage
from tailrace.common.checkpoints import files
from tailrace.jobmanager.admission import Admission, Applicant, rejection
from tailrace.jobmanager.chores import Chores
from tailrace.jobmanager.keeper import Keeper, Standing
from tailrace.jobmanager.logs import JobLogs
from tailrace.jobmanager.monitoring import Monitor
from tailrace.jobmanager.path_checks import PathChecks
from tailrace.jobmanager.recovery import Launch
from tailrace.jobmanager.scheduler import Scheduler
from tailrace.jobmanager.scheduler.execution import Execution
from tailrace.jobmanager.scheduler.orders import (
    NOBODY,
    Append,
    CheckPaths,
    Event,
    Export,
    Gone,
    Order,
    PathsChecked,
    Peer,
    Send,
    Stored,
)
from tailrace.jobmanager.store import TakenOver
from tailrace.jobmanager.succession import Succession

_CHANGE_OUTPUT = (messages.Deploy, messages.CommitSinks, messages.Release)
_log = logging.getLogger("tailrace.jobmanager")


class Dispatcher:
    def __init__(
        self, send: Callable[[Send], bool], now_ms: Callable[[], int], chores: Chores, standing: Standing | None = None
    ) -> None:
        """`send` says whether the receiver is still connected."""
        self._send, self._now_ms, self._chores, self._standing = send, now_ms, chores, standing
        self.scheduler = Scheduler(standing.heartbeat_timeout_ms if standing else 0)
        for past in standing.state.past() if standing else ():
            self.scheduler.history.add(past)
        self.keeper = Keeper(standing, self.scheduler.history)
        self._checks = PathChecks(chores, now_ms)
        self._admission = Admission(self.keeper, self._checks, self.scheduler.pool, chores)
        self._monitor, self._logs = Monitor(), JobLogs(self.scheduler)
        self._succession = Succession(self._admission, functools.partial(self._accept, NOBODY), self._logs.note)
        for status, request in standing.state.unfinished() if standing else ():
            self._succession.add(status, request)

    def due_at_ms(self) -> int:
        return min(self.scheduler.due_at_ms(), self._checks.due_at_ms())

    def tick(self) -> None:
        self._checks.tick()
        self._succession.tick(self._now_ms())
        self.carry_out(self.scheduler.tick(self._now_ms()))

    def receive(self, sender: Peer, message: messages.Message) -> None:
        """A message that makes no sense costs at most the job whose worker has sent it."""
        report = message if isinstance(message, messages.Report | messages.Results) else None
        if report and not self.scheduler.is_genuine(sender, report):
            return
        try:
            orders = self._handle(sender, message)
        except Exception:
            _log.exception("A %s could not be handled.", type(message).__name__)
            cause = f"The job manager could not handle a worker's report.\n{traceback.format_exc()}"
            orders = self.scheduler.fail(report.job, cause, self._now_ms()) if report else []
        self.carry_out(orders)

    def carry_out(self, orders: list[Order]) -> None:
        if any(isinstance(order, Send) and isinstance(order.message, _CHANGE_OUTPUT) for order in orders):
            self.keeper.confirm_ownership()
        gone = []
        for order in orders:
            self._monitor.hear(order, self._now_ms())
            match order:
                case Send():
                    gone += [] if self._deliver(order) else [order.to]
                case CheckPaths(job, peers):
                    asked = self.scheduler.pool.among(peers)
                    self._checks.begin(self.keeper.launches[job], asked, self._tell, lenient=True)
                case Append() | Export():
                    self._store(order)
        for peer in dict.fromkeys(gone):
            self._checks.miss(peer)
            self.carry_out(self._tell(Gone(peer)))

    def _handle(self, sender: Peer, message: messages.Message) -> list[Order]:
        def answer(reply: messages.Message) -> list[Order]:
            return [Send(sender, reply)]

        match message:
            case messages.Submit():
                request = replace(message, config=self.scheduler.fitted(message.config), submitted_ms=self._now_ms())
                self._admission.begin(Applicant(request, functools.partial(self._accept, sender), answer))
            case messages.Looked():
                self._checks.hear(sender, message)
            case messages.Output():
                self._logs.hear_output(message)
            case messages.ReadLog():
                return answer(self._logs.read(message))
            case messages.Describe(job):
                return answer(messages.Described(self._monitor.report(job, self._now_ms())))
            case messages.ListJobs():
                return answer(
                    self.scheduler.history.listing(self.scheduler.jobs.values(), self._succession.jobs.values())
                )
            case messages.Follow(job) if job in self._succession.jobs:
                pass  # It asks again.
            case messages.Cancel(job) if past := self._succession.cancel(job, self._now_ms()):
                self.scheduler.history.add(past)
                self.keeper.record_end(job)
            case messages.Locate():
                self._chores.run(lambda: _locate(message), answer, lambda error: answer(rejection(error)))
            case messages.Forget(job):
                self._clear(job, Send(sender, messages.Forgotten()))
            case _:
                return self._tell(message, sender)
        return []

    def _tell(self, event: Event, sender: Peer = NOBODY) -> list[Order]:
        now_ms = self._now_ms()
        remarks = self._monitor.hear(event, now_ms) if isinstance(event, messages.Message | Stored) else []
        events = remarks if isinstance(event, messages.Sampled) else [*remarks, event]
        return [order for each in events for order in self.scheduler.handle(sender, each, now_ms)]

    def _accept(self, client: Peer, launch: Launch, checked: PathsChecked) -> list[Order]:
        request, origin = launch.request, launch.origin
        resumed = request.again or (origin is not None and origin.entry is not None)
        job = Execution(launch, NOBODY if request.detached else client, resumed)
        job.demand.learn(checked)
        self._logs.note(job.job, "Taken up from an earlier job manager." if request.again else "Submitted.")
        self._monitor.hear(request, self._now_ms())
        return self.scheduler.submit(job, client, self._now_ms())

    def _deliver(self, order: Send) -> bool:
        self._logs.hear(order)
        match message := order.message:
            case messages.WorkerDied():
                self._monitor.hear(message, self._now_ms())
            case messages.Deploy(subtask=0) if message.attempt and message.job in self.scheduler.jobs:
                if not self.scheduler.jobs[message.job].demand.is_elastic:
                    self.keeper.pin(message.job, message.graph.parallelism)
            case messages.Ended() if message.job in self.keeper.launches:
                self.keeper.end(message)
                if self._standing:  # Its record now says that it has ended, so no client need confirm that.
                    self._clear(message.job, order)
                    return True
        return not order.to or self._send(order)

    def _clear(self, job: str, farewell: Send) -> None:
        def finish(_: object) -> list[Order]:
            if farewell.to:
                self._send(farewell)
            return []

        store = self.keeper.litter.pop(job, None)
        self._chores.run(store.remove if store else lambda: None, finish, finish)

    def _store(self, order: Append | Export) -> None:
        def failed(error: Exception) -> list[Order]:
            return self._tell(Stored(order.job, str(error) or repr(error), taken_over=isinstance(error, TakenOver)))

        launch = self.keeper.launches[order.job]
        self._chores.run(lambda: self.keeper.store(launch, order), self._tell, failed)


def _locate(request: messages.Locate) -> messages.Located:
    checkpoint = files.locate(storage.at(request.path, request.config)).checkpoint
    return messages.Located(checkpoint.is_query, checkpoint.place_in_script)
