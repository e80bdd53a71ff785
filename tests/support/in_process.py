"""A whole cluster in this thread: the real scheduler, job store and attempts, with queues for sockets.

Nothing depends on timing, so a test can act at an exact point of a job.
"""

import contextlib
import dataclasses
import os
import time
import uuid
from collections import deque

from tailrace.client import launcher
from tailrace.common import messages
from tailrace.common.batch import Batch
from tailrace.common.connectors.filesystem import reader
from tailrace.common.errors import JobError, SqlError
from tailrace.common.folders import state_folder
from tailrace.common.jobgraph import flatten
from tailrace.jobmanager.chores import Chores
from tailrace.jobmanager.dispatch import Dispatcher
from tailrace.taskmanager.attempt import Attempt
from tailrace.taskmanager.exchange.wire import Link, decode_header
from tailrace.taskmanager.tasks import values

MOST_ROUNDS = 20_000


def run_jobs_in_process(monkeypatch, between_rounds=lambda job: None, block_bytes=32):
    """From now on, submitting a job runs it to its end. Sources read a few rows at a time. Returns the jobs."""
    jobs = []

    def run(roots, config, skipped):
        jobs.append(InProcessJob(roots, config, between_rounds))
        return jobs[-1]

    monkeypatch.setattr(launcher, "Job", run)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(reader, "_BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(reader, "_GLANCE_BYTES", block_bytes)
    monkeypatch.setattr(values, "BATCH_ROWS", 1)
    return jobs


def stop_after(rows, directory):
    """For `between_rounds`: stop with a savepoint once so many rows have been read."""

    def stop(job):
        if job.rows_read() >= rows and not job.requests:
            job.take_checkpoint(directory=str(directory), then="stop")

    return stop


@dataclasses.dataclass
class Pipe:
    frames: deque
    maxmsgsize = 1 << 30

    def send_multipart(self, frames, flags=0, copy=True):
        self.frames.append(frames)


class ChoresAtOnce(Chores):
    def __init__(self):
        self.sequels = deque()

    def submit(self, work):
        self.sequels.append(work())


class Worker:
    def __init__(self, name, cluster):
        self.name, self.cluster, self.frames, self.attempt = name, cluster, deque(), None
        self.report(messages.WorkerReady(name, name))

    def now_ms(self):
        return self.cluster.now_ms

    def report(self, message):
        self.cluster.inbox.append((self.name.encode(), messages.decode(messages.encode(message))))

    def wake(self):
        pass

    def fenced(self):
        return contextlib.nullcontext()

    def report_later(self, work):
        self.report(work())

    def obey(self, message):
        if isinstance(message, messages.Deploy):
            peers = {peer: Pipe(self.cluster.workers[name].frames) for peer, name in enumerate(message.addresses)}
            self.links = {
                peer: Link(pipe, message.job, message.attempt, message.subtask) for peer, pipe in peers.items()
            }
            self.frames.clear()
            self.attempt = Attempt(message, self.links, self)
            self.report(self.attempt.prepare())
        elif isinstance(message, messages.Release):
            self.report(self.attempt.release(message.sweep))
            self.attempt = None
        else:
            self.attempt.handle(message)

    def work(self):
        while self.frames and self.attempt:
            header, body = self.frames.popleft()
            self.links[decode_header(header).sender].receive(decode_header(header), memoryview(body))
        if self.attempt:
            self.attempt.run_round()


class InProcessJob:
    """Stands in for `client.job.Job`. `between_rounds` may send the job manager messages."""

    def __init__(self, roots, config, between_rounds=lambda job: None):
        self.now_ms, self.rounds = 1_700_000_000_000, 0
        self.inbox, self.outbox, self.workers, self.heard, self.batches = deque(), deque(), {}, [], []
        self.roots, self.detached, self.chores = roots, False, ChoresAtOnce()
        self.manager = Dispatcher(self.post, lambda: time.monotonic_ns() // 1_000_000, self.chores)
        self.id, self.ended, self.updates = uuid.uuid4().hex, None, False
        self.requests = self.seconds = 0
        self.send(messages.Register("tm", 64))
        config = {"execution.checkpointing.dir": str(state_folder() / "checkpoints"), **config}
        self.send(messages.Submit(self.id, flatten(roots), config))
        while self.ended is None:
            self.deliver()
            for worker in self.workers.values():
                worker.work()
            self.now_ms, self.rounds = self.now_ms + 1, self.rounds + 1
            assert self.rounds < MOST_ROUNDS, "The job does not end."
            between_rounds(self)
        if self.ended.outcome == "finished":
            self.manager.receive(b"client", messages.Forget(self.id))

    def post(self, order):
        self.outbox.append((order.to, messages.encode(order.message)))
        return True

    def send(self, message):
        self.inbox.append((b"client", message))

    def take_checkpoint(self, **wish):
        self.requests += 1
        self.send(messages.TakeCheckpoint(self.id, **wish))

    def rows_read(self):
        """By all attempts together. It is 0 between two of them."""
        attempts = [worker.attempt for worker in self.workers.values() if worker.attempt and worker.attempt._started]
        return sum(task.rows_out for attempt in attempts for task in attempt._dataflow.sources.values())

    def deliver(self):
        self.manager.tick()
        while self.inbox or self.outbox or self.chores.sequels:
            if self.outbox:
                receiver, frame = self.outbox.popleft()
                self.receive(receiver.decode(), messages.decode(frame))
            elif self.inbox:
                self.manager.receive(*self.inbox.popleft())
            else:
                self.manager.carry_out(self.chores.sequels.popleft()())

    def receive(self, receiver, message):
        if receiver in self.workers:
            self.workers[receiver].obey(message)
            return
        self.heard.append(message)
        match message:
            case messages.StartWorker(name):
                self.workers[name] = Worker(name, self)
            case messages.Accepted(job):
                self.id = job
            case messages.Rejected(cause, fix, at):
                raise SqlError(cause, fix, at)
            case messages.Results():
                self.batches.append(Batch.from_ipc(message.body))
                self.send(message.receipt())
            case messages.Ended():
                self.ended = message

    def results(self, within_s=None):
        self.wait()
        return iter(self.batches)

    def wait(self, *args, **kwargs):
        if self.ended.outcome == "failed":
            raise JobError(self.ended.error)

    def cancel(self):
        pass
