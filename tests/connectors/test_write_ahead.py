"""The write-ahead commit, with a list in place of the server. tests/system has the real ones."""

from dataclasses import replace

import polars as pl
import pytest

from tailrace.common import messages, storage
from tailrace.common.batch import Batch
from tailrace.common.connectors import Publisher, Sink, Subtask, _write_ahead, blackhole
from tailrace.common.connectors._write_ahead import WriteAhead
from tailrace.common.jobgraph import JobGraph
from tailrace.jobmanager.scheduler.checkpoints import DEFAULT_INTERVAL_MS, PROMPT_INTERVAL_MS, CheckpointCoordinator
from tailrace.jobmanager.scheduler.orders import Stored
from tailrace.table import EnvironmentSettings, TableEnvironment
from tests.support.commands import eventually
from tests.support.in_process import run_jobs_in_process, stop_after

NUMBERS = list(range(60))


class Ledger(Sink, Publisher):
    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch
        self.rows, self.markers, self.workers = [], {}, set()
        monkeypatch.setattr(blackhole, "CONNECTOR", replace(blackhole.CONNECTOR, sink=lambda write, config: self))
        monkeypatch.setattr(_write_ahead, "_FILE_BYTES", 64)
        monkeypatch.setattr(_write_ahead, "_PARCEL_BYTES", 1_000)
        (folder / "in").mkdir()
        for part in range(3):
            (folder / "in" / f"{part}.csv").write_text("".join(f"{n}\n" for n in NUMBERS[part::3]))

    def open(self, subtask):
        return WriteAhead(subtask)

    def publisher(self, subtask):
        self.workers.add(subtask.index)
        return self

    def publish(self, parcel, batches):
        if self.markers.get(parcel.writer, 0) < parcel.number:
            self.rows += [n for batch in batches for n in batch.columns[0]]
            self.markers[parcel.writer] = parcel.number

    def run(self, between_rounds=lambda job: None, parallelism=2, **config):
        jobs = run_jobs_in_process(self.monkeypatch, between_rounds, block_bytes=8)
        env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
        for key, value in {"parallelism.default": str(parallelism), **config}.items():
            env.get_config().set(key, value)
        path = self.folder / "in"
        env.execute_sql(
            f"CREATE TABLE n (n INT) WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv')"
        )
        env.execute_sql("CREATE TABLE ledger (n INT) WITH ('connector' = 'blackhole')")
        env.execute_sql("INSERT INTO ledger SELECT * FROM n").wait()
        return jobs[0]


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    return Ledger(tmp_path, monkeypatch)


def test_a_bounded_job_carries_its_rows_through_checkpoints_and_each_worker_publishes_at_the_end(ledger):
    def checkpoint_often(job):
        if 0 < job.rows_read() < len(NUMBERS):
            assert ledger.rows == []
            job.take_checkpoint()

    job = ledger.run(checkpoint_often)
    assert sum(isinstance(each, messages.CheckpointTaken) and not each.error for each in job.heard) > 1
    assert (sorted(ledger.rows), ledger.workers) == (NUMBERS, {0, 1})


@pytest.mark.parametrize("parallelism", [1, 3])
def test_unpublished_rows_travel_in_a_savepoint_and_on_into_the_next(ledger, parallelism):
    ledger.run(stop_after(15, ledger.folder / "first"))
    resume = {"execution.state-recovery.path": str(ledger.folder / "first")}
    ledger.run(stop_after(15 + 20, ledger.folder / "second"), parallelism, **resume)
    assert ledger.rows == []
    ledger.run(**{"execution.state-recovery.path": str(ledger.folder / "second")})
    assert sorted(ledger.rows) == NUMBERS


def test_a_checkpoint_interval_publishes_along_the_way(ledger):
    ledger.run(stop_after(15, ledger.folder / "first"), **{"execution.checkpointing.interval": "1 h"})
    assert 15 <= len(ledger.rows) < len(NUMBERS)
    ledger.run(parallelism=3, **{"execution.state-recovery.path": str(ledger.folder / "first")})
    assert sorted(ledger.rows) == NUMBERS


def test_a_writer_that_is_far_ahead_waits_until_its_worker_has_published(ledger):
    writer = WriteAhead(Subtask("", 0, 0, 0, 1, lambda: 0, checkpoint_folder=storage.at(str(ledger.folder), {})))
    writer.set_publishing(True)
    writer.write(Batch([pl.Series(range(1_000))], 1_000))
    assert writer.is_full()
    writer.set_publishing(False)
    eventually(lambda: not writer.is_full())
    writer.close()


def test_waiting_rows_bring_the_checkpoint_forward_as_long_as_checkpoints_are_cheap():
    coordinator = CheckpointCoordinator("j", JobGraph((), {}, 1, False, False, []), "", None, 0)
    coordinator.begin_attempt(1, 0)
    assert coordinator.due_at_ms() == DEFAULT_INTERVAL_MS
    coordinator.handle(messages.OutputWaiting("j", 0, 0), 5)
    assert coordinator.due_at_ms() == PROMPT_INTERVAL_MS
    coordinator.trigger(1_000)
    coordinator.handle(messages.Acknowledged("j", 0, 0, 1, {}, []), 1_300)
    coordinator.handle(Stored("j"), 1_300)
    assert coordinator.due_at_ms() == 1_300 + DEFAULT_INTERVAL_MS
    coordinator.handle(messages.OutputWaiting("j", 0, 0), 1_400)
    assert coordinator.due_at_ms() == 1_300 + 10 * 300
