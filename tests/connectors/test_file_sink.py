import os
import re
import uuid

import duckdb
import polars as pl
import psutil
import pyarrow as pa
import pytest

from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.connectors import Commit, Subtask
from tailrace.common.connectors.filesystem import FileSink, writer
from tailrace.common.errors import JobError
from tailrace.common.plan.node import Field
from tailrace.common.plan.tables import TableSpec, Write
from tests.support.commands import eventually, files_in


def numbers(env, count=None, rate=10**9):
    limit = "" if count is None else f", 'number-of-rows' = '{count}'"
    env.execute_sql(f"""
        CREATE TABLE numbers (n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts) WITH (
          'connector' = 'datagen', 'rows-per-second' = '{rate}'{limit},
          'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '100000000')""")


def sink(env, folder, columns, partitions="", options=""):
    env.execute_sql(f"""
        CREATE TABLE sink ({columns}) {partitions and f"PARTITIONED BY ({partitions})"}
        WITH ('connector' = 'filesystem', 'path' = '{folder}', 'format' = 'csv' {options})""")


def test_each_subtask_writes_its_own_files_and_rolls_them_between_records(env, tmp_path):
    numbers(env, 2000)
    sink(env, tmp_path, "n INT, s STRING", options=", 'sink.rolling-policy.file-size' = '1kb'")
    env.execute_sql("INSERT INTO sink SELECT n, U&'two\\000Alines' FROM numbers").wait()
    names = [re.fullmatch(r"part-[0-9a-f-]{36}-([01])-(\d+)", name) for name in files_in(tmp_path)]
    assert all(names) and {name[1] for name in names} == {"0", "1"} and len(names) > 20
    assert max(path.stat().st_size for path in tmp_path.iterdir()) < 1024 + 20
    assert sorted(map(tuple, env.execute_sql("SELECT * FROM sink").collect())) == [
        (n, "two\nlines") for n in range(2000)
    ]


def test_a_failed_job_leaves_nothing_and_the_next_job_runs(env, tmp_path):
    numbers(env, 200_000)
    sink(env, tmp_path, "n INT")
    with pytest.raises(JobError, match="zero"):
        env.execute_sql("INSERT INTO sink SELECT 1 / (n - 199999) FROM numbers").wait()
    assert files_in(tmp_path) == []
    env.execute_sql("INSERT INTO sink VALUES (1)").wait()
    assert len(files_in(tmp_path)) == 1


def test_one_failing_sink_of_a_statement_set_keeps_the_other_from_committing(env, tmp_path):
    sink(env, tmp_path, "n INT NOT NULL")
    with pytest.raises(JobError, match="NOT NULL"):
        statements = env.create_statement_set().add_insert_sql("INSERT INTO sink VALUES (1)")
        statements.add_insert_sql("INSERT INTO sink VALUES (CAST(NULL AS INT))").execute().wait()
    assert files_in(tmp_path) == []


def test_partition_values_stay_inside_the_folder_and_read_back(env, tmp_path):
    sink(env, tmp_path / "table", "n INT, s STRING, d DATE", "s, d")
    values = ["../../up", "/root", "..", "_hidden", "50%2F", None]
    rows = ", ".join(
        f"({n}, {'CAST(NULL AS STRING)' if s is None else repr(s)}, DATE '2024-02-29')" for n, s in enumerate(values)
    )
    env.execute_sql(f"INSERT INTO sink VALUES {rows}").wait()
    assert all(re.fullmatch(r"table/s=[^/]+/d=2024-02-29/part-[^/]+", name) for name in files_in(tmp_path))
    assert [row[1] for row in sorted(map(tuple, env.execute_sql("SELECT n, s FROM sink").collect()))] == values


def test_checkpoints_publish_files_and_the_watermark_marks_partitions(env, tmp_path):
    env.get_config().set("execution.checkpointing.interval", "50 ms")
    numbers(env, rate=100)
    commits = """, 'sink.partition-commit.policy.kind' = 'success-file',
        'sink.partition-commit.trigger' = 'partition-time', 'sink.partition-commit.delay' = '1 min',
        'partition.time-extractor.timestamp-pattern' = '1970-01-01 $h:$m:00'"""
    sink(env, tmp_path, "n INT, h STRING, m STRING", "h, m", commits)
    with env.execute_sql(
        "INSERT INTO sink SELECT n, DATE_FORMAT(ts, 'HH'), DATE_FORMAT(ts, 'mm') FROM numbers"
    ).collect():
        first = tmp_path / "h=00" / "m=00"
        eventually((first / "_SUCCESS").exists)
        assert sorted(int(line) for path in first.glob("part-*") for line in path.read_text().split()) == list(
            range(60)
        )
    assert not [name for name in files_in(tmp_path) if "inprogress" in name]


def test_a_path_that_is_a_file_is_named(env, tmp_path):
    (tmp_path / "taken.csv").write_text("mine\n")
    sink(env, tmp_path / "taken.csv", "n INT")
    with pytest.raises(JobError, match=r"taken\.csv: it is a file"):
        env.execute_sql("INSERT INTO sink VALUES (1)").wait()
    assert (tmp_path / "taken.csv").read_text() == "mine\n"


def test_a_partition_value_too_long_for_a_name_is_refused_and_nothing_is_left(env, tmp_path):
    sink(env, tmp_path, "n INT, s STRING", "s")
    with pytest.raises(JobError, match=r"`s=%2F%2F.*takes 302 bytes"):
        env.execute_sql("INSERT INTO sink VALUES (1, 'short'), (2, REPEAT('/', 100))").wait()
    assert files_in(tmp_path) == []


def test_many_parquet_partitions_hold_no_handles_and_little_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_MOST_HELD_BYTES", 1 << 20)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    options = (("path", str(tmp_path)), ("format", "parquet"))
    table = TableSpec("t", (Field("n", t.BIGINT), Field("k", t.BIGINT)), options, partition_keys=(1,))
    files = FileSink(Write(table, "append"), {})
    rows = files.open(Subtask(uuid.uuid4().hex, 0, 0, 0, 1, lambda: 0))
    handles, memory = psutil.Process().num_fds(), pa.total_allocated_bytes()
    for start in range(0, 400_000, 50_000):
        values = pl.Series(range(start, start + 50_000))
        rows.write(Batch([values, values % 150], len(values)))
        assert psutil.Process().num_fds() <= handles and pa.total_allocated_bytes() - memory < 1 << 20
    files.commit(Commit([rows.prepare(True)()], 0, True))
    stored = f"read_parquet('{tmp_path}/*/*') WHERE n % 150 = k"
    assert duckdb.sql(f"SELECT count(*), count(DISTINCT n) FROM {stored}").fetchall() == [(400_000, 400_000)]
