"""The cluster that a program gets by default: the real job manager and task manager, as its child processes."""

from __future__ import annotations

import atexit
import os
import secrets
import shutil
import tempfile
import threading

import zmq

from tailrace.common import processes
from tailrace.common.network import SECRET_VARIABLE, Network, Socket

_SLOTS = 1024
_LONGEST_TEMP_PATH = 70  # A socket's path holds at most 107 bytes.
_GRACE_S = 5.0


class EmbeddedCluster:
    """Its sockets are in a private folder, and need a secret that only its processes know."""

    def __init__(self) -> None:
        temp = tempfile.gettempdir()
        self._folder = tempfile.mkdtemp(
            prefix="tailrace-", dir=temp if len(os.fsencode(temp)) <= _LONGEST_TEMP_PATH else "/tmp"
        )
        self._address = f"ipc://{self._folder}/jobmanager"
        self._owner = os.getpid()
        environment = {SECRET_VARIABLE: secrets.token_hex(32)}
        self._processes = {
            "task manager": processes.spawn(
                "tailrace.taskmanager.supervisor", self._address, self._folder, str(_SLOTS), environment=environment
            ),
            "job manager": processes.spawn("tailrace.jobmanager.server", self._address, environment=environment),
        }
        self._network = Network(environment[SECRET_VARIABLE])
        self._requests = self.connect()
        self._lock = threading.Lock()

    def connect(self) -> Socket:
        """A socket to the job manager, for one thread."""
        return self._network.connect(zmq.DEALER, self._address)

    def send(self, frame: bytes) -> None:
        """Send a message that needs no answer, from any thread."""
        with self._lock:
            self._requests.send(frame)

    def fault(self) -> str | None:
        """Why the cluster is of no more use, if so."""
        if os.getpid() != self._owner:
            return "The cluster belongs to the process that this one was forked from."
        dead = (f"The {name} died." for name, process in self._processes.items() if process.poll() is not None)
        return next(dead, None)

    def stop(self) -> None:
        if os.getpid() == self._owner:
            processes.end(list(self._processes.values()), _GRACE_S)
            shutil.rmtree(self._folder, ignore_errors=True)


_current: list[EmbeddedCluster] = []
_starting = threading.Lock()


def embedded_cluster() -> EmbeddedCluster:
    """The one that serves every environment of this process. It is started on first use, and again if it has died."""
    with _starting:
        if _current and _current[0].fault():
            _current.pop().stop()
        if not _current:
            _current.append(EmbeddedCluster())
        return _current[0]


@atexit.register
def stop_embedded_cluster() -> None:
    while _current:
        _current.pop().stop()
