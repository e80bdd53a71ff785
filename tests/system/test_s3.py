import gzip
import io
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tailrace.common import storage
from tailrace.common.checkpoints import files
from tailrace.common.checkpoints.metadata import Checkpoint
from tailrace.common.errors import DataError, JobError, SqlError
from tailrace.jobmanager.store import JobStore, TakenOver
from tests.support.commands import TAILRACE, ended, eventually, finish, processes, start, start_sql
from tests.support.servers.s3 import SECRET_KEY, s3  # noqa: F401
from tests.support.tools import free_port


@pytest.fixture
def server(s3):  # noqa: F811
    return s3


@pytest.fixture
def folder(server, env):
    for key, value in server.options.items():
        env.get_config().set(key, value)
    return server.new_folder()


def table(name, columns, path, format, options=None, partitions=""):
    every = {"connector": "filesystem", "path": path, "format": format, **(options or {})}
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in every.items())
    return f"CREATE TABLE {name} ({columns}) {partitions and f'PARTITIONED BY ({partitions})'} WITH ({pairs})"


def numbers(count, rate=10**9):
    return f"""CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '{rate}',
        'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '{count}')"""


def rows(env, query):
    env.get_config().set("execution.runtime-mode", "batch")
    return sorted(map(tuple, env.execute_sql(query).collect()), key=repr)


def parquet_rows(server, folder):
    return [row for path in server.paths(folder) for row in pq.read_table(io.BytesIO(server.get(path))).to_pylist()]


@pytest.mark.parametrize(("format", "options"), [("csv", {}), ("json", {"compression": "zstd"}), ("parquet", {})])
def test_files_of_many_parts_come_back(env, server, folder, format, options):
    count = 260_000
    env.execute_sql(numbers(count))
    env.execute_sql(table("t", "n BIGINT, s STRING", folder, format, options))
    env.execute_sql("INSERT INTO t SELECT n, SHA256(CAST(n AS STRING)) FROM numbers").wait()
    assert len(server.paths(folder)) == 2 and not server.uploads(folder)
    query = "SELECT COUNT(*), SUM(n) FROM t WHERE s = SHA256(CAST(n AS STRING))"
    assert rows(env, query) == [(count, count * (count + 1) // 2)]


def test_partitions_keep_their_values_and_are_overwritten(env, server, folder):
    values = ["../../up", "a b+c%2F", "é/?#", None]
    marks = {"sink.partition-commit.policy.kind": "success-file"}
    env.execute_sql(table("t", "n INT, k STRING", folder, "parquet", marks, "k"))
    listed = ", ".join(f"(1, {'CAST(NULL AS STRING)' if k is None else repr(k)})" for k in values)
    env.execute_sql(f"INSERT INTO t VALUES {listed}").wait()
    env.execute_sql("INSERT OVERWRITE t SELECT 2, k FROM t WHERE k LIKE 'a%'").wait()
    assert set(rows(env, "SELECT * FROM t")) == {(1 + (k == values[1]), k) for k in values}
    assert len(server.paths(folder)) == 8 and sum(path.endswith("/_SUCCESS") for path in server.paths(folder)) == 4


def test_no_object_appears_before_the_commit_and_a_cancelled_job_leaves_nothing(env, server, folder):
    env.execute_sql(numbers(10**9, rate=100_000))
    env.execute_sql(table("t", "s STRING", folder, "csv"))
    job = env.execute_sql("INSERT INTO t SELECT REPEAT('x', 200) FROM numbers").get_job_client()
    eventually(lambda: server.uploads(folder))
    assert not server.paths(folder)
    job.cancel().result()
    assert not server.paths(folder) and not server.uploads(folder)


def test_many_files_with_watermarks_lose_no_row(env, server, folder):
    for index in range(20):
        text = "n,ts\n" + "".join(f"1,2024-01-01 00:{index:02}:{row // 50:02}\n" for row in range(3000))
        server.put(f"{folder}/{index}.csv", gzip.compress(text.encode()) if index % 2 else text.encode())
    server.put(f"{folder}/_ignored", b"nonsense")
    server.put(f"{folder}-beside", b"nonsense")
    env.execute_sql(table("t", "n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", folder, "csv"))
    query = "SELECT SUM(n) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end"
    assert [tuple(row) for row in env.execute_sql(query).collect()] == [(3000,)] * 20


def test_a_watched_changelog_is_read_in_order_from_a_folder_that_is_still_empty(env, server, folder):
    env.execute_sql(table("t", "n INT", folder, "debezium-json", {"source.monitor-interval": "200 ms"}))
    with env.execute_sql("SELECT n FROM t").collect() as results:
        for n in range(8):
            change = json.dumps({"op": "c", "before": None, "after": {"n": n}})
            server.put(f"{folder}/{n}.json", (" " * (n % 2 * 3_000_000) + change).encode())
        assert [next(results)[0] for _ in range(8)] == list(range(8))


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("{}/order", {}, "/order, which does not exist.\n  Did you mean `orders`"),
        ("s3://no-such-bucket/orders", {}, "The bucket of .* does not exist"),
        ("{}/orders", {"s3.secret-key": "not-the-secret"}, r"is denied \(SignatureDoesNotMatch\)"),
        ("{}/orders", {"s3.endpoint": f"http://127.0.0.1:{free_port()}", "s3.retry-timeout": "0"}, "the server runs"),
    ],
)
def test_a_mistake_is_explained_without_a_secret(env, server, folder, path, options, message):
    server.put(f"{folder}/orders/1.csv", b"1\n")
    env.get_config().set("restart-strategy.type", "none")
    env.execute_sql(table("t", "n INT", path.format(folder), "csv", options))
    with pytest.raises(JobError, match=message) as failure:
        rows(env, "SELECT * FROM t")
    assert "-secret" not in str(failure.value) + env.explain_sql("SELECT * FROM t")


