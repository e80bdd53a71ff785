"""A folder that is watched, across restarts."""

import os

from tailrace.table import EnvironmentSettings, TableEnvironment
from tests.support.in_process import run_jobs_in_process, stop_after


def arrive(folder, hour):
    """Ten rows in a new file. Later files have earlier names, so no order of names can stand in for a memory."""
    path = folder / "in" / f"{9 - hour}.csv"
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{hour * 10 + n},2024-01-01 {hour:02}:{n + 1:02}:00\n" for n in range(10)))
    os.utime(path, (0, 0))


def copy_by_hour(folder, monkeypatch, between_rounds, parallelism, resume=True):
    """Returns the ids in the output, and the hours that are marked."""
    run_jobs_in_process(monkeypatch, between_rounds)
    env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    env.get_config().set("parallelism.default", str(parallelism))
    env.get_config().set("execution.checkpointing.dir", str(folder / "checkpoints"))
    if resume:
        env.get_config().set("execution.state-recovery.path", str(folder / "checkpoints"))
    env.execute_sql(f"""
        CREATE TABLE arrivals (id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH (
          'connector' = 'filesystem', 'path' = '{folder / "in"}', 'format' = 'csv',
          'source.monitor-interval' = '5 ms')""")
    env.execute_sql(f"""
        CREATE TABLE hours (id INT, hr INT) PARTITIONED BY (hr) WITH (
          'connector' = 'filesystem', 'path' = '{folder / "out"}', 'format' = 'csv',
          'sink.partition-commit.policy.kind' = 'success-file', 'sink.partition-commit.trigger' = 'partition-time',
          'sink.partition-commit.delay' = '1 h',
          'partition.time-extractor.timestamp-pattern' = '2024-01-01 0$hr:00:00')""")
    env.execute_sql("INSERT INTO hours SELECT id, id / 10 FROM arrivals").wait()
    ids = sorted(int(line) for path in folder.glob("out/*/part-*") for line in path.read_text().split())
    return ids, sorted(path.parent.name for path in folder.glob("out/*/_SUCCESS"))


def test_each_file_is_read_once_and_partitions_follow_the_watermark(tmp_path, monkeypatch):
    savepoints = tmp_path / "savepoints"
    arrive(tmp_path, 0)
    ids, marked = copy_by_hour(tmp_path, monkeypatch, stop_after(3, savepoints), 2, resume=False)
    assert 3 <= len(ids) < 10
    assert marked == []

    arrive(tmp_path, 1)
    assert copy_by_hour(tmp_path, monkeypatch, stop_after(20, savepoints), 3) == (list(range(20)), ["hr=0"])

    def arrive_meanwhile(job):
        if job.rounds == 30:
            arrive(tmp_path, 2)
        stop_after(30, savepoints)(job)

    (tmp_path / "in" / "9.csv").unlink()
    assert copy_by_hour(tmp_path, monkeypatch, arrive_meanwhile, 1) == (list(range(30)), ["hr=0", "hr=1"])
