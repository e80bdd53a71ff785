"""The figures in a job's report, and how `tailrace status` shows them."""

import msgspec
import pytest

from tailrace.cli.status import print_status
from tailrace.common import messages
from tailrace.common.observations import JobReport
from tailrace.datastream import MapFunction, StreamExecutionEnvironment
from tailrace.jobmanager.monitoring import monitor
from tailrace.jobmanager.scheduler.orders import Send
from tests.support.in_process import InProcessJob
from tests.support.watching import NOON, TOPICS, report_of, watch

SQL = """
    SET 'pipeline.name' = '[red]takings';
    CREATE TABLE events (k INT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3), WATERMARK FOR ts AS ts)
      WITH ('connector' = 'topic', 'password' = 'hunter2');
    SELECT k, COUNT(*) FROM events GROUP BY k, TUMBLE(ts, INTERVAL '5' SECOND)
"""


@pytest.fixture(autouse=True)
def events():
    TOPICS["events"] = [lambda second: [(key, NOON + 1000 * second) for key in range(50)]] * 2


def test_the_report_of_an_endless_job(monkeypatch, capsys):
    def checkpoint_once(job):
        if job.rounds == 20:
            job.take_checkpoint()

    watched = watch(monkeypatch, SQL, 7.8, each_round=checkpoint_once)
    report, source, window = watched.report, watched.vertex("read events"), watched.vertex("window aggregate")
    assert (report.name, report.phase, report.parallelism, report.progress) == ("[red]takings", "running", 2, None)
    assert [(edge.exchange, edge.keys) for edge in window.inputs] == [("hash", ["k"])]
    assert source.figures.rows_out == 800 and [each.rows_out for each in source.subtasks] == [400, 400]
    assert source.figures.rows_out_per_s == pytest.approx(100, rel=0.25)
    assert (window.figures.watermark_ms, window.figures.next_due_ms) == (NOON + 7000, NOON + 9999)
    assert window.figures.state_entries == 50 and window.figures.state_bytes > 50 * 8
    first = report.checkpoints.recent[0]
    assert (first.number, first.status, report.checkpoints.failed) == (1, "completed", 0) and first.size_bytes

    as_json = msgspec.json.encode(report)
    assert msgspec.json.decode(as_json, type=JobReport) == report and b"hunter2" not in as_json
    print_status(report)
    shown = capsys.readouterr().out
    assert shown.startswith("[red]takings (")
    assert "window aggregate: next due at the watermark 2026-01-01 12:00:09.999" in shown
    assert report_of(watched.job).phase == "stopped"


def test_a_client_that_takes_no_results_shows_as_backpressure_and_is_not_interrupted(monkeypatch):
    send = InProcessJob.send
    monkeypatch.setattr(
        InProcessJob, "send", lambda job, message: isinstance(message, messages.ResultsTaken) or send(job, message)
    )
    monkeypatch.setattr("tailrace.taskmanager.attempt._RESULT_CREDIT_BYTES", 1)
    reports = []

    def cancel_in_time(job):
        job.now_ms += 250
        if job.rounds == 100:
            reports.append(report_of(job))
            job.send(messages.Cancel(job.id))

    watched = watch(monkeypatch, SQL, each_round=cancel_in_time)
    assert reports[0].sinks[0].figures.backpressure == 1
    assert [finding.kind for finding in reports[0].findings] == ["slow-reader"] and watched.told == []


def test_progress_rises_to_the_end_of_bounded_input(monkeypatch):
    sql = """CREATE TABLE n (n INT) WITH ('connector' = 'datagen', 'number-of-rows' = '400', 'rows-per-second' = '100');
             SELECT n FROM n"""
    progress = []

    def look(job):
        job.now_ms += 250
        progress.append(report_of(job).progress if job.rounds > 1 and not job.ended else 0)

    assert watch(monkeypatch, sql, each_round=look).report.progress == 1
    assert progress[:-1] == sorted(progress[:-1]) and len({share for share in progress if 0 < share < 1}) > 3


def test_a_restart_and_its_error_are_reported_with_a_users_metrics(monkeypatch):
    class Counting(MapFunction):
        def open(self, runtime_context):
            self.seen = runtime_context.get_metrics_group().add_group("mine").counter("seen")

        def map(self, value):
            self.seen.inc()
            return value

    def fail_once(job):
        if job.rounds == 1:
            (worker,) = job.workers.values()
            worker.report(messages.Failed(job.id, 0, 0, "It broke.", "crash"))

    def program():
        env = StreamExecutionEnvironment.get_execution_environment().set_parallelism(1)
        env.from_collection(range(100_000)).map(Counting()).filter(lambda _: False).print()
        env.execute_async()

    report = watch(monkeypatch, program, each_round=fail_once).report
    assert (report.phase, report.restarts, [error.text for error in report.errors]) == ("finished", 1, ["It broke."])
    assert {"mine.seen": 100_000} in [vertex.counters for vertex in report.vertices]


def test_old_jobs_are_forgotten():
    watching, jobs = monitor.Monitor(), [str(number) for number in range(monitor.ENDED_JOBS_KEPT + 5)]
    for job in jobs:
        watching.hear(Send(b"", messages.Accepted(job, False)), 0)
        watching.hear(Send(b"", messages.Ended(job, "failed", "No workers.", messages.Summary(0, [], {}))), 10)
    assert watching.jobs() == jobs[5:] and watching.report(jobs[0], 30) is None
    report = watching.report(jobs[-1], 30)
    assert (report.phase, report.age_ms, report.errors[0].age_ms) == ("failed", 10, 20)