@pytest.mark.parametrize("path", ["s3://key:secret@bucket/a", "s3://bucket/a/../b", "s3:///a", "gs://bucket/a"])
def test_a_path_that_names_no_object_is_refused(env, path):
    with pytest.raises(SqlError, match="s3://bucket/orders") as failure:
        env.execute_sql(table("t", "n INT", path, "csv"))
        env.execute_sql("SELECT * FROM t")
    assert "secret" not in str(failure.value)


def test_inspect_names_a_missing_bucket(server, tmp_path):
    options = (f"-D{key}={value}" for key, value in server.options.items())
    status, _, err = finish(start([*TAILRACE, "inspect", "s3://no-such-bucket/saved", *options], tmp_path))
    assert status == 1 and "does not exist" in err and "Traceback" not in err


def test_an_object_that_is_replaced_is_not_read_in_two_versions(server, folder):
    server.put(f"{folder}/a", b"old" * 200_000)
    with storage.at(f"{folder}/a", server.options).open() as file:
        assert file.read(3) == b"old"
        server.put(f"{folder}/a", b"new" * 200_000)
        with pytest.raises(DataError, match="was replaced"):
            file.read()


def test_a_commit_can_be_repeated_but_does_not_pass_over_lost_rows(server, folder):
    root = storage.at(folder, server.options)
    drafts = root.drafts({})
    kept, lost = (drafts.begin(root / f"{name}-mark") for name in ("kept", "lost"))
    for draft in (kept, lost):
        draft.append(b"rows")
    seals = drafts.seal([kept, lost])
    drafts.sweep("-mark", {kept.path})
    for _ in range(2):
        root.drafts({}).publish({root / "kept-mark": seals[str(kept.path)]})
    with pytest.raises(DataError, match="has been aborted"):
        drafts.publish({lost.path: seals[str(lost.path)]})
    assert server.paths(folder) == [str(kept.path)] and kept.path.read() == b"rows"


