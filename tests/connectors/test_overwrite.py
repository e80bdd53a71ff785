import pytest

from tailrace.common.errors import DataError, SqlError
from tailrace.common.storage.local import LocalPath
from tests.support.commands import files_in
from tests.support.in_process import run_jobs_in_process

OLD = [(1, "a", 1), (2, "a", 2), (3, "b", 1)]


@pytest.fixture
def fill(env, tmp_path, monkeypatch):
    def fill(partitions="", between_rounds=lambda job: None):
        run_jobs_in_process(monkeypatch)
        env.execute_sql(f"""
            CREATE TABLE t (n INT, k STRING, _h INT) {partitions and f"PARTITIONED BY ({partitions})"}
            WITH ('connector' = 'filesystem', 'path' = '{tmp_path / "t"}', 'format' = 'csv')""")
        env.execute_sql(f"INSERT INTO t VALUES {', '.join(map(str, OLD))}").wait()
        run_jobs_in_process(monkeypatch, between_rounds, block_bytes=8)

    return fill


def rows(env):
    return sorted(map(tuple, env.execute_sql("SELECT * FROM t").collect()))


@pytest.mark.parametrize(
    ("partitions", "rest", "expected"),
    [
        ("", "SELECT n + 10, k, _h FROM t WHERE n > 1", [(12, "a", 2), (13, "b", 1)]),
        ("", "SELECT * FROM t WHERE n > 5", []),
        ("k, _h", "VALUES (7, 'a', 2), (8, 'c', 1)", [OLD[0], OLD[2], (7, "a", 2), (8, "c", 1)]),
        ("k, _h", "PARTITION (k = 'a') VALUES (7, 2)", [OLD[0], OLD[2], (7, "a", 2)]),
        ("k, _h", "PARTITION (k = 'a') SELECT n, _h FROM t WHERE n > 5", OLD),
        ("k, _h", "PARTITION (_h = 1, k = 'a') SELECT n FROM t WHERE n > 5", OLD[1:]),
    ],
)
def test_the_table_or_the_partitions_that_are_written_are_replaced(env, fill, partitions, rest, expected):
    fill(partitions)
    env.execute_sql(f"INSERT OVERWRITE t {rest}").wait()
    assert rows(env) == expected


def test_checkpoints_change_nothing_and_a_failure_leaves_the_old_rows(env, fill, tmp_path):
    def checkpoint(job):
        assert [name for name in files_in(tmp_path) if "/." not in name] == before
        job.take_checkpoint(directory=None)

    fill(between_rounds=checkpoint)
    before = files_in(tmp_path)
    env.get_config().set("execution.checkpointing.interval", "1 ms")
    values = ", ".join(f"({n})" for n in range(20, -1, -1))
    with pytest.raises(DataError, match="zero"):
        env.execute_sql(f"INSERT OVERWRITE t SELECT 1 / n, 'a', 1 FROM (VALUES {values}) AS v (n)").wait()
    assert [name for name in files_in(tmp_path) if "/." not in name] == before


@pytest.mark.parametrize("removed", [0, 1])
def test_a_commit_that_was_cut_off_is_finished_from_its_checkpoint(env, fill, tmp_path, monkeypatch, removed):
    def remove(path):
        if not left.pop():
            raise KeyboardInterrupt
        original(path)

    fill("k, _h")
    env.get_config().set("execution.checkpointing.dir", str(tmp_path / "checkpoints"))
    statement, left, original = "INSERT OVERWRITE t SELECT n + 10, k, _h FROM t", [0] + [1] * removed, LocalPath.remove
    with monkeypatch.context() as crash, pytest.raises(KeyboardInterrupt):
        crash.setattr(LocalPath, "remove", remove)
        env.execute_sql(statement).wait()
    assert len(rows(env)) == 6 - removed
    env.get_config().set("execution.state-recovery.path", str(tmp_path / "checkpoints"))
    env.execute_sql(statement).wait()
    env.execute_sql("RESET 'execution.state-recovery.path'")
    assert rows(env) == [(n + 10, k, h) for n, k, h in OLD]


def test_hidden_files_and_the_targets_of_links_stay(env, fill, tmp_path):
    fill()
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/kept").write_text("4,c,1\n")
    (tmp_path / "t/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "t/_notes").write_text("mine")
    env.execute_sql("INSERT OVERWRITE t VALUES (9, 'z', 9)").wait()
    assert rows(env) == [(9, "z", 9)]
    assert {"elsewhere/kept", "t/_notes"} <= set(files_in(tmp_path))


def test_an_endless_query_cannot_overwrite(env, fill):
    fill()
    env.execute_sql("CREATE TABLE endless (n INT, k STRING, h INT) WITH ('connector' = 'datagen')")
    with pytest.raises(SqlError, match="never ends"):
        env.execute_sql("INSERT OVERWRITE t SELECT * FROM endless")
