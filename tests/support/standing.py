"""A standing cluster of real processes on loopback, started by the commands that users type."""

import contextlib
import itertools
import os
import subprocess

import psutil

from tailrace.client.cluster import Cluster
from tailrace.common.network import Unreachable
from tailrace.common.secret import read_secret
from tests.support.commands import ROOT, TAILRACE, eventually, finish, start
from tests.support.tools import free_port


class StandingCluster(contextlib.ExitStack):
    """Each process writes to a log in the folder, and is killed at the end."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.address, self.secret_file = folder, f"127.0.0.1:{free_port()}", folder / "secret"
        self._numbers = itertools.count()
        self._clients = {}

    @property
    def options(self):
        return ["--jobmanager", self.address, "--secret-file", str(self.secret_file)]

    def job_manager(self, *options):
        words = ["--bind", self.address, "--state-dir", "state", "--secret-file", str(self.secret_file), *options]
        process = self._start("jobmanager", words, self.folder)
        eventually(lambda: "listens on" in process.log.read_text() or process.poll() is not None)
        return process

    def task_manager(self, slots=1, *options, folder=None):
        return self._start("taskmanager", [*self.options, "--slots", str(slots), *options], folder or self.folder)

    def command(self, *words, status=0):
        """Its standard output, or its standard error if it is to fail."""
        found, out, err = finish(start([*TAILRACE, *words, *self.options], self.folder))
        assert found == status and "Traceback" not in err, err
        return (err if status else out).strip()

    def submit(self, sql, *options):
        (self.folder / "job.sql").write_text(sql)
        return self.command("run", "job.sql", "--detach", *options)

    @property
    def client(self):
        if self.address not in self._clients:
            self._clients[self.address] = Cluster(f"tcp://{self.address}", read_secret(self.secret_file))
        return self._clients[self.address]

    def await_job(self, job, **wanted):
        """Returns its status once that has these fields."""

        def matching():
            with contextlib.suppress(Unreachable):
                for status in self.client.jobs():
                    if status.job == job and all(getattr(status, name) == wanted[name] for name in wanted):
                        return status
                    assert status.job != job or not status.ended_ms, status
            return None

        return eventually(matching)

    def await_slots(self, count):
        eventually(lambda: sum(each.slots for each in self.client.task_managers()) == count)

    def _start(self, command, words, folder):
        log = self.folder / f"{command}-{next(self._numbers)}.log"
        environment = {**os.environ, "PYTHONPATH": str(ROOT), "TMPDIR": os.environ["XDG_STATE_HOME"]}
        with log.open("w") as file:
            process = subprocess.Popen(
                [*TAILRACE, command, *words], cwd=folder, env=environment, stdout=file, stderr=file
            )
        process.log = log
        self.callback(lambda: print(f"{log.name}:\n{log.read_text()}"))
        self.callback(process.wait)
        self.callback(process.kill)
        return process


def family(process):
    """A task manager and its workers."""
    parent = psutil.Process(process.pid)
    return [parent, *parent.children()]
