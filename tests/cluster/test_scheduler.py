"""Races in the job manager, as lists of events in the bad order."""

import pytest

from tailrace.client.session import Session
from tailrace.common import messages as m
from tailrace.common.checkpoints.metadata import Metrics, TaskState
from tailrace.common.jobgraph import flatten
from tailrace.jobmanager.recovery import plan_launch
from tailrace.jobmanager.scheduler import Scheduler
from tailrace.jobmanager.scheduler.checkpoints import DEFAULT_INTERVAL_MS
from tailrace.jobmanager.scheduler.crew import RELEASE_TIMEOUT_MS
from tailrace.jobmanager.scheduler.execution import Execution
from tailrace.jobmanager.scheduler.orders import Append, Export, Send, Stored
from tailrace.jobmanager.scheduler.restarts import FORGIVEN_AFTER_MS
from tailrace.jobmanager.sql import parse_statement

BOUNDED, ENDLESS = "INSERT INTO sink VALUES (1)", "INSERT INTO sink SELECT * FROM endless"
QUERY = "SELECT * FROM endless"


class Cluster:
    """A scheduler with one task manager of two slots. Each call returns the scheduler's orders."""

    def __init__(self, folder):
        self.scheduler, self.now_ms = Scheduler(), 0
        self.config = {"parallelism.default": "2", "execution.checkpointing.dir": str(folder)}
        self.tell(m.Register("tm", slots=2), b"tm")

    def tell(self, message, sender=b"client"):
        sender = b"tm" if isinstance(message, m.WorkerDied) and sender == b"client" else sender
        return self.scheduler.handle(sender, message, self.now_ms)

    def wait(self, millis):
        self.now_ms += millis
        return self.scheduler.tick(self.now_ms) if self.scheduler.due_at_ms() <= self.now_ms else []

    def submit(self, statement):
        session = Session()
        session.execute(parse_statement("CREATE TABLE endless (n INT) WITH ('connector' = 'datagen')"))
        session.execute(parse_statement("CREATE TABLE sink (n INT) WITH ('connector' = 'blackhole')"))
        launch = plan_launch(m.Submit("j", flatten(session.plan(parse_statement(statement))), self.config))
        self.job, self.sink = Execution(launch, b"client", resumed=False), len(launch.graph.vertices) - 1
        return self.scheduler.submit(self.job, b"client", self.now_ms)

    def ready(self, number):
        return self.tell(m.WorkerReady(f"worker-{number}", ""), b"w%d" % number)

    def run(self, statement):
        self.submit(statement)
        self.ready(0), self.ready(1)
        assert self.tell(m.Deployed("j", 0, 1, {})) == []
        assert self.tell(m.Deployed("j", 0, 0, {0: ["split"]})) == to_both(m.Start({0: ["split"]}))

    def both(self, report, *args):
        return [order for subtask in (1, 0) for order in self.tell(report("j", self.job.attempt, subtask, *args))]

    def acknowledge(self, subtask, checkpoint, file=None, error="", rows=0):
        tasks = [] if error else [TaskState(0, False, Metrics(rows, rows))] * (self.sink + 1)
        prepared = {self.sink: file} if file else {}
        return self.tell(m.Acknowledged("j", self.job.attempt, subtask, checkpoint, prepared, tasks, error))

    def precommit(self, checkpoint=1):
        """Up to the order to record the checkpoint, with the files a and b prepared."""
        self.wait(DEFAULT_INTERVAL_MS)
        return only(Append, self.acknowledge(0, checkpoint, "a") + self.acknowledge(1, checkpoint, "b"))

    def fail(self, cause, fault):
        return self.tell(m.Failed("j", self.job.attempt, 1, cause, fault)) + self.both(m.Released, [])

    def restart(self):
        """Returns how long the scheduler waited first."""
        delay_ms = self.scheduler.due_at_ms() - self.now_ms
        assert self.wait(delay_ms - 1) == []
        assert len(every(m.Deploy, self.wait(1))) == 2
        self.both(m.Deployed, {})
        return delay_ms


def to_both(message):
    return [(b"w0", message), (b"w1", message)]


def barriers(checkpoint, last=False, pause=False, asked_for=False):
    return to_both(m.InjectBarrier(checkpoint, last, pause, asked_for))


def every(kind, orders):
    contents = (order.message if isinstance(order, Send) else order for order in orders)
    return [content for content in contents if isinstance(content, kind)]


def only(kind, orders):
    (found,) = every(kind, orders)
    return found


def outcome(orders):
    ended = only(m.Ended, orders)
    return ended.outcome, ended.error


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


def test_a_bounded_job_commits_only_at_its_end_and_only_what_is_recorded(cluster):
    cluster.run(BOUNDED)
    assert not cluster.precommit().publishes
    assert cluster.tell(Stored("j")) == []
    assert cluster.both(m.Drained) == barriers(2, last=True)
    assert cluster.acknowledge(1, 2, "c") == cluster.acknowledge(1, 2, "c") == []
    (append,) = cluster.acknowledge(0, 2)
    assert append.publishes and append.checkpoint.last
    assert only(m.CommitSinks, cluster.tell(Stored("j"))).pending == {cluster.sink: ["a", "b", "c"]}
    assert cluster.tell(m.Committed("j", 0, 0, {})) == to_both(m.Release(sweep=None))
    assert outcome(cluster.both(m.Released, [])) == ("finished", "")


