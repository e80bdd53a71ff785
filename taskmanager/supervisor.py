"""The task manager process: it starts workers when the job manager asks, and reports their deaths.

It runs no job's code, so its heartbeats go on however slow that is.
"""

from __future__ import annotations

import math
import os
import shutil
import sys
import threading
from contextlib import suppress

import zmq

from tailrace.common import messages, network, processes, shared_paths
from tailrace.common.background import Background
from tailrace.common.network import SECRET_VARIABLE, Network, Socket
from tailrace.taskmanager.children import Child, Children
from tailrace.taskmanager.setup import Lease, Setup, clock_ms

_CHECK_EVERY_MS = 100
_HEARTBEAT_EVERY_MS = 1_000
_FIRST_ANSWER_MS = 10_000
_GRACE_S = 2.0


class Supervisor:
    def __init__(self, name: str, slots: int, memory_bytes: int, secret: str) -> None:
        self.network = Network(secret)
        self.stopping, self.leaving = threading.Event(), threading.Event()
        self._name, self._slots, self._secret = name, slots, secret
        self._children = Children(memory_bytes)
        self._looks: Background[messages.Looked] = Background("look", threads=8)

    def serve(self, setup: Setup) -> str:
        """Work for the job manager until that cannot go on. Returns why, once all workers have ended."""
        # Workers' output has a connection of its own, so that no heartbeat waits behind it.
        with (
            self.network.connect(zmq.DEALER, setup.job_manager) as control,
            self.network.connect(zmq.DEALER, setup.job_manager) as chatter,
        ):
            try:
                return self._serve(setup, control, chatter)
            finally:
                self._children.end_all(0 if setup.shared else _GRACE_S)

    def _serve(self, setup: Setup, control: Socket, chatter: Socket) -> str:
        lease = Lease(setup.folder) if setup.shared else None
        until_ms = clock_ms() + _FIRST_ANSWER_MS if lease else math.inf
        check_at_ms = beat_at_ms = 0
        has_said_so = False
        _send(control, messages.Register(self._name, self._slots))
        while not self.stopping.is_set():
            if (now_ms := clock_ms()) >= until_ms:
                return "The job manager does not answer."
            if now_ms >= beat_at_ms:
                beat_at_ms = now_ms + _HEARTBEAT_EVERY_MS
                _send(control, messages.Heartbeat(now_ms, self._children.load()))
            if self.leaving.is_set() and not has_said_so:
                has_said_so = True
                _send(control, messages.Leaving())
            if now_ms >= check_at_ms:
                check_at_ms = now_ms + _CHECK_EVERY_MS
                self._look_after_workers(setup, control, chatter)
            match self._next_order(control):
                case messages.Renewed(until_ms) if lease:
                    lease.renew(until_ms)
                case messages.Dismissed():
                    return "The job manager no longer counts on this task manager."
                case messages.StartWorker(name):
                    self._start(name, setup, control)
                case messages.KillWorker(name) if name in self._children.by_name:
                    self._children.by_name[name].kill()
                    check_at_ms = 0
                case messages.Look() as look:
                    self._looks.submit(_look, look)
        return "It was told to stop."

    def _next_order(self, control: Socket) -> messages.Message | None:
        talkers = {child.output: child for child in self._children.by_name.values() if child.output is not None}
        poller = zmq.Poller()
        for source in (control, self._looks.bell, *talkers):
            poller.register(source, zmq.POLLIN)
        ready = dict(poller.poll(_CHECK_EVERY_MS))
        for pipe in talkers.keys() & ready.keys():
            talkers[pipe].read()
        for looked in self._looks.finished() if self._looks.bell in ready else ():
            _send(control, looked)
        return messages.decode(network.receive(control)) if control in ready else None

    def _start(self, name: str, setup: Setup, control: Socket) -> None:
        try:
            self._children.by_name[name] = Child(name, setup, self._secret)
        except OSError as error:
            _send(control, messages.WorkerDied(name, f"no process could be made ({error.strerror})"))

    def _look_after_workers(self, setup: Setup, control: Socket, chatter: Socket) -> None:
        if setup.shared:
            self._children.keep_within_memory()
        dead = list(self._children.take_dead())
        for child in (*self._children.by_name.values(), *dead):
            if lines := child.new_lines():
                _send(chatter, messages.Output(child.name, lines))
        for child in dead:
            _send(control, messages.WorkerDied(child.name, child.cause_of_death()))


def _look(look: messages.Look) -> messages.Looked:
    return messages.Looked(look.check, shared_paths.first_problem(look.evidence))


def _send(socket: Socket, message: messages.Message) -> None:
    with suppress(zmq.Again):  # The connection was refused. The lease will run out.
        network.send(socket, messages.encode(message))


def main() -> None:
    """For an embedded cluster, whose folder it removes at the end."""
    job_manager, folder, slots = sys.argv[1:]
    supervisor = Supervisor("embedded", int(slots), processes.machine_bytes(), os.environ[SECRET_VARIABLE])
    processes.when_parent_ends(supervisor.stopping.set)
    try:
        supervisor.serve(Setup(job_manager, folder))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
