import json
import re
import shutil
import signal
import sys

import psutil
import pytest

from tests.support.commands import (
    PATIENCE_S,
    ROOT,
    TAILRACE,
    ended,
    eventually,
    files_in,
    finish,
    is_gone,
    processes,
    start,
    start_sql,
)

COUNTS = "SELECT k, COUNT(*) AS n FROM (VALUES ('a,b'), ('a,b')) AS t (k) GROUP BY k;"
ENDLESS = """
CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000');
CREATE TABLE copied WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv') LIKE numbers (EXCLUDING ALL);
"""


def test_the_example_shows_windows_writes_partitions_and_reports_the_late_row(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    status, out, err = finish(start([*TAILRACE, "run", "examples/clicks.sql", "-p", "1"], tmp_path))
    assert status == 0, err
    assert out in (ROOT / "README.md").read_text()
    assert err.count("9 rows in, 6 rows out, 1 late rows") == 2
    assert f"6 rows to `report`: {tmp_path}/output/clicks" in err
    names = [re.sub(r"part-[0-9a-f-]{36}", "part-ID", name) for name in files_in(tmp_path / "output/clicks")]
    assert names == [f"hm=090{n}/{name}" for n in range(3) for name in ("_SUCCESS", f"part-ID-0-{n}")]


def test_csv_and_json_output_name_the_kind_only_where_rows_change(tmp_path):
    script = COUNTS + "SELECT 1.50 AS d, CAST(NULL AS INT) AS nothing;"
    status, out, _ = finish(start_sql(script, tmp_path, "--output", "csv", "-p", "1"))
    assert (status, out) == (0, 'op,k,n\n+I,"a,b",1\n-U,"a,b",1\n+U,"a,b",2\nd,nothing\n1.50,\n')
    _, out, _ = finish(start_sql(script, tmp_path, "--output", "json", "-D", "parallelism.default=1"))
    assert list(map(json.loads, out.splitlines()))[2:] == [
        {"op": "+U", "k": "a,b", "n": 2},
        {"d": 1.5, "nothing": None},
    ]


def test_a_mistake_is_placed_and_explained_without_a_traceback(tmp_path):
    script = "\ufeffCREATE TABLE t (amount INT) WITH ('connector' = 'datagen');\r\nSELECT amout FROM t;"
    status, out, err = finish(start_sql(script, tmp_path))
    assert (status, out) == (1, "")
    assert err == (
        "job.sql:2:8: There is no column `amout`.\n  Did you mean `amount`?\n\n"
        "    SELECT amout FROM t;\n           ^^^^^\n"
    )


def test_a_failed_job_ends_the_script_with_a_status_that_is_not_zero(tmp_path):
    status, out, err = finish(start_sql("SELECT 6 / n FROM (VALUES (0)) AS t (n); SELECT 'next';", tmp_path, "-p", "1"))
    assert (status, out) == (1, "")
    assert "6 / " in err and "zero" in err and "Traceback" not in err


@pytest.mark.parametrize(("stop", "status", "files"), [(signal.SIGINT, 130, 2), (signal.SIGKILL, -signal.SIGKILL, 0)])
def test_no_process_and_no_unfinished_file_outlives_the_client(tmp_path, stop, status, files):
    script, options = ENDLESS + "INSERT INTO copied SELECT * FROM numbers;", "-Dexecution.checkpointing.interval=1h"
    with ended(start_sql(script, tmp_path, "-p", "2", options)) as client:
        eventually(lambda: len(files_in(tmp_path / "out")) == 2)
        children = psutil.Process(client.pid).children(recursive=True)
        assert len(children) == 4  # A job manager, a task manager and two workers.
        client.send_signal(stop)
        exit_status, _, err = finish(client)
    assert exit_status == status and "Traceback" not in err
    eventually(lambda: all(map(is_gone, children)))
    assert [name[:5] for name in files_in(tmp_path / "out")] == ["part-"] * files


def test_a_frozen_worker_does_not_outlive_its_task_manager(tmp_path):
    with ended(start_sql(ENDLESS + "INSERT INTO copied SELECT * FROM numbers;", tmp_path, "-p", "1")) as client:
        eventually(lambda: files_in(tmp_path / "out"))
        (worker,) = processes(client, "taskmanager.worker")
        worker.suspend()
        processes(client, "taskmanager.supervisor")[0].kill()
        eventually(lambda: is_gone(worker))


@pytest.mark.parametrize(
    ("part", "cause"), [("taskmanager.worker", "would repeat rows"), ("jobmanager.server", "job manager died")]
)
def test_a_death_fails_a_query_whose_rows_were_shown(tmp_path, part, cause):
    with ended(start_sql(ENDLESS + "SELECT * FROM numbers;", tmp_path, "-p", "1", "--output", "csv")) as client:
        assert client.stdout.readline() == "n\n" and client.stdout.readline()
        children = psutil.Process(client.pid).children(recursive=True)
        processes(client, part)[0].kill()
        status, _, err = finish(client)
    assert status == 1 and "died" in err and cause in err and "Traceback" not in err
    eventually(lambda: all(map(is_gone, children)))


def test_a_closed_pipe_ends_the_job_quietly(tmp_path):
    client = start_sql(ENDLESS + "SELECT * FROM numbers;", tmp_path, "-p", "1")
    client.stdout.readline()
    client.stdout.close()
    assert client.wait(PATIENCE_S) == 141
    assert re.fullmatch(r"Job \w+ is running. Ctrl-C stops it.\n", client.stderr.read())


def test_a_script_needs_no_main_guard_and_its_last_insert_is_not_lost(tmp_path):
    (tmp_path / "common.py").write_text("raise SystemExit('the user\\'s own module was imported')")
    (tmp_path / "job.py").write_text("""
from tailrace.table import EnvironmentSettings, TableEnvironment
print("once")
env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
env.execute_sql("CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv')")
env.execute_sql("INSERT INTO t VALUES (7)")
import sys
assert "numba" not in sys.modules
""")
    assert finish(start([sys.executable, "job.py"], tmp_path)) == (0, "once\n", "")
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["7\n"]
