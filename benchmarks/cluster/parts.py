"""A job manager and task managers on loopback, over TCP, that end with the benchmark."""

import contextlib
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tailrace.client.connect import cluster_for
from tailrace.common import Configuration
from tailrace.common.errors import TailraceError
from tailrace.table import EnvironmentSettings, TableEnvironment


class Parts(contextlib.ExitStack):
    def __enter__(self) -> "Parts":
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tailrace-benchmark-")))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.secret_file = str(self.folder / "secret")
        self.config = {"jobmanager.rpc.address": self.address, "security.secret-file": self.secret_file}
        self.job_manager = self._start("jobmanager", "--bind", self.address, "--state-dir", str(self.folder))
        wait_until(lambda: bool(cluster_for(self.config)))
        self.client = cluster_for(self.config)
        return self

    def add_task_managers(self, count: int, slots: int) -> None:
        for _ in range(count):
            self._start("taskmanager", "--jobmanager", self.address, "--slots", str(slots))
        wait_until(lambda: len(self.client.task_managers()) == count)

    def environment(self, settings: dict[str, str]) -> TableEnvironment:
        configuration = Configuration()
        for key, value in (self.config | settings).items():
            configuration.set_string(key, value)
        return TableEnvironment.create(EnvironmentSettings.new_instance().with_configuration(configuration).build())

    def _start(self, *words: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "tailrace", *words, "--secret-file", self.secret_file]
        process = self.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        self.callback(process.terminate)
        return process


def wait_until(condition: Callable[[], bool], patience_s: float = 180) -> float:
    """Returns how long it took."""
    began = time.monotonic()
    while time.monotonic() < began + patience_s:
        with contextlib.suppress(TailraceError):
            if condition():
                return time.monotonic() - began
        time.sleep(0.02)
    raise SystemExit("The cluster did not get there in time.")
