"""State that is large: checkpoints write only what is new, stored rows go to disk, and what cannot fit is named."""

import itertools
import types

import pytest

from tailrace.common import messages
from tailrace.common.checkpoints import files
from tailrace.common.errors import DataError
from tailrace.table import EnvironmentSettings, TableEnvironment
from tailrace.taskmanager import memory
from tailrace.taskmanager.state import row_store
from tests.support.in_process import Worker, run_jobs_in_process

ROWS = 3000
JOIN = "SELECT a.id, a.note, b.tags FROM t a JOIN t b ON a.id = b.partner"
JOINED = [(n, f"note {n:0100}", [f"tag {ROWS - 1 - n}"]) for n in range(ROWS)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Kilobytes count as large here."""
    monkeypatch.setattr(row_store, "_WORTH_A_FILE_BYTES", 4096)
    monkeypatch.setattr(memory, "_LEAST_SPILL_BYTES", 50_000)
    monkeypatch.setattr(memory, "_CHECK_EVERY_S", 0)
    (tmp_path / "t.csv").write_text("".join(f"{n},{ROWS - 1 - n},note {n:0100},tag {n}\n" for n in range(ROWS)))

    def run(query, between_rounds=lambda job: None, config=()):
        run_jobs_in_process(monkeypatch, between_rounds, block_bytes=16 << 10)
        env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
        settings = {"parallelism.default": "1", "execution.checkpointing.dir": str(tmp_path / "checkpoints")}
        for key, value in (settings | dict(config)).items():
            env.get_config().set(key, value)
        env.execute_sql(f"""
            CREATE TABLE t (id INT, partner INT, note STRING, tags ARRAY<STRING>)
            WITH ('connector' = 'filesystem', 'path' = '{tmp_path / "t.csv"}', 'format' = 'csv')""")
        return sorted(map(tuple, env.execute_sql(query).collect()))

    return run


def pretend_to_use(monkeypatch, megabytes):
    """The workers share the test's process, whose own size says nothing."""
    usage = types.SimpleNamespace(rss=0)

    def memory_info(process):
        usage.rss = megabytes() << 20
        return usage

    monkeypatch.setattr(memory.psutil.Process, "memory_info", memory_info)


def test_checkpoints_share_unchanged_rows_and_clear_the_rest(run, tmp_path):
    stored = {}

    def checkpoint_often(job):
        folder = tmp_path / "checkpoints" / job.id
        if entries := files.log_entries(folder):
            checkpoint = files.locate(folder).checkpoint
            assert len(entries) == 1
            if not checkpoint.last and checkpoint.number not in stored:
                stored[checkpoint.number] = set(checkpoint.files())
                assert {file.name for file in checkpoint.files()} == {path.name for path in folder.glob("data/*")}
        if job.rounds % 5 == 0 and 0 < job.rows_read() < ROWS:
            job.take_checkpoint()

    assert run(JOIN, checkpoint_often) == JOINED
    *_, before, latest = stored.values()
    assert sum(file.size for file in latest & before) > 200_000
    assert all(earlier - later for earlier, later in itertools.pairwise(stored.values()))


@pytest.mark.parametrize("asked_for", [False, True])
def test_the_end_of_the_input_overtakes_a_slow_checkpoint_unless_it_was_asked_for(run, monkeypatch, asked_for):
    held, errors = [], []
    monkeypatch.setattr(Worker, "report_later", lambda worker, work: held.append((worker, work)))

    def store_only_at_the_end(job):
        if job.rows_read() > ROWS // 2 and not job.requests:
            job.requests += not asked_for
            job.take_checkpoint() if asked_for else job.manager.scheduler.jobs[job.id].checkpoints.hurry()
        while held and held[0][0].attempt._drained:
            worker, work = held.pop(0)
            worker.report(report := work())
            errors.append(report.error)
        assert not any(isinstance(message, messages.Notice) for message in job.heard)

    assert run(JOIN, store_only_at_the_end) == JOINED
    assert errors == ["" if asked_for else messages.OVERTAKEN, ""]


def test_rows_spill_and_are_restored_with_the_same_results(run, tmp_path, monkeypatch):
    pretend_to_use(monkeypatch, lambda: 80)
    on_disk = []

    def rescale(job):
        on_disk.append(sum(chunk.bytes for store in row_store.RowStore.all for chunk in store._chunks if chunk.spilled))
        if job.rows_read() > ROWS * (job.requests + 1) // 3 and job.requests < 2:
            job.take_checkpoint(then="rescale", parallelism=2 - job.requests)

    config = {"taskmanager.memory.process.size": "100 mb", "io.tmp.dirs": str(tmp_path / "not made yet")}
    assert run(JOIN, rescale, config) == JOINED
    assert max(on_disk) > 200_000
    assert not list((tmp_path / "not made yet").iterdir())


def test_a_job_that_cannot_fit_names_the_operator_and_the_remedy(run, monkeypatch):
    rows = [0]
    pretend_to_use(monkeypatch, lambda: 500 if rows[-1] > ROWS // 2 else 50)
    with pytest.raises(DataError, match=r"(?s)limit is 100 MB. GroupAggregate\(by=\[note\].*state.ttl.*process.size"):
        run(
            "SELECT note, COUNT(*) FROM t GROUP BY note",
            lambda job: rows.append(job.rows_read()),
            {"taskmanager.memory.process.size": "100 mb"},
        )