def test_only_one_of_many_job_managers_gets_an_entry_and_a_replaced_one_gets_none(server, folder):
    base, checkpoint = storage.at(folder, server.options), Checkpoint("job", 1, 128, [], False)

    def wins(store):
        try:
            store.append(checkpoint)
        except TakenOver:
            return False
        return True

    assert wins(frozen := JobStore(base / "job", base / "marker"))
    for entry in range(1, 6):
        rivals = [JobStore(base / "job", base / "marker", entry) for _ in range(6)]
        assert sum(ThreadPoolExecutor(6).map(wins, rivals)) == 1
        assert not wins(frozen)
    assert files.locate(base).entry == 6
    rivals[0].remove()
    assert not wins(frozen) and not server.paths(folder)


class Totals:
    """A job with state, whose input, output and checkpoints are all on S3."""

    def __init__(self, server, folder):
        self.server, self.folder, self.fed = server, folder, 0
        watched = {"source.monitor-interval": "100 ms"}
        self.sql = f"""
            SET 'execution.checkpointing.dir' = '{folder}/checkpoints';
            SET 'execution.checkpointing.interval' = '200 ms';
            {table("source", "n BIGINT, now AS PROCTIME()", f"{folder}/in", "parquet", watched)};
            {table("sink", "n BIGINT, seen BIGINT", f"{folder}/out", "parquet")};
            INSERT INTO sink SELECT n, COUNT(*) OVER (PARTITION BY MOD(n, 10) ORDER BY now) FROM source;"""

    def feed(self):
        pq.write_table(pa.table({"n": range(self.fed, self.fed + 100)}), file := io.BytesIO())
        self.server.put(f"{self.folder}/in/{self.fed:05}", file.getvalue())
        self.fed += 100

    def check(self, job):
        def written():
            assert job.poll() is None, job.stderr.read()
            found = parquet_rows(self.server, f"{self.folder}/out")
            return found if len(found) >= self.fed else None

        found = eventually(written)
        assert sorted(row["n"] for row in found) == list(range(self.fed))
        assert sorted(row["seen"] for row in found) == [1 + n // 10 for n in range(self.fed)]


def test_a_job_rides_out_a_restart_of_the_server_and_the_death_of_its_processes(server, folder, tmp_path, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    totals = Totals(server, folder)
    with ended(start_sql(totals.sql, tmp_path, "-p", "2")) as job:
        for disturb in (
            lambda: None,
            server.restart,
            lambda: processes(job, "taskmanager.worker")[0].kill(),
            lambda: processes(job, "jobmanager.server")[0].kill(),
        ):
            totals.feed()
            disturb()
            totals.check(job)
        totals.feed()
        os.killpg(job.pid, signal.SIGKILL)
    status, _, complaint = finish(start_sql(totals.sql, tmp_path))
    assert status == 1 and f"--from {folder}/checkpoints/" in complaint
    with ended(start_sql(totals.sql, tmp_path, "-p", "1", "--from", f"{folder}/checkpoints")) as job:
        totals.feed()
        totals.check(job)
    assert not server.uploads(f"{folder}/out")


def test_a_savepoint_on_s3_holds_no_secret_and_can_be_inspected_and_resumed(server, folder, tmp_path):
    totals = Totals(server, folder)
    options = ["-p1", *(f"-D{key}={value}" for key, value in server.options.items())]
    with ended(start_sql(totals.sql, tmp_path, *options)) as job:
        totals.feed()
        totals.check(job)
        status, path, err = finish(start([*TAILRACE, "stop", "job", "--savepoint", f"{folder}/saved"], tmp_path))
        assert status == 0 and path.startswith(f"{folder}/saved/savepoint-"), err
        assert SECRET_KEY not in "".join(finish(job)[1:])
    assert not [each for each in server.paths(folder) if SECRET_KEY.encode() in server.get(each)]
    status, out, err = finish(start([*TAILRACE, "inspect", path.strip(), "--output=json", *options[1:]], tmp_path))
    assert status == 0 and 10 in [json.loads(line)["keys"] for line in out.splitlines()], err
    with ended(start_sql(totals.sql, tmp_path, "--from", path.strip(), *options)) as job:
        totals.feed()
        totals.check(job)