def test_checkpoints_never_overlap(cluster):
    cluster.run(ENDLESS)
    assert cluster.wait(DEFAULT_INTERVAL_MS) == barriers(1)
    cluster.precommit()
    for step in (Stored("j"), m.Committed("j", 0, 0, {}), Stored("j")):
        assert cluster.wait(DEFAULT_INTERVAL_MS) == []
        assert every(m.InjectBarrier, cluster.tell(step)) == []
    assert cluster.wait(DEFAULT_INTERVAL_MS) == barriers(2)
    assert cluster.acknowledge(0, 1) == cluster.acknowledge(1, 1) == []


def test_a_failure_between_two_acknowledgements_commits_nothing(cluster):
    cluster.run(BOUNDED)
    cluster.both(m.Drained)
    cluster.acknowledge(0, 1, "a")
    assert cluster.tell(m.Failed("j", 0, 1, "first", "final")) == to_both(m.Release(sweep={}))
    assert cluster.acknowledge(1, 1, "b") == cluster.tell(m.Failed("j", 0, 0, "second", "final")) == []
    assert outcome(cluster.both(m.Released, [])) == ("failed", "first")


@pytest.mark.parametrize("recorded_first", [True, False])
def test_a_commit_that_a_death_cut_short_is_repeated(cluster, recorded_first):
    cluster.run(ENDLESS)
    cluster.precommit()
    events = [m.WorkerDied("worker-0", "killed"), Stored("j")]
    first, second = (cluster.tell(event) for event in (events[::-1] if recorded_first else events))
    assert (every(m.Release, first), every(m.Release, second)) == ([], [m.Release(sweep=None)])
    assert only(m.Notice, cluster.tell(m.Released("j", 0, 1, []))).text.startswith("Restarting from checkpoint 1.")
    assert cluster.wait(1000) == [(b"tm", m.StartWorker("worker-2"))]
    pending = {cluster.sink: ["a", "b"]}
    assert [deploy.sweep for deploy in every(m.Deploy, cluster.ready(2))] == [pending] * 2
    assert only(m.CommitSinks, cluster.both(m.Deployed, {})).pending == pending
    assert cluster.tell(m.Committed("j", 0, 0, {})) == cluster.wait(DEFAULT_INTERVAL_MS) == []  # The old attempt's.


def test_output_of_a_checkpoint_that_was_not_recorded_is_swept_at_the_restart(cluster):
    cluster.run(ENDLESS)
    cluster.precommit()
    cluster.tell(m.Failed("j", 0, 1, "lost", "crash"))
    assert every(m.CommitSinks, cluster.tell(Stored("j", "disk full")) + cluster.both(m.Released, [])) == []
    assert [(deploy.restore, deploy.sweep) for deploy in every(m.Deploy, cluster.wait(1000))] == [(None, {})] * 2


def test_restarts_back_off_and_end_with_the_first_cause(cluster):
    cluster.run(ENDLESS)
    delays = []
    while not every(m.Ended, orders := cluster.fail(f"cause {len(delays)}", "error")):
        delays.append(cluster.restart())
    assert (delays, outcome(orders)) == ([50, 100, 200], ("failed", "cause 0"))


def test_a_death_that_a_neighbour_notices_first_counts_as_a_crash(cluster):
    cluster.run(ENDLESS)
    cluster.wait(DEFAULT_INTERVAL_MS)
    cluster.acknowledge(0, 1, rows=1), cluster.acknowledge(1, 1), cluster.tell(Stored("j"))
    for attempt in range(7):
        cluster.tell(m.Failed("j", attempt, 0, "The connection was lost.", "outage"))
        cluster.tell(m.WorkerDied(cluster.job.crew.workers[1].name, "SIGSEGV"))
        if every(m.Ended, orders := cluster.tell(m.Released("j", attempt, 0, []))):
            break
        cluster.wait(10_000), cluster.ready(attempt + 2), cluster.both(m.Deployed, {})
    assert (attempt, outcome(orders)) == (6, ("failed", "A worker died: SIGSEGV."))


def test_a_remark_is_passed_on_once_and_the_first_listing_of_splits_stands(cluster):
    cluster.run(ENDLESS)
    assert len(cluster.both(m.Remark, "Mind this.")) == 1
    cluster.fail("lost", "crash"), cluster.wait(1000)
    assert every(m.Start, cluster.both(m.Deployed, {0: ["later"]})) == [m.Start({0: ["split"]})] * 2
    assert cluster.both(m.Remark, "Mind this.") == []


def test_a_job_that_gets_further_outlives_any_number_of_crashes(cluster):
    cluster.run(ENDLESS)
    for checkpoint in range(1, 20):
        cluster.wait(DEFAULT_INTERVAL_MS)
        cluster.acknowledge(0, checkpoint, rows=checkpoint), cluster.acknowledge(1, checkpoint)
        cluster.tell(Stored("j"))
        cluster.fail("lost", "crash")
        assert cluster.restart() == 50


