"""The cluster that a program gets by default: the real job manager and task manager, as its child processes."""

from __future__ import annotations

import atexit
import os
import secrets
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import zmq

from tailrace.client.cluster import Cluster, Conversation
from tailrace.common import messages, network, processes
from tailrace.common.folders import socket_folder, state_folder
from tailrace.common.network import SECRET_VARIABLE

_SLOTS = 1024
_GRACE_S = 5.0
_WATCH_EVERY_S = 0.1
_MOST_REPLACEMENTS_IN_A_ROW = 5


class PrivateCluster(Cluster):
    """One that a program of the user's has embedded. Its sockets are in a folder that only the user can enter."""

    is_standing = False

    def __init__(self, folder: Path, secret: str) -> None:
        super().__init__(f"ipc://{folder}/jobmanager", secret)
        self.folder = folder
        self._sends = self._network.connect(zmq.DEALER, self.address)

    @property
    def is_lost(self) -> bool:
        return not self.folder.exists()

    @contextmanager
    def talk(self, with_sends: bool = False) -> Iterator[Conversation]:
        """The job manager may still be starting."""
        with self._network.connect(zmq.DEALER, self.address) as socket:
            yield Conversation(socket, lambda: self.is_lost)

    def send(self, message: messages.Message) -> None:
        with self._sending:
            network.send(self._sends, messages.encode(message))


class EmbeddedCluster(PrivateCluster):
    """It stands in for a scheduler such as systemd: a task manager that dies or freezes is replaced.

    When the job manager does, the whole cluster is given up, and each job submits itself to a new one.
    """

    def __init__(self) -> None:
        super().__init__(socket_folder(), secrets.token_hex(32))
        self._owner = os.getpid()
        self._stopped = threading.Event()
        self._changing = threading.Lock()
        self._task_manager = self._start_task_manager()
        self._job_manager = self._spawn("tailrace.jobmanager.server", self.address)
        self._announce()
        threading.Thread(target=self._watch, daemon=True, name="cluster watch").start()

    @property
    def is_lost(self) -> bool:
        """Also true in a process that was forked from its owner."""
        return self._stopped.is_set() or os.getpid() != self._owner

    def stop(self) -> None:
        if os.getpid() == self._owner:
            with self._changing:
                processes.end([self._job_manager, self._task_manager], _GRACE_S)
                shutil.rmtree(self.folder, ignore_errors=True)
                self._stopped.set()

    def _announce(self) -> None:
        """Let commands in other terminals reach this cluster."""
        (self.folder / "secret").touch(mode=0o600)
        (self.folder / "secret").write_text(self.secret)
        links = state_folder() / "clusters"
        links.mkdir(exist_ok=True)
        for stale in (link for link in links.iterdir() if not link.exists()):
            stale.unlink(missing_ok=True)
        (links / self.folder.name).symlink_to(self.folder)

    def _spawn(self, module: str, *args: str) -> subprocess.Popen[bytes]:
        return processes.spawn(module, *args, environment={SECRET_VARIABLE: self.secret})

    def _start_task_manager(self) -> subprocess.Popen[bytes]:
        return self._spawn("tailrace.taskmanager.supervisor", self.address, str(self.folder), str(_SLOTS))

    def _watch(self) -> None:
        watch, replacements = processes.FreezeWatch(), 0.0
        while not self._stopped.wait(_WATCH_EVERY_S):
            watch.kill_frozen([self._job_manager, self._task_manager])
            if self._job_manager.poll() is not None or replacements > _MOST_REPLACEMENTS_IN_A_ROW:
                self.stop()
            with self._changing:
                if self._task_manager.poll() is not None and not self._stopped.is_set():
                    processes.end([self._task_manager], 0)
                    self._task_manager, replacements = self._start_task_manager(), replacements + 1
            replacements = max(replacements - _WATCH_EVERY_S, 0)


def announced_clusters() -> Iterator[PrivateCluster]:
    for link in (state_folder() / "clusters").glob("*"):
        try:
            # The name of a folder that is gone may have been taken by another user.
            if link.stat().st_uid == link.lstat().st_uid:
                yield PrivateCluster(link.resolve(), (link / "secret").read_text())
        except FileNotFoundError:
            continue


_current: list[EmbeddedCluster] = []
_starting = threading.Lock()


def embedded_cluster() -> EmbeddedCluster:
    """The one that serves every environment of this process. It is started on first use, and again if it is lost."""
    with _starting:
        if not _current or _current[0].is_lost:
            _current[:] = [EmbeddedCluster()]
        return _current[0]


@atexit.register
def _stop_for_good() -> None:
    _starting.acquire()  # So that no job starts another.
    for cluster in _current:
        cluster.stop()
