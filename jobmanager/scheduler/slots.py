"""The task managers' slots, and the worker processes in them. No step costs more than log(task managers) a slot."""

from __future__ import annotations

import heapq
import itertools
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field

from tailrace.common import messages
from tailrace.jobmanager.scheduler.orders import NOBODY, Peer, Send


@dataclass(eq=False)
class Worker:
    name: str
    task_manager: TaskManager
    peer: Peer = NOBODY
    """Until the process has started."""
    address: str = ""
    job: str | None = None


@dataclass(eq=False)
class TaskManager:
    name: str
    peer: Peer
    slots: int
    heard_ms: int
    load: messages.Load = field(default_factory=messages.Load)
    withdrawn: bool = False
    """It gets no more work."""
    workers: dict[str, Worker] = field(default_factory=dict)
    idle: list[Worker] = field(default_factory=list)
    stamp: int = 0
    """Tells its current entry in the pool's heap from outdated ones."""

    @property
    def busy(self) -> int:
        return len(self.workers) - len(self.idle)

    @property
    def usable(self) -> int:
        return 0 if self.withdrawn else self.slots

    @property
    def free(self) -> int:
        return max(self.usable - self.busy, 0)

    def status(self) -> messages.TaskManagerStatus:
        return messages.TaskManagerStatus(self.name, self.slots, self.free, self.withdrawn, self.load)


class SlotPool:
    """A worker is started when a job first needs its slot, and is kept for later jobs."""

    def __init__(self) -> None:
        self.task_managers: OrderedDict[Peer, TaskManager] = OrderedDict()
        """The one that was heard longest ago comes first."""
        self.by_name: dict[str, TaskManager] = {}
        self.workers: dict[str, Worker] = {}
        self.spent: set[Worker] = set()
        """Those that are being ended, to be replaced by clean ones."""
        self.usable = self.free = self.changes = 0
        self._emptiest: list[tuple[float, bool, int, Peer]] = []
        self._names = (f"worker-{number}" for number in itertools.count())

    def add(self, name: str, peer: Peer, slots: int, now_ms: int) -> None:
        self.task_managers[peer] = self.by_name[name] = added = TaskManager(name, peer, 0, now_ms)
        with self._changing(added):
            added.slots = slots

    def hear(self, task_manager: TaskManager, load: messages.Load, now_ms: int) -> None:
        task_manager.heard_ms, task_manager.load = now_ms, load
        self.task_managers.move_to_end(task_manager.peer)

    def withdraw(self, task_manager: TaskManager) -> None:
        with self._changing(task_manager):
            task_manager.withdrawn = True

    def remove(self, task_manager: TaskManager) -> None:
        """Its workers are left for `bury`."""
        self.withdraw(task_manager)
        del self.task_managers[task_manager.peer], self.by_name[task_manager.name]

    def among(self, peers: Iterable[Peer]) -> Iterator[TaskManager]:
        return (self.task_managers[peer] for peer in peers if peer in self.task_managers)

    def acquire(self, job: str | None, count: int, avoid: Set[Peer] = frozenset()) -> tuple[list[Worker], list[Send]]:
        """Takes free slots, which must be there, each from the task manager that is then the emptiest."""
        workers: list[Worker] = []
        orders, passed_over = [], []
        while len(workers) < count:
            *_, stamp, peer = heapq.heappop(self._emptiest)
            if (task_manager := self.task_managers.get(peer)) is None or task_manager.stamp != stamp:
                continue
            if peer in avoid:
                passed_over.append(task_manager)
                continue
            with self._changing(task_manager):
                orders += [] if task_manager.idle else self._start_worker(task_manager)
                workers.append(task_manager.idle.pop(0))
                workers[-1].job = job
        for task_manager in passed_over:
            self._enqueue(task_manager)
        return workers, orders

    def warm(self, count: int) -> list[Send]:
        """See to it that so many idle workers are there."""
        workers, orders = self.acquire(None, min(count, self.free))
        for worker in workers:
            self.release(worker)
        return orders

    def release(self, worker: Worker) -> None:
        with self._changing(worker.task_manager):
            worker.job = None
            worker.task_manager.idle.append(worker)

    def bury(self, worker: Worker) -> list[Send]:
        task_manager = worker.task_manager
        with self._changing(task_manager):
            del self.workers[worker.name], task_manager.workers[worker.name]
            if worker in task_manager.idle:
                task_manager.idle.remove(worker)
            replaced = worker in self.spent and not task_manager.withdrawn
            self.spent.discard(worker)
            return self._start_worker(task_manager) if replaced else []

    def _start_worker(self, task_manager: TaskManager) -> list[Send]:
        worker = Worker(next(self._names), task_manager)
        self.workers[worker.name] = task_manager.workers[worker.name] = worker
        task_manager.idle.append(worker)
        return [Send(task_manager.peer, messages.StartWorker(worker.name))]

    @contextmanager
    def _changing(self, task_manager: TaskManager) -> Iterator[None]:
        usable, free = task_manager.usable, task_manager.free
        yield
        self.usable += task_manager.usable - usable
        self.free += task_manager.free - free
        self._enqueue(task_manager)
        if len(self._emptiest) > 4 * len(self.task_managers):
            self._emptiest = []
            for each in self.task_managers.values():
                self._enqueue(each)

    def _enqueue(self, each: TaskManager) -> None:
        each.stamp = self.changes = self.changes + 1
        if each.free:
            heapq.heappush(self._emptiest, (each.busy / each.slots, not each.idle, each.stamp, each.peer))
