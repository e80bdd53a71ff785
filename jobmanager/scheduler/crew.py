"""The workers of one attempt at a job."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from tailrace.common import messages
from tailrace.common.batch import END_OF_TIME
from tailrace.common.checkpoints.metadata import Metrics
from tailrace.jobmanager.scheduler.orders import Order, Send
from tailrace.jobmanager.scheduler.slots import SlotPool, Worker

RELEASE_TIMEOUT_MS = 5_000


class Crew:
    def __init__(self, pool: SlotPool, workers: Sequence[Worker]) -> None:
        self.workers = dict(enumerate(workers))
        """By subtask. One that is released or dead is taken out."""
        self.starting = {worker for worker in workers if not worker.peer}
        self.deploying = set(self.workers)
        self.metrics: list[list[Metrics]] = []
        self.kill_at_ms = END_OF_TIME
        self._pool = pool
        self._subtasks = {worker: subtask for subtask, worker in self.workers.items()}
        self._has_orders = False

    def tell(self, message: messages.Message, count: int = END_OF_TIME) -> list[Order]:
        """The first `count` of them."""
        return [Send(worker.peer, message) for subtask, worker in self.workers.items() if subtask < count]

    def deploy(self, order: messages.Deploy) -> list[Order]:
        self._has_orders = True
        order = replace(order, addresses=[worker.address for worker in self.workers.values()])
        return [Send(worker.peer, replace(order, subtask=subtask)) for subtask, worker in self.workers.items()]

    def lose(self, worker: Worker) -> None:
        del self.workers[self._subtasks[worker]]

    def release(self, order: messages.Release, now_ms: int) -> list[Order]:
        while self.workers and not self._has_orders:
            self._pool.release(self.workers.popitem()[1])
        self.kill_at_ms = now_ms + RELEASE_TIMEOUT_MS
        return self.tell(order)

    def released(self, report: messages.Released) -> list[Order]:
        self.metrics.append(report.metrics)
        worker = self.workers.pop(report.subtask)
        if report.spent or self.kill_at_ms == END_OF_TIME:  # Or the order to kill it is on its way.
            worker.job = None
            self._pool.spent.add(worker)
            return [_kill(worker)]
        self._pool.release(worker)
        return []

    def kill_if_overdue(self, now_ms: int) -> list[Order]:
        """They stay in the crew until they are known to be dead: a late one could sweep the next attempt's files."""
        if now_ms < self.kill_at_ms:
            return []
        self.kill_at_ms = END_OF_TIME
        return [_kill(worker) for worker in self.workers.values()]


def _kill(worker: Worker) -> Send:
    return Send(worker.task_manager.peer, messages.KillWorker(worker.name))
