"""Three hosts that share a folder, as with NFS. One that is cut off can still write there, which must do no harm."""

import contextlib
import json
import os
import signal
import subprocess

import pytest

from tests.support import shuffled_job
from tests.support.commands import PATIENCE_S, ROOT, TAILRACE, ended, eventually
from tests.support.hosts import hosts

ROWS, ROWS_PER_SECOND = 60_000, 10_000
DATA_PORTS = "6200-6201"


class ThreeHosts:
    """Each has a task manager of two slots. The first also has the job manager and the clients."""

    def __init__(self, folder, stack):
        self.hosts = first, *_ = stack.enter_context(hosts(3))
        self._environment = {
            **os.environ,
            "PYTHONPATH": str(ROOT),
            "TMPDIR": os.environ["XDG_STATE_HOME"],
            "TAILRACE_JOBMANAGER": f"{first.address}:6123",
            "TAILRACE_SECRET_FILE": str(folder / "secret"),
        }
        for host in self.hosts:
            stack.enter_context(self._run(host, "taskmanager", "--slots=2", f"--data-ports={DATA_PORTS}"))
        options = ["--bind=0.0.0.0:6123", f"--state-dir={folder}/state", "--heartbeat-timeout=6"]
        stack.enter_context(self._run(first, "jobmanager", *options))

    def _run(self, host, *words, **options):
        return ended(subprocess.Popen(host.command(*TAILRACE, *words), env=self._environment, **options))

    def slots(self):
        with self._run(self.hosts[0], "cluster", "status", "--json", stdout=subprocess.PIPE) as status:
            return json.loads(status.stdout.read() or "{}").get("slots")

    @contextlib.contextmanager
    def running_job(self, folder, parallelism):
        """Gives the file of what the client is told, once output is committed. At the end that must be exact."""
        eventually(lambda: self.slots() == 6)
        (folder / "job.sql").write_text(shuffled_job.script(folder, ROWS, ROWS_PER_SECOND))
        run, told = ["run", folder / "job.sql", "-p", parallelism], folder / "told"
        with told.open("w") as file, self._run(self.hosts[0], *run, stderr=file) as client:
            try:
                shuffled_job.await_output(folder, 1)
                yield told
                shuffled_job.await_output(folder, ROWS)
            finally:
                client.send_signal(signal.SIGINT)
                client.wait(PATIENCE_S)
        shuffled_job.assert_exact(folder, ROWS)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield ThreeHosts(tmp_path_factory.mktemp("hosts"), stack)


def test_a_job_waits_for_a_host_that_is_cut_off_and_goes_on_when_it_is_back(cluster, tmp_path):
    third = cluster.hosts[2]
    with cluster.running_job(tmp_path, parallelism=5) as told:
        with third.cut_off():
            eventually(lambda: "Restarting from checkpoint" in told.read_text())
            assert cluster.slots() == 4
        sent_before = third.bytes_sent()
        eventually(lambda: third.bytes_sent() > sent_before + 50_000)


def test_the_other_hosts_take_over_from_one_that_is_cut_off(cluster, tmp_path):
    with cluster.running_job(tmp_path, parallelism=3) as told, cluster.hosts[1].cut_off():
        eventually(lambda: "Restarting from checkpoint" in told.read_text())
        shuffled_job.await_output(tmp_path, ROWS)


def test_rows_that_vanish_between_hosts_whose_heartbeats_arrive_are_sent_again(cluster, tmp_path):
    with cluster.running_job(tmp_path, parallelism=3) as told, cluster.hosts[2].dropping(f"tcp dport {DATA_PORTS}"):
        eventually(lambda: f"The connection to the worker at {cluster.hosts[2].address}" in told.read_text())
