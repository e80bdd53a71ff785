"""Standing clusters of real processes, over TCP. Whatever comes and goes, each row is written once."""

import json
import random
import re
import stat
import sys
import zipfile

import msgspec
import pytest

from tailrace.common import messages, network
from tests.cli.test_job_control import NUMBERING, assert_exact, await_more_rows
from tests.support.commands import PATIENCE_S, TAILRACE, ended, eventually, files_in, finish, is_gone, start, start_sql
from tests.support.standing import StandingCluster, family
from tests.support.tools import free_port

QUICK = ("--heartbeat-timeout", "5")
PRINTING = """
CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '10');
CREATE TABLE shown (n INT) WITH ('connector' = 'print');
INSERT INTO shown SELECT * FROM numbers;
"""


@pytest.fixture
def cluster(tmp_path):
    with StandingCluster(tmp_path) as standing:
        yield standing


def test_task_managers_join_leave_and_die_under_a_job_that_follows_the_slots(cluster, tmp_path):
    first = cluster.task_manager()
    eventually(lambda: "Waiting for the secret file" in first.log.read_text())
    cluster.job_manager(*QUICK)
    assert stat.S_IMODE(cluster.secret_file.stat().st_mode) == 0o600
    job = cluster.submit(NUMBERING, "-p", "auto")
    await_more_rows(tmp_path)
    second, third = cluster.task_manager(), cluster.task_manager()
    cluster.await_job(job, parallelism=3, phase="RUNNING")
    await_more_rows(tmp_path)

    first.terminate()
    assert first.wait(PATIENCE_S) == 0
    cluster.await_job(job, parallelism=2, phase="RUNNING")
    assert "died" not in cluster.command("logs", job)

    second.kill()
    cluster.await_job(job, parallelism=1, phase="RUNNING")
    await_more_rows(tmp_path)
    assert "Restarting from checkpoint" in cluster.command("logs", job[:6])
    assert "Job cancelled" in finish(start([*TAILRACE, "cancel", "job", *cluster.options], tmp_path))[2]
    assert [(each["id"], each["state"]) for each in json.loads(cluster.command("list", "--json"))] == [
        (job, "CANCELLED")
    ]
    assert third.poll() is None
    assert_exact(tmp_path)


def test_a_task_manager_that_was_frozen_ends_its_workers_and_joins_again(cluster, tmp_path):
    cluster.job_manager(*QUICK)
    frozen = cluster.task_manager()
    job = cluster.submit(NUMBERING, "-p", "1")
    await_more_rows(tmp_path)
    supervisor, worker = family(frozen)
    cluster.task_manager()
    cluster.await_slots(2)
    supervisor.suspend(), worker.suspend()
    cluster.await_job(job, restarts=1, phase="RUNNING")
    worker.resume()
    eventually(lambda: is_gone(worker))  # By itself, while its supervisor is still frozen.
    supervisor.resume()
    cluster.await_slots(2)
    await_more_rows(tmp_path)
    cluster.command("stop", job)
    assert_exact(tmp_path)


def test_jobs_outlive_their_job_manager_and_a_replaced_one_commits_nothing(cluster, tmp_path):
    first, _ = cluster.job_manager(*QUICK), cluster.task_manager(2)
    sql = "SET 'some.password' = 'open sesame';" + NUMBERING
    job = cluster.submit(sql, "-p", "1")
    await_more_rows(tmp_path)
    cluster.command("rescale", job, "-p", "2")
    cluster.await_job(job, parallelism=2, phase="RUNNING")
    record = tmp_path / "state/jobs" / job
    assert b"sesame" not in record.read_bytes() and stat.S_IMODE(record.stat().st_mode) == 0o600

    first.kill(), first.wait()
    second = cluster.job_manager(*QUICK)
    cluster.await_job(job, parallelism=2, phase="RUNNING")
    await_more_rows(tmp_path)

    family(second)[0].suspend()
    cluster.address = f"127.0.0.1:{free_port()}"
    cluster.job_manager(*QUICK), cluster.task_manager(2)
    cluster.await_job(job, phase="RUNNING")
    family(second)[0].resume()
    assert second.wait(PATIENCE_S) == 1 and "Another job manager has taken over" in second.log.read_text()
    await_more_rows(tmp_path)
    cluster.command("stop", job)
    assert_exact(tmp_path)


def test_a_client_finds_its_job_again_under_the_next_job_manager_and_ended_jobs_stay_ended(cluster, tmp_path):
    manager, _ = cluster.job_manager(), cluster.task_manager()
    with ended(start_sql(NUMBERING, tmp_path, "-p", "1", *cluster.options)) as client:
        await_more_rows(tmp_path)
        manager.terminate()
        assert manager.wait(PATIENCE_S) == 0
        manager = cluster.job_manager()
        cluster.await_job(cluster.client.jobs()[0].job, phase="RUNNING")
        cluster.command("stop", "job", "--drain")
        status, _, err = finish(client)
    assert status == 0 and "Waiting for it to come back" in err and "Job finished" in err
    manager.kill(), manager.wait()
    cluster.job_manager()
    assert "finished" in cluster.command("status", "job")
    assert_exact(tmp_path)
    assert files_in(tmp_path / "state/checkpoints") == []


