"""Races in the job manager, as lists of events in the bad order."""

import pytest

from tailrace.client.session import Session
from tailrace.common import messages as m
from tailrace.jobmanager.planner import compile_job
from tailrace.jobmanager.scheduler import Scheduler
from tailrace.jobmanager.scheduler.execution import ENDLESS_JOB_INTERVAL_MS, RELEASE_TIMEOUT_MS
from tailrace.jobmanager.sql import parse_statement

BOUNDED, ENDLESS = "SELECT 1", "SELECT * FROM endless"


class Cluster:
    """A scheduler with one task manager of two slots. Each call returns what was sent, as (receiver, message)."""

    def __init__(self):
        self.scheduler, self.now_ms = Scheduler(), 0
        self.tell(m.Register(slots=2), b"tm")

    def tell(self, message, sender=b"client"):
        return self.scheduler.handle(sender, message, self.now_ms)

    def wait(self, millis):
        self.now_ms += millis
        return self.scheduler.tick(self.now_ms) if self.scheduler.due_at_ms() <= self.now_ms else []

    def submit(self, job, query):
        session = Session()
        session.execute(parse_statement("CREATE TABLE endless (n INT) WITH ('connector' = 'datagen')"))
        graph = compile_job(session.plan(parse_statement(query)), {"parallelism.default": "2"})
        return self.scheduler.submit(b"client", job, graph)

    def run(self, query):
        self.submit("j", query)
        for index in range(2):
            self.tell(m.WorkerReady(f"worker-{index}", ""), b"w%d" % index)
        assert self.tell(m.Deployed("j", 0, 1, {})) == []
        assert self.tell(m.Deployed("j", 0, 0, {0: ["split"]})) == to_both(m.Start({0: ["split"]}))

    def both(self, report, *args):
        return [order for subtask in (1, 0) for order in self.tell(report("j", 0, subtask, *args))]


def to_both(message):
    return [(b"w0", message), (b"w1", message)]


def outcome(orders):
    ((receiver, ended),) = [order for order in orders if isinstance(order.message, m.Ended)]
    assert receiver == b"client"
    return ended.outcome, ended.error


@pytest.fixture
def cluster():
    return Cluster()


def test_a_bounded_job_commits_once_after_every_subtask_has_prepared(cluster):
    cluster.run(BOUNDED)
    assert cluster.wait(10 * ENDLESS_JOB_INTERVAL_MS) == []
    assert cluster.both(m.Drained) == to_both(m.InjectBarrier(1, last=True))
    assert cluster.tell(m.Acknowledged("j", 0, 1, 1, {5: "b"})) == []
    assert cluster.tell(m.Acknowledged("j", 0, 1, 1, {5: "b"})) == []
    assert cluster.tell(m.Acknowledged("j", 0, 0, 1, {5: "a"})) == [(b"w0", m.CommitSinks(1, True, {5: ["a", "b"]}))]
    assert cluster.tell(m.Committed("j", 0, 0, 1)) == to_both(m.Release(completed=1))
    assert outcome(cluster.both(m.Released, [])) == ("finished", "")


def test_checkpoints_never_overlap(cluster):
    cluster.run(ENDLESS)
    assert cluster.wait(ENDLESS_JOB_INTERVAL_MS) == to_both(m.InjectBarrier(1, last=False))
    assert cluster.wait(ENDLESS_JOB_INTERVAL_MS) == []
    cluster.both(m.Acknowledged, 1, {})
    assert cluster.wait(ENDLESS_JOB_INTERVAL_MS) == []
    assert cluster.tell(m.Committed("j", 0, 0, 1)) == to_both(m.InjectBarrier(2, last=False))
    assert cluster.both(m.Acknowledged, 1, {}) == []


def test_a_failure_between_two_acknowledgements_commits_nothing(cluster):
    cluster.run(BOUNDED)
    cluster.both(m.Drained)
    cluster.tell(m.Acknowledged("j", 0, 0, 1, {}))
    assert cluster.tell(m.Failed("j", 0, 1, "first")) == to_both(m.Release(completed=0))
    assert cluster.tell(m.Acknowledged("j", 0, 1, 1, {})) == cluster.tell(m.Failed("j", 0, 0, "second")) == []
    assert outcome(cluster.both(m.Released, [])) == ("failed", "first")


def test_cancelling_during_the_last_commit_is_too_late(cluster):
    cluster.run(BOUNDED)
    cluster.both(m.Drained)
    cluster.both(m.Acknowledged, 1, {})
    assert cluster.tell(m.Cancel("j")) == []
    cluster.tell(m.Committed("j", 0, 0, 1))
    assert outcome(cluster.both(m.Released, [])) == ("finished", "")


def test_a_dead_worker_fails_its_job_and_is_replaced_for_the_next(cluster):
    cluster.run(ENDLESS)
    assert cluster.submit("next", BOUNDED) == [(b"client", m.Accepted(updates=False))]
    orders = cluster.tell(m.WorkerDied("worker-0", "killed"), b"tm")
    assert orders == [(b"w1", m.Release(0)), (b"tm", m.StartWorker("worker-2"))]
    assert outcome(cluster.tell(m.Released("j", 0, 1, []))) == ("failed", "A worker died: killed.")
    assert [receiver for receiver, _ in cluster.tell(m.WorkerReady("worker-2", ""), b"w2")] == [b"w1", b"w2"]


def test_a_worker_that_does_not_let_go_is_killed(cluster):
    cluster.run(ENDLESS)
    cluster.tell(m.Cancel("j"))
    cluster.tell(m.Released("j", 0, 0, []))
    orders = cluster.wait(RELEASE_TIMEOUT_MS)
    assert orders[0] == (b"tm", m.KillWorker("worker-1"))
    assert outcome(orders) == ("cancelled", "")


def test_no_job_waits_for_workers_that_cannot_start(cluster):
    cluster.submit("j", BOUNDED)
    assert outcome(cluster.tell(m.WorkerDied("worker-0", "broken"), b"tm")) == (
        "failed",
        "A worker could not start: broken.",
    )
    assert cluster.tell(m.WorkerDied("worker-1", "broken"), b"tm") == []
