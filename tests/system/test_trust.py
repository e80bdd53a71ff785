"""What strangers and garbage can do to a running cluster: nothing."""

import contextlib
import itertools
import json
import random

import msgspec
import polars as pl
import psutil
import pytest
import zmq

from tailrace.common import messages
from tailrace.common.batch import Batch
from tailrace.common.network import Network, send
from tailrace.common.secret import ensure_secret, read_secret
from tailrace.taskmanager.exchange.wire import Header
from tests.support import nuisances, shuffled_job
from tests.support.commands import TAILRACE, eventually, finish, start
from tests.support.standing import StandingCluster, family

ROWS = 20_000
LABELS = [f"worker-{number}" for number in range(4)]
STRANGERS = Network("another secret")
ENDLESS = """
    CREATE TABLE private (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10');
    CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');
    INSERT INTO nowhere SELECT n FROM private;"""
AS_ANOTHER_VERSION = (
    "from tailrace.common import version; version.RELEASE += '.1'; from tailrace.cli import main; main()"
)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with StandingCluster(tmp_path_factory.mktemp("trust")) as standing:
        standing.parts = [standing.job_manager(), standing.task_manager(1), standing.task_manager(1)]
        standing.await_slots(2)
        yield standing


def refusal(cluster, *words, program=TAILRACE):
    status, out, err = finish(start([*program, *words, "--jobmanager", cluster.address], cluster.folder))
    assert (status != 0, out, "Traceback" in err) == (True, "", False), err
    return err


def ports(cluster):
    """All that the cluster's own processes listen on."""
    processes = itertools.chain.from_iterable(map(family, cluster.parts))
    found = [it.laddr for each in processes for it in each.net_connections() if it.status == psutil.CONN_LISTEN]
    assert {host for host, _ in found} == {"127.0.0.1"}
    return [f"tcp://{host}:{port}" for host, port in found]


def test_no_command_gets_anywhere_without_the_secret(cluster):
    job = cluster.submit(ENDLESS, "-p", "1")
    ensure_secret(cluster.folder / "other")
    for words in (["run", "job.sql"], ["list"], ["logs", job], ["cancel", job], ["taskmanager"]):
        assert "the secret is wrong" in refusal(cluster, *words, "--secret-file", "other")
    for words in (["run", "job.sql"], ["taskmanager"]):
        assert "--secret-file" in refusal(cluster, *words)
        other_version = [TAILRACE[0], "-c", AS_ANOTHER_VERSION]
        assert "another version" in refusal(cluster, *words, "--secret-file", "secret", program=other_version)
    assert [each.job for each in cluster.client.jobs() if not each.ended_ms] == [job]
    assert len(cluster.client.task_managers()) == 2
    cluster.command("cancel", job)


def callers_without_the_secret(kind, address):
    for label in ("", *LABELS):
        line = STRANGERS.dial(f"{address}#{label}", kind)
        yield line.socket, line
    plain = zmq.Context.instance().socket(kind)
    plain.linger = 0
    plain.connect(address)
    yield plain, plain


def forgeries(job):
    """Each would show, if it got in."""
    rows = Batch([pl.Series([-1])], 1).to_ipc()
    for sender in range(2):
        yield zmq.PUSH, msgspec.msgpack.encode(Header(job, 0, sender, 0, (1, 0), None)), rows
    for message in (messages.Cancel(job), messages.ListJobs(), messages.Register("stranger", 9)):
        yield zmq.DEALER, None, messages.encode(message)


def nonsense(job):
    noise = random.Random(0).randbytes
    yield from (b"", noise(100), noise(3_000_000), b"\x91" * 100_000, b"\xdd\xff\xff\xff\xff", json.dumps({}).encode())
    misplaced = [messages.Failed(job, 0, 0, "", "final"), messages.Drained(job, 0, 1), messages.Release(None)]
    yield from map(messages.encode, [*misplaced, messages.WorkerReady("worker-0", "x"), messages.Leaving()])


def test_a_job_is_exact_and_never_restarts_whatever_comes_to_its_ports(cluster, tmp_path):
    job = cluster.submit(shuffled_job.script(tmp_path, ROWS, rows_per_second=4000), "-p", "2")
    shuffled_job.await_output(tmp_path, 1)
    addresses, member = ports(cluster), Network(read_secret(cluster.secret_file))
    assert len(addresses) >= 3
    with contextlib.ExitStack() as held:
        strangers = []
        for address in addresses:
            held.enter_context(nuisances.pestered(address))
            for _ in range(100):
                held.enter_context(nuisances.plain_connection(address))
            for kind, head, body in forgeries(job):
                for socket, owner in callers_without_the_secret(kind, address):
                    strangers.append(socket)
                    held.callback(owner.close)
                    with contextlib.suppress(zmq.Again):
                        send(socket, body, head)
        lines = [member.dial(f"tcp://{cluster.address}", zmq.DEALER)]
        lines += [member.dial(f"{address}#{label}") for address in addresses for label in LABELS]
        for line, body in itertools.product(lines, nonsense(job)):
            with contextlib.suppress(zmq.Again):
                send(line.socket, body)
        shuffled_job.await_output(tmp_path, ROWS)
        cluster.command("stop", job)
        assert [each.restarts for each in cluster.client.jobs() if each.job == job] == [0]
        eventually(lambda: sum(not line.is_broken() for line in lines) == 3)  # The nonsense got in at each port.
        assert not any(socket.poll(0) for socket in strangers)
        for line in lines:
            line.close()
    shuffled_job.assert_exact(tmp_path, ROWS)
    assert len(cluster.client.task_managers()) == 2


def test_plans_rows_and_results_may_be_larger_than_a_frame(cluster):
    program = """if True:
        from tailrace.table import EnvironmentSettings, TableEnvironment
        env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
        texts = env.from_elements([(n, str(n) * 1_500_000) for n in range(6)], ["n", "s"])
        rows = env.execute_sql(f"SELECT n, MAX(s) FROM {texts} GROUP BY n").collect()
        print(sorted(map(tuple, rows)) == [(n, str(n) * 1_500_000) for n in range(6)])"""
    (cluster.folder / "large.py").write_text(program)
    assert cluster.command("run", "large.py", "-p", "2") == "True"
