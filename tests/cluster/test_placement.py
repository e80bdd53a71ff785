"""A standing cluster's scheduler, with task managers and workers that obey at once."""

from collections import Counter, deque

import pytest

from tailrace.client.session import Session
from tailrace.common import messages as m
from tailrace.common.checkpoints.metadata import Metrics, TaskState
from tailrace.common.jobgraph import flatten
from tailrace.jobmanager.recovery import plan_launch
from tailrace.jobmanager.scheduler import Scheduler
from tailrace.jobmanager.scheduler.execution import Execution, Phase
from tailrace.jobmanager.scheduler.orders import Append, CheckPaths, Gone, PathsChecked, Stored
from tailrace.jobmanager.sql import parse_statement

TIMEOUT_MS = 10_000


class World:
    def __init__(self, folder):
        self.scheduler, self.now_ms, self.folder = Scheduler(TIMEOUT_MS), 0, folder
        self.beating, self.blind, self.heard, self.deploys = set(), set(), [], {}
        self.spends_workers = False

    def join(self, name, slots=1):
        self.beating.add(name.encode())
        self.tell(name.encode(), m.Register(name, slots))

    def submit(self, name, parallelism, statement="INSERT INTO sink SELECT * FROM endless"):
        session = Session()
        session.execute(parse_statement("CREATE TABLE endless (n INT) WITH ('connector' = 'datagen')"))
        session.execute(parse_statement("CREATE TABLE sink (n INT) WITH ('connector' = 'blackhole')"))
        size = {"scheduler-mode": "reactive"} if parallelism == "auto" else {"parallelism.default": str(parallelism)}
        config = {"execution.checkpointing.dir": str(self.folder), **size}
        launch = plan_launch(m.Submit(name, flatten(session.plan(parse_statement(statement))), config), standing=True)
        job = Execution(launch, b"client", resumed=False)
        self.obey(self.scheduler.submit(job, b"client", self.now_ms))
        return job

    def tell(self, sender, event):
        self.obey(self.scheduler.handle(sender, event, self.now_ms))

    def wait(self, seconds):
        for _ in range(seconds):
            self.now_ms += 1000
            for peer in self.beating:
                self.tell(peer, m.Heartbeat(self.now_ms, m.Load()))
            self.obey(self.scheduler.tick(self.now_ms))

    def obey(self, orders):
        orders = deque(orders)
        while orders:
            if answer := self.answer(orders.popleft()):
                orders += self.scheduler.handle(*answer, self.now_ms)

    def answer(self, order):
        if isinstance(order, Append):
            return b"", Stored(order.job)
        if isinstance(order, CheckPaths):
            problems = {peer: "It is blind." * (peer in self.blind) for peer in order.task_managers}
            return b"", PathsChecked(order.job, problems, [])
        to, message = order
        self.heard.append(message)
        deploy = self.deploys[to] = message if isinstance(message, m.Deploy) else self.deploys.get(to)
        identity = deploy and (deploy.job, deploy.attempt, deploy.subtask)
        match message:
            case m.StartWorker(name):
                return name.encode(), m.WorkerReady(name, name)
            case m.KillWorker(name):
                return to, m.WorkerDied(name, "killed")
            case m.Deploy():
                return to, m.Deployed(*identity, {})
            case m.InjectBarrier(number):
                tasks = [TaskState(0, False, Metrics(1, 1))] * len(deploy.graph.vertices)
                return to, m.Acknowledged(*identity, number, {}, tasks)
            case m.Release():
                return to, m.Released(*identity, [], self.spends_workers)
        return None

    def said(self, kind):
        return [message for message in self.heard if isinstance(message, kind)]


def hosts(job):
    assert job.phase is Phase.RUNNING
    return Counter(worker.task_manager.name for worker in job.crew.workers.values())


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def test_slots_are_spread_by_the_size_of_each_task_manager(world):
    world.join("small", 2), world.join("large", 4)
    assert hosts(world.submit("a", 2)) == {"small": 1, "large": 1}
    assert hosts(world.submit("b", 1)) == {"large": 1}
    assert hosts(world.submit("c", 3)) == {"small": 1, "large": 2}