def test_a_job_says_what_it_waits_for_and_gives_up(cluster, tmp_path):
    cluster.job_manager(), cluster.task_manager()
    cluster.await_slots(1)
    (tmp_path / "one.sql").write_text("SELECT 1;")
    refusal = cluster.command("run", "one.sql", "-p", "2", "-D", "slot.request.timeout=2s", status=1)
    assert "waits for 2 slots: 1 of the cluster's 1 is free" in refusal and "gave up" in refusal


def test_a_query_ends_with_its_client_and_an_insert_goes_on_printing_to_its_log(cluster, tmp_path):
    cluster.job_manager(), cluster.task_manager(2)
    with ended(start_sql(PRINTING + "SELECT * FROM numbers;", tmp_path, "-p", "1", *cluster.options)):
        eventually(lambda: [status.phase for status in cluster.client.jobs()] == ["RUNNING"] * 2)
    insert, query = (status.job for status in cluster.client.jobs())
    cluster.await_job(query, phase="CANCELLED")
    eventually(lambda: re.search(r"^\+I\[-?\d+\]$", cluster.command("logs", insert), re.MULTILINE))


@pytest.mark.parametrize("private", ["source", "sink", "checkpoints"])
@pytest.mark.skipif(sys.platform != "linux", reason="It needs /proc.")
def test_a_path_that_one_machine_does_not_share_is_refused_at_submission(cluster, tmp_path, private):
    """Each process has its own /proc/self/cwd, as each machine has its own disk."""
    for folder in (tmp_path, tmp_path / "elsewhere"):
        for name in ("source", "sink", "checkpoints"):
            (folder / name).mkdir(parents=True)
    (tmp_path / "source/rows.csv").write_text("1\n")
    cluster.job_manager(), cluster.task_manager(), cluster.task_manager(folder=tmp_path / "elsewhere")
    cluster.await_slots(2)
    paths = {name: name for name in ("source", "sink", "checkpoints")} | {private: f"/proc/self/cwd/{private}"}
    (tmp_path / "copy.sql").write_text(f"""
        SET 'execution.checkpointing.dir' = '{paths["checkpoints"]}';
        CREATE TABLE a (n INT) WITH ('connector' = 'filesystem', 'path' = '{paths["source"]}', 'format' = 'csv');
        CREATE TABLE b (n INT) WITH ('connector' = 'filesystem', 'path' = '{paths["sink"]}', 'format' = 'csv');
        INSERT INTO b SELECT * FROM a;""")
    refusal = cluster.command("run", "copy.sql", "-p", "1", "--detach", status=1)
    assert f"does not see what the job manager sees at {paths[private]}" in refusal
    assert cluster.client.jobs() == [] and files_in(tmp_path / "sink") == files_in(tmp_path / "checkpoints") == []


def test_a_detached_program_waits_only_for_what_its_next_job_reads_on_given_ports(cluster, tmp_path):
    cluster.job_manager()
    for _ in range(2):
        cluster.task_manager(
            1, "--bind", "127.0.0.1", "--data-ports", str(port := free_port()), "--advertise", f"localhost:{port}"
        )
    (tmp_path / "two.py").write_text("""
from tailrace.table import EnvironmentSettings, TableEnvironment
env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
env.execute_sql("CREATE TABLE a (n INT) WITH ('connector' = 'filesystem', 'path' = 'a', 'format' = 'csv')")
env.execute_sql("CREATE TABLE b (n BIGINT) WITH ('connector' = 'print')")
env.execute_sql("INSERT INTO a VALUES (1), (2), (3), (4)").wait()
env.execute_sql("INSERT INTO b SELECT SUM(n) FROM a").get_job_client().get_job_execution_result().result()""")
    job = cluster.command("run", "two.py", "--detach", "-p", "2")
    assert "+U[10]" in cluster.command("logs", job, "--follow")


PROGRAM = """
import sys
from tailrace.common import Configuration
from tailrace.datastream import StreamExecutionEnvironment
import helper

config = Configuration()
host, port = sys.argv[1].split(":")
config.set_string("jobmanager.rpc.address", host).set_string("jobmanager.rpc.port", port)
config.set_string("security.secret-file", sys.argv[2])
env = StreamExecutionEnvironment.get_execution_environment(config).set_parallelism(1)
env.add_python_file("word.txt")
env.add_python_archive("more.zip", "more")
print(*env.from_collection([1]).map(helper.look).execute_and_collect())
"""
HELPER = """
import builtins, os

def look(_):
    print("hello from a worker")
    found = getattr(builtins, "left_behind", "nothing")
    builtins.left_behind = {name!r}
    assert os.getcwd() != os.path.dirname(__file__)
    return " ".join([{name!r}, found, open("word.txt").read(), open("more/inner.txt").read()])
"""


