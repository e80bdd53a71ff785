"""Routes each event to its job, and keeps track of who is there: task managers, workers and clients."""

from __future__ import annotations

from tailrace.common import config as settings
from tailrace.common import messages, shared_paths
from tailrace.common.batch import END_OF_TIME
from tailrace.jobmanager.scheduler.execution import Execution, Phase
from tailrace.jobmanager.scheduler.history import History
from tailrace.jobmanager.scheduler.orders import NOBODY, Event, Gone, Order, PathsChecked, Peer, Send
from tailrace.jobmanager.scheduler.placement import Review, place
from tailrace.jobmanager.scheduler.slots import SlotPool, TaskManager, Worker

_REVIEW_EVERY_MS = 1_000
_LEASE_SHARE = 0.8
"""Of the time-out. The rest is for a task manager to end its workers."""


class Scheduler:
    def __init__(self, heartbeat_timeout_ms: int = 0) -> None:
        """An embedded cluster has no time-out: its processes watch each other, and all end with its one client."""
        self.pool = SlotPool()
        self.jobs: dict[str, Execution] = {}
        self.history = History()
        self._timeout_ms = heartbeat_timeout_ms
        self._review, self._review_at_ms = Review(), 0 if heartbeat_timeout_ms else END_OF_TIME
        self._leaving: set[TaskManager] = set()
        self._reserved = 0

    def submit(self, job: Execution, submitter: Peer, now_ms: int) -> list[Order]:
        self.jobs[job.job], self._reserved = job, 0
        self.history.past.pop(job.job, None)
        return [Send(submitter, _acceptance(job)), *self._settle(now_ms)]

    def fitted(self, config: dict[str, str]) -> dict[str, str]:
        """The default parallelism comes from the client's cores, which say nothing about the slots here."""
        if not (settings.PARALLELISM_IS_DEFAULT.read(config) and self._timeout_ms):
            return config
        free = max(self.pool.free + len(self.pool.spent), 1)
        return config | {settings.PARALLELISM.name: str(min(settings.PARALLELISM.read(config), free))}

    def is_genuine(self, sender: Peer, report: messages.Report | messages.Results) -> bool:
        """Whether it comes from a worker of the current attempt, and not from one that was given up."""
        job = self.jobs.get(report.job)
        worker = job.crew.workers.get(report.subtask) if job and job.attempt == report.attempt else None
        return worker is not None and worker.peer == sender

    def handle(self, sender: Peer, event: Event, now_ms: int) -> list[Order]:
        changes = self.pool.changes
        if job := self.jobs.get(getattr(event, "job", "")):
            phase = job.phase
            orders = self._about_job(job, sender, event, now_ms)
            stirred = job.phase is not phase or phase is Phase.WAITING
        else:
            orders = self._about_cluster(sender, event, now_ms)
            stirred = isinstance(event, Gone)
        return orders + self._settle(now_ms) if stirred or self.pool.changes != changes else orders

    def fail(self, job: str, cause: str, now_ms: int) -> list[Order]:
        return self.jobs[job].fail(cause, "final", now_ms) + self._settle(now_ms) if job in self.jobs else []

    def due_at_ms(self) -> int:
        return min([self._review_at_ms, *(job.due_at_ms() for job in self.jobs.values())])

    def tick(self, now_ms: int) -> list[Order]:
        orders = [order for job in self.jobs.values() for order in job.tick(now_ms)] + self._settle(now_ms)
        if now_ms < self._review_at_ms:
            return orders
        self._review_at_ms = now_ms + _REVIEW_EVERY_MS
        while (quietest := next(iter(self.pool.task_managers.values()), None)) and (
            now_ms - quietest.heard_ms > self._timeout_ms
        ):
            orders += self._lose(quietest, f"was silent for {self._timeout_ms / 1000:g} s", now_ms)
        orders += [Send(job.client, messages.Pulse()) for job in self.jobs.values() if job.client]
        orders += self._review.run(list(self.jobs.values()), self.pool, now_ms)
        return orders + self._settle(now_ms)

    def _about_job(self, job: Execution, sender: Peer, event: Event, now_ms: int) -> list[Order]:
        match event:
            case messages.Follow() if not job.graph.is_query:
                return [Send(sender, _acceptance(job)), *job.change_client(sender, now_ms)]
            case messages.TakeCheckpoint() if refusal := self._refusal(job, event.parallelism):
                return [Send(sender, messages.CheckpointTaken(refusal, ""))]
            case PathsChecked():
                return self._heed_check(job, event, now_ms)
        return job.handle(sender, event, now_ms)

    def _about_cluster(self, sender: Peer, event: Event, now_ms: int) -> list[Order]:
        pool = self.pool
        task_manager = pool.task_managers.get(sender)
        match event:
            case messages.Heartbeat(sent_ms, load) if task_manager:
                pool.hear(task_manager, load, now_ms)
                lease = messages.Renewed(min(sent_ms + int(self._timeout_ms * _LEASE_SHARE), END_OF_TIME))
                return [Send(sender, lease)] if self._timeout_ms else []
            case messages.Leaving() if task_manager:
                pool.withdraw(task_manager)
                self._leaving.add(task_manager)
                for name in {worker.job for worker in task_manager.workers.values() if worker.job}:
                    self.jobs[name].move()
            case messages.Heartbeat() | messages.Leaving():
                return [Send(sender, messages.Dismissed())]
            case messages.Register(name, slots) if not task_manager:
                orders = self._lose(pool.by_name[name], "was lost", now_ms) if name in pool.by_name else []
                pool.add(name, sender, slots, now_ms)
                return orders
            case messages.Reserve(workers) if not self.jobs:  # It may be overtaken by the job that it is for.
                self._reserved = workers
                return self._settle(now_ms)
            case messages.WorkerReady(name, address) if (worker := pool.workers.get(name)) and not worker.peer:
                worker.peer, worker.address = sender, address
                return self.jobs[worker.job].welcome(worker) if worker.job else []
            case messages.WorkerDied(name, cause) if task_manager and name in task_manager.workers:
                return self._bury(pool.workers[name], cause, "crash", now_ms)
            case Gone(peer):
                return self._miss(peer, now_ms)
            case messages.ListTaskManagers():
                statuses = [pool.by_name[name].status() for name in sorted(pool.by_name)]
                return [Send(sender, messages.TaskManagers(statuses))]
            case messages.TakeCheckpoint():
                return [Send(sender, messages.CheckpointTaken("The job has ended.", ""))]
            case messages.Follow(job):
                past = self.history.past.get(job)
                unknown = messages.Rejected(f"The job manager no longer knows the job {job}.", "", "")
                return [Send(sender, past.ended if past else unknown)]
        return []

    def _refusal(self, job: Execution, parallelism: int) -> str:
        most = settings.KEY_GROUPS.read(job.graph.config)
        if not 0 <= parallelism <= most:
            return f"The job has {most} key groups, so it can use at most {most} workers."
        if job.phase is Phase.WAITING and job.demand.shortage and self._timeout_ms:
            return f"The job is not running: it waits for {job.demand.shortage}."
        if parallelism > (room := job.demand.room(self.pool) + max(len(job.crew.workers), job.graph.parallelism)):
            return f"The cluster has only {room} slots for the job."
        return ""

    def _heed_check(self, job: Execution, checked: PathsChecked, now_ms: int) -> list[Order]:
        job.demand.learn(checked)
        problems = [problem for problem in checked.problems.values() if problem]
        if checked.error:
            return job.fail(checked.error, "error", now_ms)
        if problems and not job.demand.has_run:
            return job.fail(f"{problems[0]}\n  {shared_paths.ADVICE}", "final", now_ms)
        problems += [f"The task manager {each.name} does not answer." for each in self.pool.among(checked.silent)]
        return [order for problem in problems for order in job.say(f"{problem} The job will not use it.")]

    def _miss(self, peer: Peer, now_ms: int) -> list[Order]:
        """A task manager's workers may still be running, so it is lost only when its lease has run out."""
        if peer in self.pool.task_managers:
            self.pool.withdraw(self.pool.task_managers[peer])
        orders: list[Order] = []
        for job in (job for job in self.jobs.values() if job.client == peer):
            orders += job.change_client(NOBODY, now_ms)
            if job.graph.is_query and job.phase is not Phase.ENDED:
                orders += job.say("The query's client has gone.") + job.handle(peer, messages.Cancel(job.job), now_ms)
        return orders

    def _lose(self, task_manager: TaskManager, how: str, now_ms: int) -> list[Order]:
        self.pool.remove(task_manager)
        self._leaving.discard(task_manager)
        cause = f"its task manager {task_manager.name} {how}" if self._timeout_ms else f"its task manager {how}"
        fault: messages.Fault = "outage" if self._timeout_ms else "crash"
        orders: list[Order] = []
        for worker in list(task_manager.workers.values()):
            orders += [
                Send(NOBODY, messages.WorkerDied(worker.name, cause)),
                *self._bury(worker, cause, fault, now_ms),
            ]
        return orders

    def _bury(self, worker: Worker, cause: str, fault: messages.Fault, now_ms: int) -> list[Order]:
        orders: list[Order] = [*self.pool.bury(worker)]
        self._reserved = 0  # Or a worker that cannot start would be tried for ever.
        if worker.job is None:
            return orders
        job = self.jobs[worker.job]
        job.crew.lose(worker)
        return orders + job.fail(f"A worker died{'' if worker.peer else ' as it started'}: {cause}.", fault, now_ms)

    def _settle(self, now_ms: int) -> list[Order]:
        """What follows from a change of slots or phases. It costs a step for each job, and so is not run otherwise."""
        for job in [job for job in self.jobs.values() if job.phase is Phase.ENDED]:
            self.history.end(self.jobs.pop(job.job), now_ms)
        orders = place(list(self.jobs.values()), self.pool, now_ms)
        for task_manager in [each for each in self._leaving if not each.busy]:
            orders += [Send(task_manager.peer, messages.Dismissed()), *self._lose(task_manager, "has left", now_ms)]
        if self._reserved > 0 and self.pool.free:
            orders += self.pool.warm(self._reserved)
            self._reserved = 0
        return orders


def _acceptance(job: Execution) -> messages.Accepted:
    return messages.Accepted(job.job, job.graph.vertices[-1].inputs[0].changing)
