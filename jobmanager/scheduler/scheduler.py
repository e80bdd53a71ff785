"""Routes each event to its job, and gives workers to the jobs that wait for them."""

from __future__ import annotations

from tailrace.common import messages
from tailrace.common.batch import END_OF_TIME
from tailrace.common.jobgraph import JobGraph
from tailrace.jobmanager.scheduler.execution import Execution, Phase
from tailrace.jobmanager.scheduler.slots import Peer, Send, SlotPool


class Scheduler:
    def __init__(self) -> None:
        self.pool = SlotPool()
        self.jobs: dict[str, Execution] = {}
        self._reserved = 0

    def submit(self, client: Peer, job: str, graph: JobGraph) -> list[Send]:
        self.jobs[job], self._reserved = Execution(job, graph, client), 0
        return [Send(client, messages.Accepted(graph.vertices[-1].inputs[0].changing)), *self._allocate()]

    def handle(self, sender: Peer, message: messages.Message, now_ms: int) -> list[Send]:
        return self._dispatch(sender, message, now_ms) + self._allocate()

    def due_at_ms(self) -> int:
        return min((job.due_at_ms() for job in self.jobs.values()), default=END_OF_TIME)

    def tick(self, now_ms: int) -> list[Send]:
        return [order for job in self.jobs.values() for order in job.tick(now_ms)] + self._allocate()

    def _dispatch(self, sender: Peer, message: messages.Message, now_ms: int) -> list[Send]:
        job = self.jobs.get(getattr(message, "job", ""))
        match message:
            case messages.Register(slots):
                self.pool.register(sender, slots)
            case messages.Reserve(workers):
                self._reserved = workers
            case messages.WorkerReady(name, address) if name in self.pool.workers:
                self.pool.workers[name].peer, self.pool.workers[name].address = sender, address
            case messages.WorkerDied(name, cause) if name in self.pool.workers:
                return self._bury(name, cause, now_ms)
            case messages.Report() if job:
                return job.handle(message, now_ms)
            case messages.Cancel() if job:
                return job.stop("cancelled", "", now_ms)
            case messages.Results() if job:
                return [Send(job.client, message)]
            case messages.ResultsTaken() if job and job.phase is Phase.RUNNING:
                return [Send(job.workers[message.subtask].peer, message)]
        return []

    def _bury(self, name: str, cause: str, now_ms: int) -> list[Send]:
        worker = self.pool.workers.pop(name)
        if worker.job in self.jobs:
            return self.jobs[worker.job].lose(worker, cause, now_ms)
        if worker.peer:
            return []
        # The next worker would most likely die in the same way, so no job waits for it.
        self._reserved = 0
        return [
            order
            for job in self._waiting()
            for order in job.stop("failed", f"A worker could not start: {cause}.", now_ms)
        ]

    def _waiting(self) -> list[Execution]:
        return [job for job in self.jobs.values() if job.phase is Phase.WAITING]

    def _allocate(self) -> list[Send]:
        self.jobs = {name: job for name, job in self.jobs.items() if job.phase is not Phase.ENDED}
        orders = []
        for job in self._waiting():
            if workers := self.pool.acquire(job.job, job.graph.parallelism):
                orders += job.deploy(workers)
        return orders + self.pool.provide(max(self._reserved, sum(job.graph.parallelism for job in self._waiting())))
