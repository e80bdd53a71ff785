"""The job manager process: a socket, a clock and the job stores, around the planner and the scheduler."""

from __future__ import annotations

import os
import sys
import time
import traceback
from pathlib import Path

import zmq

from tailrace.common import messages, nesting, processes
from tailrace.common.background import Background
from tailrace.common.config import START_FRESH
from tailrace.common.errors import SqlError, TailraceError
from tailrace.common.network import SECRET_VARIABLE, Network, Socket
from tailrace.jobmanager.monitoring import Monitor
from tailrace.jobmanager.recovery import plan_launch
from tailrace.jobmanager.scheduler import Scheduler
from tailrace.jobmanager.scheduler.execution import Execution
from tailrace.jobmanager.scheduler.orders import Append, Export, Order, Peer, Send, Stored
from tailrace.jobmanager.store import JobStore, TakenOver

_LONGEST_SLEEP_MS = 60_000


class Server:
    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self._scheduler = Scheduler()
        self._monitor = Monitor()
        self._stores: dict[str, JobStore] = {}
        self._disk: Background[Stored | Send] = Background("store")

    def run(self) -> None:
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._disk.bell, zmq.POLLIN)
        while True:
            ready = dict(poller.poll(min(max(self._scheduler.due_at_ms() - _now_ms(), 0), _LONGEST_SLEEP_MS)))
            if self._socket in ready:
                sender, frame = self._socket.recv_multipart()
                self._carry_out(self._handle(sender, messages.decode(frame)))
            for done in self._disk.finished() if self._disk.bell in ready else ():
                if isinstance(done, Stored):
                    self._monitor.hear(done, _now_ms())
                self._carry_out([done] if isinstance(done, Send) else self._scheduler.handle(b"", done, _now_ms()))
            if self._scheduler.due_at_ms() <= _now_ms():
                self._carry_out(self._scheduler.tick(_now_ms()))

    def _handle(self, sender: Peer, message: messages.Message) -> list[Order]:
        self._monitor.hear(message, _now_ms())
        if isinstance(message, messages.Sampled):
            return []
        if isinstance(message, messages.Describe):
            return [Send(sender, messages.Described(self._monitor.report(message.job, _now_ms())))]
        if isinstance(message, messages.Forget):
            self._disk.submit(_forget, self._stores.pop(message.job, None), sender)
            return []
        if not isinstance(message, messages.Submit):
            return self._scheduler.handle(sender, message, _now_ms())
        try:
            return self._scheduler.submit(self._launch(sender, message))
        except SqlError as error:
            return [Send(sender, messages.Rejected(error.cause, error.fix, str(error.at or "")))]
        except (TailraceError, OSError) as error:
            return [Send(sender, messages.Rejected(str(error), "", ""))]
        except Exception:  # A fault of the planner must not take other jobs down.
            return [Send(sender, messages.Rejected(f"The planner failed.\n{traceback.format_exc()}", "", ""))]

    def _launch(self, client: Peer, request: messages.Submit) -> Execution:
        launch = plan_launch(request)
        job, store, origin = launch.job, launch.store, launch.origin
        if job in self._scheduler.jobs:
            raise SqlError(f"The job {job} is still running.", "Stop it first, or start from a savepoint of it.")
        if origin and origin.entry is not None:
            store.append(origin.checkpoint)  # From here on, an earlier owner of the folder cannot commit.
        elif origin or START_FRESH.read(request.config):
            store.supersede_earlier_run()
        self._stores[job] = store
        return Execution(launch, client, resumed=request.again or (origin is not None and origin.entry is not None))

    def _carry_out(self, orders: list[Order]) -> None:
        for order in orders:
            self._monitor.hear(order, _now_ms())
            if not isinstance(order, Send):
                self._disk.submit(_write, self._stores[order.job], order)
                continue
            if isinstance(order.message, messages.Ended) and not order.message.litter:
                self._stores.pop(order.message.job).close()
            self._socket.send_multipart([order.to, messages.encode(order.message)])


def _write(store: JobStore, order: Append | Export) -> Stored:
    try:
        if isinstance(order, Export):
            return Stored(order.job, savepoint=str(store.export(order.checkpoint, Path(order.directory))))
        store.append(order.checkpoint, order.publishes)
    except (TailraceError, OSError) as error:
        return Stored(order.job, str(error), taken_over=isinstance(error, TakenOver))
    return Stored(order.job)


def _forget(store: JobStore | None, client: Peer) -> Send:
    if store:
        store.remove()
    return Send(client, messages.Forgotten())


def _now_ms() -> int:
    return time.monotonic_ns() // 1_000_000


def main() -> None:
    nesting.make_room()
    processes.when_parent_ends(lambda: os._exit(0))
    Server(Network(os.environ[SECRET_VARIABLE]).listen(zmq.ROUTER, sys.argv[1])).run()


if __name__ == "__main__":
    main()
