"""Stopping, resuming and rescaling from the command line. Whatever is done to a job, each row is written once."""

import shlex
import signal

import pytest

from tests.support.commands import TAILRACE, ended, eventually, files_in, finish, start, start_sql

# Each row's place among those of its key follows from its number, so lost state shows as well as lost rows.
NUMBERING = """
SET 'execution.checkpointing.interval' = '100 ms';
CREATE TABLE numbers (n INT, ts AS TO_TIMESTAMP_LTZ(n, 3), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND) WITH (
  'connector' = 'datagen', 'rows-per-second' = '1000', 'scan.parallelism' = '1',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '100000000');
CREATE TABLE sink (n INT, place BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
INSERT INTO sink SELECT n, COUNT(*) OVER (PARTITION BY MOD(n, 10) ORDER BY ts) FROM numbers;
"""


@pytest.fixture
def tailrace(tmp_path, monkeypatch):
    """Runs a command, and returns its output."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def run(*words, status=0):
        found, out, err = finish(start([*TAILRACE, *words], tmp_path))
        assert found == status and "Traceback" not in err, err
        return (err if status else out).strip()

    return run


def rows(folder):
    lines = (line for path in folder.glob("out/part-*") for line in path.read_text().split())
    return sorted(tuple(map(int, line.split(","))) for line in lines)


def await_more_rows(folder):
    known = len(rows(folder))
    eventually(lambda: len(rows(folder)) > known)


def assert_exact(folder):
    found = rows(folder)
    assert found == [(n, n // 10 + 1) for n in range(len(found))]
    assert not [name for name in files_in(folder / "out") if "inprogress" in name]


def test_a_job_is_saved_stopped_resumed_rescaled_and_drained(tailrace, tmp_path):
    with ended(start_sql(NUMBERING, tmp_path, "-p", "1")) as client:
        await_more_rows(tmp_path)
        assert "_metadata" in files_in(tmp_path / tailrace("savepoint", "job", "saved"))
        savepoint = tailrace("stop", "job", "--savepoint", "saved")
        assert finish(client)[0] == 0
    assert_exact(tmp_path)
    with ended(start_sql(NUMBERING, tmp_path, "-p", "2", "--from", savepoint)) as client:
        await_more_rows(tmp_path)
        tailrace("rescale", "job", "-p", "1")
        await_more_rows(tmp_path)
        assert "parallelism 1" in tailrace("list")
        assert tailrace("stop", "job", "--drain") == ""
        status, _, err = finish(client)
    count = len(rows(tmp_path))
    assert status == 0 and f"{count:,} rows in, {count:,} rows out" in err
    assert_exact(tmp_path)
    assert not list(tmp_path.glob("state/tailrace/checkpoints/unfinished-*"))


def test_ctrl_c_prints_the_command_that_resumes_and_starting_over_is_refused(tailrace, tmp_path):
    def interrupt(client):
        with ended(client):
            await_more_rows(tmp_path)
            client.send_signal(signal.SIGINT)
            status, _, err = finish(client)
        assert status == 130, err
        assert_exact(tmp_path)
        return shlex.split(err.splitlines()[-1])

    name, *words = interrupt(start_sql(NUMBERING, tmp_path, "-p", "1"))
    refusal = tailrace("run", "job.sql", "-p", "1", status=1)
    assert name == "tailrace" and f"--from {words[-1]}" in refusal and "--fresh" in refusal
    assert interrupt(start([*TAILRACE, *words], tmp_path)) == [name, *words]


def test_a_finished_job_appends_when_it_is_run_again(tailrace, tmp_path):
    (tmp_path / "job.sql").write_text(NUMBERING.replace("100000000", "0"))
    for _ in range(2):
        tailrace("run", "job.sql", "-p", "1")
    assert rows(tmp_path) == [(0, 1)] * 2
