"""Routes each event to its job, and gives workers to the jobs that wait for them."""

from __future__ import annotations

from tailrace.common import messages
from tailrace.common.batch import END_OF_TIME
from tailrace.jobmanager.scheduler.execution import Execution, Phase
from tailrace.jobmanager.scheduler.orders import Order, Peer, Send, Stored
from tailrace.jobmanager.scheduler.slots import SlotPool


class Scheduler:
    def __init__(self) -> None:
        self.pool = SlotPool()
        self.jobs: dict[str, Execution] = {}
        self._reserved = 0

    def submit(self, job: Execution) -> list[Order]:
        self.jobs[job.job], self._reserved = job, 0
        return [
            Send(job.client, messages.Accepted(job.job, job.graph.vertices[-1].inputs[0].changing)),
            *self._allocate(),
        ]

    def handle(self, sender: Peer, event: messages.Message | Stored, now_ms: int) -> list[Order]:
        return self._dispatch(sender, event, now_ms) + self._allocate()

    def due_at_ms(self) -> int:
        return min((job.due_at_ms() for job in self.jobs.values()), default=END_OF_TIME)

    def tick(self, now_ms: int) -> list[Order]:
        return [order for job in self.jobs.values() for order in job.tick(now_ms)] + self._allocate()

    def _dispatch(self, sender: Peer, event: messages.Message | Stored, now_ms: int) -> list[Order]:
        if job := self.jobs.get(getattr(event, "job", "")):
            return job.handle(sender, event, now_ms)
        match event:
            case messages.Register(name, slots):
                orphans = self.pool.register(name, sender, slots)
                return [
                    order for worker in orphans for order in self._bury(worker, "its task manager was lost", now_ms)
                ]
            case messages.Reserve(workers) if not self.jobs:  # It may be overtaken by the job that it is for.
                self._reserved = workers
            case messages.WorkerReady(name, address) if name in self.pool.workers:
                self.pool.workers[name].peer, self.pool.workers[name].address = sender, address
            case messages.WorkerDied(name, cause) if name in self.pool.workers:
                return self._bury(name, cause, now_ms)
            case messages.ListJobs():
                return [Send(sender, messages.Jobs([job.status() for job in self.jobs.values()]))]
            case messages.TakeCheckpoint():
                return [Send(sender, messages.CheckpointTaken("The job has ended.", ""))]
        return []

    def _bury(self, name: str, cause: str, now_ms: int) -> list[Order]:
        worker = self.pool.workers.pop(name)
        if worker.job in self.jobs:
            return self.jobs[worker.job].lose(worker, cause, now_ms)
        if worker.peer:
            return []
        # It counts against the jobs that wait, so that they do not wait for ever if no worker can start.
        self._reserved = 0
        return [
            order for job in self._waiting() for order in job.fail(f"A worker died as it started: {cause}.", now_ms)
        ]

    def _waiting(self) -> list[Execution]:
        return [job for job in self.jobs.values() if job.phase is Phase.WAITING and not job.not_before_ms]

    def _allocate(self) -> list[Order]:
        self.jobs = {name: job for name, job in self.jobs.items() if job.phase is not Phase.ENDED}
        orders: list[Order] = []
        for job in self._waiting():
            if workers := self.pool.acquire(job.job, job.graph.parallelism):
                orders += job.deploy(workers)
        return [*orders, *self.pool.provide(max(self._reserved, sum(job.graph.parallelism for job in self._waiting())))]