def test_an_idle_job_outlives_any_number_of_rare_crashes(cluster):
    cluster.run(ENDLESS)
    for _ in range(20):
        cluster.wait(FORGIVEN_AFTER_MS)
        cluster.fail("lost", "crash")
        assert cluster.restart() == 50


def test_a_savepoint_that_is_asked_for_during_a_checkpoint_gets_the_next(cluster):
    cluster.run(ENDLESS)
    cluster.wait(DEFAULT_INTERVAL_MS)
    assert cluster.tell(m.TakeCheckpoint("j", "saved", then="stop"), b"asker") == []
    cluster.acknowledge(0, 1), cluster.acknowledge(1, 1)
    assert cluster.tell(Stored("j")) == barriers(2, pause=True, asked_for=True)
    cluster.acknowledge(0, 2), cluster.acknowledge(1, 2)
    assert only(Export, cluster.tell(Stored("j"))).checkpoint.number == 2
    assert cluster.tell(Stored("j", savepoint="saved/one")) == to_both(m.Release(sweep={}))
    orders = cluster.both(m.Released, [])
    assert (orders[0], outcome(orders)) == ((b"asker", m.CheckpointTaken("", "saved/one")), ("stopped", ""))


def test_a_savepoint_that_a_failure_cut_short_is_taken_after_the_restart(cluster):
    cluster.run(ENDLESS)
    assert cluster.tell(m.TakeCheckpoint("j", "saved"), b"asker") == barriers(1, asked_for=True)
    assert every(m.CheckpointTaken, cluster.fail("lost", "crash")) == []
    cluster.restart()
    cluster.acknowledge(0, 2), cluster.acknowledge(1, 2)
    assert only(Export, cluster.tell(Stored("j"))).directory == "saved"


@pytest.mark.parametrize("full_for", ["worker", "job manager"])
def test_a_full_disk_fails_the_checkpoint_and_the_next_commits_its_output(cluster, full_for):
    cluster.run(ENDLESS)
    cluster.wait(DEFAULT_INTERVAL_MS)
    cluster.acknowledge(0, 1, "early")
    orders = cluster.acknowledge(1, 1, error="No space left." * (full_for == "worker"))
    (notice,) = orders if full_for == "worker" else cluster.tell(Stored("j", "No space left."))
    assert notice.message.text == "A checkpoint failed, and the job goes on without it: No space left."
    cluster.precommit(2)
    assert only(m.CommitSinks, cluster.tell(Stored("j"))).pending == {cluster.sink: ["early", "a", "b"]}


def test_a_job_manager_that_was_replaced_neither_commits_nor_sweeps(cluster):
    cluster.run(ENDLESS)
    cluster.precommit()
    assert cluster.tell(Stored("j", "taken", taken_over=True)) == to_both(m.Release(sweep=None))
    assert not only(m.Ended, cluster.both(m.Released, [])).litter


def test_cancelling_during_the_last_commit_is_too_late(cluster):
    cluster.run(BOUNDED)
    cluster.both(m.Drained)
    cluster.precommit()
    cluster.tell(Stored("j"))
    assert cluster.tell(m.Cancel("j")) == []
    cluster.tell(m.Committed("j", 0, 0, {}))
    assert outcome(cluster.both(m.Released, [])) == ("finished", "")


def test_cancelling_does_not_wait_for_a_committer_that_has_died(cluster):
    cluster.run(ENDLESS)
    cluster.precommit()
    cluster.tell(m.Cancel("j"))
    cluster.tell(m.WorkerDied("worker-0", "killed"))
    assert cluster.tell(Stored("j")) == [(b"w1", m.Release(sweep={cluster.sink: ["a", "b"]}))]
    assert only(m.Ended, cluster.tell(m.Released("j", 0, 1, []))).resume_from


def test_a_reservation_that_its_job_has_overtaken_starts_no_spare_workers(cluster):
    cluster.tell(m.Register("other", slots=2), b"other")
    cluster.run(ENDLESS)
    assert cluster.tell(m.Reserve(2)) == []


def test_a_worker_that_does_not_let_go_is_killed(cluster):
    cluster.run(QUERY)
    cluster.tell(m.Cancel("j"))
    cluster.tell(m.Released("j", 0, 0, []))
    assert cluster.wait(RELEASE_TIMEOUT_MS) == [(b"tm", m.KillWorker("worker-1"))]
    assert outcome(cluster.tell(m.WorkerDied("worker-1", "killed"))) == ("cancelled", "")


def test_no_job_waits_for_ever_for_workers_that_cannot_start(cluster):
    orders = cluster.submit(BOUNDED)
    for _ in range(10):
        starting = every(m.StartWorker, orders)
        orders = [order for start in starting for order in cluster.tell(m.WorkerDied(start.worker, "broken"))]
        if every(m.Ended, orders := orders + cluster.wait(10_000)):
            break
    assert outcome(orders) == ("failed", "A worker died as it started: broken.")
