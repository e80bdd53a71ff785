"""The cluster that a program gets by default: the real job manager and task manager, as its child processes."""

from __future__ import annotations

import atexit
import os
import secrets
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

from tailrace.client.cluster import Cluster
from tailrace.common import processes
from tailrace.common.network import SECRET_VARIABLE

_SLOTS = 1024
_LONGEST_TEMP_PATH = 70  # A socket's path holds at most 107 bytes.
_GRACE_S = 5.0
_WATCH_EVERY_S = 0.1
_MOST_REPLACEMENTS_IN_A_ROW = 5


class EmbeddedCluster(Cluster):
    """It stands in for a scheduler such as systemd: a task manager that dies or freezes is replaced.

    When the job manager does, the whole cluster is given up, and each job submits itself to a new one.
    """

    def __init__(self) -> None:
        temp = tempfile.gettempdir()
        folder = Path(
            tempfile.mkdtemp(prefix="tailrace-", dir=temp if len(os.fsencode(temp)) <= _LONGEST_TEMP_PATH else "/tmp")
        )
        super().__init__(folder, secrets.token_hex(32))
        self._owner = os.getpid()
        self._stopped = threading.Event()
        self._changing = threading.Lock()
        self._task_manager = self._start_task_manager()
        self._job_manager = self._spawn("tailrace.jobmanager.server", self.address)
        self.announce()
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
