"""The task managers' slots, and the worker processes in them."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from tailrace.common import messages
from tailrace.jobmanager.scheduler.orders import Peer, Send


@dataclass(eq=False)
class Worker:
    name: str
    task_manager: Peer
    peer: Peer = b""
    """Empty while the process starts."""
    address: str = ""
    job: str | None = None


class SlotPool:
    """A worker is started when a job first needs its slot, and is kept for later jobs."""

    def __init__(self) -> None:
        self.workers: dict[str, Worker] = {}
        self._task_managers: dict[str, Peer] = {}
        self._slots: dict[Peer, int] = {}
        self._names = (f"worker-{number}" for number in itertools.count())

    def register(self, name: str, task_manager: Peer, slots: int) -> list[str]:
        """Returns the workers that were lost with an earlier task manager of this name."""
        earlier = self._task_managers.get(name, b"")
        self._slots.pop(earlier, None)
        self._task_managers[name], self._slots[task_manager] = task_manager, slots
        return [worker.name for worker in self.workers.values() if worker.task_manager == earlier]

    def provide(self, wanted: int) -> list[Send]:
        """Start workers, on the emptiest task managers, until this many are free or the slots run out."""
        orders = []
        for _ in range(wanted - sum(worker.job is None for worker in self.workers.values())):
            used = [worker.task_manager for worker in self.workers.values()]
            with_room = [peer for peer, slots in self._slots.items() if used.count(peer) < slots]
            if with_room:
                worker = Worker(next(self._names), min(with_room, key=used.count))
                self.workers[worker.name] = worker
                orders.append(Send(worker.task_manager, messages.StartWorker(worker.name)))
        return orders

    def acquire(self, job: str, count: int) -> list[Worker] | None:
        free = [worker for worker in self.workers.values() if worker.job is None and worker.peer][:count]
        if len(free) < count:
            return None
        for worker in free:
            worker.job = job
        return free