def test_a_job_that_cannot_fit_says_so_once_and_holds_up_no_other(world):
    world.join("one", 2)
    large, small = world.submit("large", 3), world.submit("small", 1)
    world.wait(299)
    assert hosts(small) and [notice.text for notice in world.said(m.Notice)] == [
        "The job waits for 3 slots: 1 of the cluster's 2 is free for it."
    ]
    world.wait(1)
    assert "gave up waiting" in large.ended.error


def test_a_job_that_has_run_keeps_its_slots_through_a_restart_and_outwaits_an_outage(world):
    world.join("one")
    first, second = world.submit("first", 1), world.submit("second", 1)
    world.tell(b"worker-0", m.Failed("first", 0, 0, "oops", "error"))
    world.wait(1)
    assert (first.phase, second.phase) == (Phase.RUNNING, Phase.WAITING)
    world.beating.clear()
    world.wait(1000)
    world.join("two")
    assert hosts(first) == {"two": 1} and second.ended


def test_a_silent_task_manager_is_given_up_only_after_its_lease_and_is_then_dismissed(world):
    world.join("one")
    job = world.submit("a", 1)
    world.join("two")
    world.wait(1)
    (lease, _) = world.said(m.Renewed)
    world.beating.remove(b"one")
    world.tell(b"", Gone(b"one"))
    while not job.attempt:
        world.wait(1)
    assert lease.until_ms + 1000 < world.now_ms
    world.wait(1)
    assert hosts(job) == {"two": 1}
    assert not world.scheduler.is_genuine(b"worker-0", m.Failed("a", 1, 0, "", "final"))
    world.tell(b"one", m.Heartbeat(0, m.Load()))
    assert world.heard[-1] == m.Dismissed()


def test_a_task_manager_leaves_at_a_checkpoint(world):
    world.join("one")
    job = world.submit("a", 1)
    world.join("two")
    world.heard.clear()
    world.tell(b"one", m.Leaving())
    world.wait(1)
    steps = [type(message) for message in world.heard if isinstance(message, m.InjectBarrier | m.Release | m.Dismissed)]
    assert steps == [m.InjectBarrier, m.Release, m.Dismissed]
    world.wait(1)
    assert hosts(job) == {"two": 1} and world.said(m.Deploy)[0].checkpoint == 1


@pytest.mark.parametrize("spends_workers", [False, True])
def test_elastic_jobs_share_what_is_left_and_make_way(world, spends_workers):
    def sizes():
        world.wait(10)
        return [hosts(job).total() for job in world.scheduler.jobs.values()]

    world.spends_workers = spends_workers
    world.join("one", 6)
    world.submit("a", "auto")
    assert sizes() == [6]
    world.submit("b", "auto")
    assert sizes() == [3, 3]
    world.submit("c", 4)
    assert sizes() == [1, 1, 4]
    world.join("two", 2), world.tell(b"client", m.Cancel("a"))
    assert sizes() == [4, 4]
    attempts = [job.attempt for job in world.scheduler.jobs.values()]
    assert sizes() == [4, 4] and attempts == [job.attempt for job in world.scheduler.jobs.values()]


def test_a_task_manager_that_joins_without_the_paths_is_left_out(world):
    world.join("one")
    job = world.submit("a", "auto")
    world.blind.add(b"two")
    world.join("two"), world.join("three")
    world.wait(30)
    assert (hosts(job), job.attempt) == ({"one": 1, "three": 1}, 1)
    assert "It is blind. The job will not use it." in [notice.text for notice in world.said(m.Notice)]


def test_an_outage_of_minutes_does_not_end_a_job_that_has_got_somewhere(world):
    world.join("one")
    job = world.submit("a", 1)
    world.wait(10)
    while world.now_ms < 300_000:
        world.tell(b"worker-0", m.Failed("a", job.attempt, 0, "cut", "outage"))
        while job.phase is Phase.WAITING:
            world.wait(1)
        assert job.phase is Phase.RUNNING


def test_output_for_a_client_that_has_gone_is_paid_for(world):
    world.join("one")
    world.submit("a", 1)
    printed = m.Results("a", 0, 1, 0, 0, True, b"lines")
    world.tell(b"worker-0", printed)
    assert world.said(m.ResultsTaken) == []
    world.tell(b"", Gone(b"client"))
    world.tell(b"client", printed.receipt())
    world.tell(b"worker-0", printed)
    assert world.said(m.ResultsTaken) == [printed.receipt()] * 2
