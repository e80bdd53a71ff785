"""A submitted job, as its client sees it."""

from __future__ import annotations

import atexit
import logging
import os
import queue
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tailrace.client.embedded import EmbeddedCluster
from tailrace.common import messages
from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.errors import JobError, SqlError
from tailrace.common.jobgraph import flatten
from tailrace.common.plan.node import Node
from tailrace.common.plan.tables import Write
from tailrace.jobmanager.planner.graph import is_bounded

_CHECK_EVERY_MS = 200
_NOTHING = messages.Summary(0, [], {})
_unfinished_inserts: set[Job] = set()


class Job:
    """A thread listens to the job manager, so that a print sink prints whatever the program does meanwhile.

    Results are paid for only as they are taken, so a slow reader slows the job down instead of filling memory.
    """

    def __init__(self, cluster: EmbeddedCluster, roots: Sequence[Node], config: Config) -> None:
        self.id = uuid.uuid4().hex
        self.roots = roots
        self.config = config
        self.bounded = is_bounded(roots)
        self.ended: messages.Ended | None = None
        self.seconds = 0.0
        self._cluster = cluster
        self._started = time.monotonic()
        self._results: queue.SimpleQueue[messages.Results | None] = queue.SimpleQueue()
        self._answer: queue.SimpleQueue[messages.Message] = queue.SimpleQueue()
        self._has_news = threading.Event()
        self._done = threading.Event()
        self._printing_error: OSError | None = None
        request = messages.encode(messages.Submit(self.id, flatten(roots), dict(config)))
        threading.Thread(target=self._listen, args=[request], daemon=True, name=f"job {self.id}").start()
        with self._cancelled_if_interrupted():
            answer = self._answer.get()
        if isinstance(answer, messages.Rejected):
            raise SqlError(answer.cause, answer.fix, answer.at)
        self.updates = isinstance(answer, messages.Accepted) and answer.updates
        if self.bounded and all(isinstance(root.op, Write) for root in roots):
            _unfinished_inserts.add(self)

    def results(self) -> Iterator[Batch]:
        """The rows of a query, as they come. Raises JobError at the end if the job failed."""
        with self._cancelled_if_interrupted():
            while results := self._results.get():
                self._pay_for(results)
                yield Batch.from_ipc(results.body)
        self._results.put(None)
        self._raise_any_failure()

    def wait(self, timeout_s: float | None = None, *, for_first_row: bool = False) -> None:
        """Raises JobError if the job failed, and TimeoutError if the time runs out."""
        with self._cancelled_if_interrupted():
            if not (self._has_news if for_first_row else self._done).wait(timeout_s):
                raise TimeoutError(f"The job is still running after {timeout_s} s.")
        self._raise_any_failure()

    def has_ended(self, within_s: float = 0) -> bool:
        return self._done.wait(within_s)

    def cancel(self) -> None:
        """Stop the job, and wait until it has let go of its workers and its unfinished files."""
        if not self._done.is_set():
            self._cluster.send(messages.encode(messages.Cancel(self.id)))
            self._done.wait()

    @contextmanager
    def _cancelled_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            while not self._done.wait(_CHECK_EVERY_MS / 1000):  # Repeated, since it may overtake the submission.
                self._cluster.send(messages.encode(messages.Cancel(self.id)))
            raise

    def _raise_any_failure(self) -> None:
        if self._done.is_set():
            _unfinished_inserts.discard(self)
        if self._printing_error:
            raise self._printing_error
        if self.ended and self.ended.outcome == "failed":
            raise JobError(self.ended.error)

    def _pay_for(self, results: messages.Results) -> None:
        self._cluster.send(
            messages.encode(messages.ResultsTaken(self.id, results.vertex, results.subtask, len(results.body)))
        )

    def _listen(self, request: bytes) -> None:
        with self._cluster.connect() as socket:
            socket.send(request)
            while self.ended is None:
                if socket.poll(_CHECK_EVERY_MS):
                    self._receive(messages.decode(socket.recv()))
                elif fault := self._cluster.fault():
                    self._receive(messages.Ended("failed", fault, _NOTHING))
        self.seconds = time.monotonic() - self._started
        if self.ended.outcome != "failed":
            _unfinished_inserts.discard(self)
        for what, count in self.ended.summary.counters.items():
            logging.getLogger("tailrace").warning("tailrace: %s %s", f"{count:,}", what)
        self._results.put(None)
        self._done.set()
        self._has_news.set()

    def _receive(self, message: messages.Message) -> None:
        match message:
            case messages.Results(printed=True):
                self._print(message)
            case messages.Results():
                self._results.put(message)
                self._has_news.set()
            case _:
                self._answer.put(message)
                if isinstance(message, messages.Rejected):
                    self.ended = messages.Ended("failed", message.cause, _NOTHING)
                elif isinstance(message, messages.Ended):
                    self.ended = message

    def _print(self, results: messages.Results) -> None:
        lines, to_stderr = Batch.from_ipc(results.body).columns
        try:
            print("\n".join(lines), file=sys.stderr if to_stderr[0] else sys.stdout, flush=True)
            self._pay_for(results)
        except OSError as error:
            self._printing_error = error
            self._cluster.send(messages.encode(messages.Cancel(self.id)))


@atexit.register
def _finish_inserts() -> None:
    """A program that ends without waiting for a bounded INSERT would lose its output, or never hear that it failed."""
    for job in [] if hasattr(sys, "last_value") else list(_unfinished_inserts):
        try:
            job.wait()
        except JobError as error:
            print(f"tailrace: a job that nothing waited for failed: {error}", file=sys.stderr)


os.register_at_fork(after_in_child=_unfinished_inserts.clear)
