"""The job manager process: one socket and a clock around the planner and the scheduler."""

from __future__ import annotations

import os
import sys
import time
import traceback

import zmq

from tailrace.common import messages, nesting, processes
from tailrace.common.errors import SqlError
from tailrace.common.jobgraph import unflatten
from tailrace.common.network import SECRET_VARIABLE, Network, Socket
from tailrace.jobmanager.planner import compile_job
from tailrace.jobmanager.scheduler import Scheduler
from tailrace.jobmanager.scheduler.slots import Peer, Send

_LONGEST_SLEEP_MS = 60_000


def serve(socket: Socket) -> None:
    scheduler = Scheduler()
    while True:
        orders = []
        if socket.poll(min(max(scheduler.due_at_ms() - _now_ms(), 0), _LONGEST_SLEEP_MS)):
            sender, frame = socket.recv_multipart()
            message = messages.decode(frame)
            if isinstance(message, messages.Submit):
                orders = _submit(scheduler, sender, message)
            else:
                orders = scheduler.handle(sender, message, _now_ms())
        if scheduler.due_at_ms() <= _now_ms():
            orders += scheduler.tick(_now_ms())
        for peer, message in orders:
            socket.send_multipart([peer, messages.encode(message)])


def _submit(scheduler: Scheduler, client: Peer, request: messages.Submit) -> list[Send]:
    try:
        graph = compile_job(unflatten(request.plan), request.config)
    except SqlError as error:
        return [Send(client, messages.Rejected(error.cause, error.fix, str(error.at or "")))]
    except Exception:  # A fault of the planner must not take other jobs down.
        return [Send(client, messages.Rejected(f"The planner failed.\n{traceback.format_exc()}", "", ""))]
    return scheduler.submit(client, request.job, graph)


def _now_ms() -> int:
    return time.monotonic_ns() // 1_000_000


def main() -> None:
    nesting.make_room()
    processes.when_parent_ends(lambda: os._exit(0))
    serve(Network(os.environ[SECRET_VARIABLE]).listen(zmq.ROUTER, sys.argv[1]))


if __name__ == "__main__":
    main()