def test_programs_bring_their_modules_and_files_and_leave_nothing_for_the_next(cluster, tmp_path):
    cluster.job_manager(), cluster.task_manager()
    for name in ("first", "second"):
        (folder := tmp_path / name).mkdir()
        (folder / "program.py").write_text(PROGRAM)
        (folder / "helper.py").write_text(HELPER.format(name=name))
        (folder / "word.txt").write_text(f"{name}-word")
        with zipfile.ZipFile(folder / "more.zip", "w") as archive:
            archive.writestr("inner.txt", "zipped")
        status, out, err = finish(start([sys.executable, "program.py", cluster.address, cluster.secret_file], folder))
        assert (status, out) == (0, f"{name} nothing {name}-word zipped\n"), err
    eventually(lambda: "hello from a worker" in cluster.command("logs", cluster.client.jobs()[0].job))


def test_a_job_that_eats_memory_and_a_peer_that_talks_nonsense_disturb_no_other_job(cluster, tmp_path):
    manager, _ = cluster.job_manager(), cluster.task_manager(2, "--memory", "1gb")
    job = cluster.submit(NUMBERING, "-p", "1")
    await_more_rows(tmp_path)
    (tmp_path / "hog.py").write_text("""
import time
from tailrace.datastream import StreamExecutionEnvironment
def eat(n):
    held = b"x" * (1 << 30)
    time.sleep(600)
list(StreamExecutionEnvironment.get_execution_environment().from_collection([1]).map(eat).execute_and_collect())""")
    hog = start([*TAILRACE, "run", "hog.py", "-p", "1", "-Drestart-strategy.type=none", *cluster.options], tmp_path)
    assert "1,024 MB of memory were used up, and it had the most" in finish(hog)[2]

    with cluster.client.talk() as peer:
        for frame in nonsense(job):
            network.send(peer.socket, frame)
        peer.send(messages.ListTaskManagers())
        eventually(lambda: isinstance(peer.receive(), messages.TaskManagers))
    await_more_rows(tmp_path)
    cluster.command("stop", job)
    cluster.await_job(job, phase="STOPPED", restarts=0)
    assert_exact(tmp_path)
    assert manager.poll() is None


def nonsense(job):
    noise = random.Random(1)
    yield from (noise.randbytes(size) for size in range(200))
    yield b"\x91" * 100_000
    yield msgspec.msgpack.encode({"type": "Register", "name": "greedy", "slots": -1})
    misplaced = [
        messages.Submit("../x", (), {}),
        messages.Submit("abc", (), {"parallelism.default": "many"}),
        messages.Submit("abc", (), {}),
        messages.Forget(job),
        messages.Failed(job, 0, 0, "forged", "final"),
        messages.Acknowledged(job, 0, 0, 1, {99: "x"}, []),
        messages.Results(job, 0, 7, 0, 0, True, b"no batch"),
        messages.ResultsTaken(job, 0, 99, 99, 1, True),
        messages.TakeCheckpoint(job, then="rescale", parallelism=-5),
        messages.TakeCheckpoint(job, directory="\0"),
        messages.Ended(job, "failed", "", messages.Summary(0, [], {})),
        messages.Heartbeat(2**63 - 1, messages.Load()),
        messages.Leaving(),
        messages.Looked(5, "nothing"),
        messages.WorkerReady("worker-0", "nowhere"),
        messages.WorkerDied("worker-0", "so they say"),
        messages.Output("nobody", ["x"]),
        messages.ReadLog(job, -3),
        messages.Locate("\0", {}),
        messages.Follow("unknown"),
        messages.Reserve(-1),
        messages.Start({}),
    ]
    yield from map(messages.encode, misplaced)


def test_the_cluster_of_this_machine_is_found_without_an_address_and_keeps_its_jobs(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def tailrace(*words, status=0):
        found, out, err = finish(start([*TAILRACE, *words], tmp_path))
        assert found == status and "Traceback" not in err, err
        return out + err

    (tmp_path / "job.sql").write_text(NUMBERING)
    assert "No standing cluster" in tailrace("run", "job.sql", "--detach", status=1)
    try:
        tailrace("cluster", "start", "--task-managers", "2", "--slots", "2")
        assert "running already" in tailrace("cluster", "start", status=1)
        job = tailrace("run", "job.sql", "--detach", "-p", "2").strip()
        await_more_rows(tmp_path)
        assert tailrace("cluster", "status").count("1 of 2 slots free") == 2
        assert "takes up its 1 unfinished job" in tailrace("cluster", "stop")
        tailrace("cluster", "status", status=1)
        tailrace("cluster", "start", "--slots", "2")
        await_more_rows(tmp_path)
        assert tailrace("list").startswith(f"{job}  job  running")
        tailrace("cancel", "job")
    finally:
        tailrace("cluster", "stop")
    assert_exact(tmp_path)
