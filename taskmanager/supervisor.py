"""The task manager process: it starts workers when the job manager asks, and reports their deaths."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import zmq

from tailrace.common import messages, processes
from tailrace.common.network import SECRET_VARIABLE, Network

_WORKER_ENVIRONMENT = {
    # A slot is one core.
    "POLARS_MAX_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Let glibc reuse the memory of one batch for the next, where it would map and fault in new pages each time.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
_CHECK_EVERY_MS = 100
_GRACE_S = 2.0


class Supervisor:
    """Owns `folder`, a private one for the workers' sockets, and removes it at the end."""

    def __init__(self, job_manager: str, folder: Path, slots: int, network: Network) -> None:
        self.stopping = threading.Event()
        self._job_manager = job_manager
        self._folder = folder
        self._workers: dict[str, subprocess.Popen[bytes]] = {}
        self._socket = network.connect(zmq.DEALER, job_manager)
        self._socket.send(messages.encode(messages.Register(str(folder), slots)))

    def run(self) -> None:
        watch = processes.FreezeWatch()
        try:
            while not self.stopping.is_set():
                if self._socket.poll(_CHECK_EVERY_MS):
                    self._obey(messages.decode(self._socket.recv()))
                watch.kill_frozen(self._workers.values())
                for name, process in list(self._workers.items()):
                    if process.poll() is not None:
                        processes.end([self._workers.pop(name)], 0)
                        self._socket.send(messages.encode(messages.WorkerDied(name, _cause_of_death(process))))
        finally:
            processes.end(list(self._workers.values()), _GRACE_S)
            shutil.rmtree(self._folder, ignore_errors=True)

    def _obey(self, message: messages.Message) -> None:
        match message:
            case messages.StartWorker(name):
                args = (name, self._job_manager, f"ipc://{self._folder}/{name}")
                self._workers[name] = processes.spawn(
                    "tailrace.taskmanager.worker", *args, environment=_WORKER_ENVIRONMENT
                )
            case messages.KillWorker(name) if name in self._workers:
                self._workers[name].kill()


def _cause_of_death(process: subprocess.Popen[bytes]) -> str:
    if process.returncode >= 0:
        return f"process {process.pid} exited with status {process.returncode}"
    hint = ", as happens when it is frozen or memory runs out" if process.returncode == -signal.SIGKILL else ""
    return f"process {process.pid} was ended by {signal.Signals(-process.returncode).name}{hint}"


def main() -> None:
    job_manager, folder, slots = sys.argv[1:]
    supervisor = Supervisor(job_manager, Path(folder), int(slots), Network(os.environ[SECRET_VARIABLE]))
    processes.when_parent_ends(supervisor.stopping.set)
    supervisor.run()


if __name__ == "__main__":
    main()
