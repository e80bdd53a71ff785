"""A submitted job, as its client sees it."""

from __future__ import annotations

import atexit
import logging
import math
import os
import queue
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tailrace.client.connect import ATTACHED, cluster_for
from tailrace.client.following import news_of
from tailrace.common import messages, options, storage
from tailrace.common.batch import Batch
from tailrace.common.config import CHECKPOINT_FOLDER, RECOVERY_PATH, Config
from tailrace.common.errors import JobError, SqlError
from tailrace.common.folders import state_folder
from tailrace.common.jobgraph import flatten
from tailrace.common.observations import JobReport
from tailrace.common.plan.node import Node
from tailrace.common.terminal import visible
from tailrace.common.user_code.attachments import gather
from tailrace.jobmanager.planner.graph import is_bounded, is_query

_CHECK_EVERY_S = 0.1
_STOP_TIMEOUT_S = 30.0
_DESCRIBE_TIMEOUT_S = 1.0
_NOTHING = messages.Summary(0, [], {})
_log = logging.getLogger("tailrace")
_unfinished_inserts: set[Job] = set()


class Job:
    """A thread listens to the job manager, so that a print sink prints whatever the program does meanwhile.

    Results are paid for only as they are taken, so a slow reader slows the job down instead of filling memory.
    """

    def __init__(self, roots: Sequence[Node], config: Config, skipped: bool = False) -> None:
        self.id = uuid.uuid4().hex
        self.roots = roots
        self.cluster = cluster_for(config)
        self.config = dict(config)
        if not self.cluster.is_standing:
            self.config.setdefault(CHECKPOINT_FOLDER.name, str(state_folder() / "checkpoints"))
        self.bounded, self.is_query, self.skipped = is_bounded(roots), is_query(roots), skipped
        self.detached = self.cluster.is_standing and not (ATTACHED.read(config) or self.is_query or skipped)
        self.awaited = self.updates = False
        self.ended = messages.Ended(self.id, "finished", "", _NOTHING) if skipped else None
        self.seconds = 0.0
        self._started = time.monotonic()
        self._results: queue.SimpleQueue[messages.Results | None] = queue.SimpleQueue()
        self._accepted, self._has_news, self._done = threading.Event(), threading.Event(), threading.Event()
        self._error: Exception | None = None
        self._follow(messages.Submit(self.id, flatten(roots), self.config, False, self.detached, gather(config)))
        with self._stopped_if_interrupted():
            _wait(self._accepted)
        if isinstance(self._error, SqlError) or (self._error and self.detached):
            raise self._error
        if self.bounded and not self.is_query and not self.detached:
            _unfinished_inserts.add(self)

    def attach(self) -> None:
        """Follow a detached job after all."""
        if self.detached:
            self.detached = False
            self._follow(messages.Follow(self.id))

    def results(self, within_s: float = math.inf) -> Iterator[Batch]:
        """The rows of a query, as they come, until the time is up. Raises JobError at the end if the job failed."""
        deadline = time.monotonic() + within_s
        with self._stopped_if_interrupted():
            while not self.detached:
                try:  # In slices, for the same reason as `_wait`.
                    results = self._results.get(timeout=min(max(deadline - time.monotonic(), 0), _CHECK_EVERY_S))
                except queue.Empty:
                    pass
                else:
                    if results is None:
                        self._results.put(None)
                        break
                    self.cluster.send(results.receipt())
                    yield Batch.from_ipc(results.body)
                if time.monotonic() >= deadline:
                    return
        self.wait()

    def wait(self, timeout_s: float | None = None, *, for_first_row: bool = False) -> None:
        """Raises JobError if the job failed, and TimeoutError if the time runs out. A detached job is left to run."""
        self.awaited = True
        with self._stopped_if_interrupted():
            if not self.detached and not _wait(self._has_news if for_first_row else self._done, timeout_s):
                raise TimeoutError(f"The job is still running after {timeout_s} s.")
        self._raise_any_failure()

    def describe(self) -> JobReport | None:
        answer = self.cluster.ask(messages.Describe(self.id), _DESCRIBE_TIMEOUT_S)
        return answer.report if isinstance(answer, messages.Described) else None

    def has_ended(self, within_s: float = 0) -> bool:
        return self._done.wait(within_s)

    def cancel(self, keep_checkpoint: bool = False) -> None:
        """End the job, and wait until it has let go of its workers and its unfinished files."""
        self.attach()
        while not self._done.is_set():  # Repeated, since it may overtake a submission.
            self.cluster.send(messages.Cancel(self.id, keep_checkpoint))
            self._done.wait(_CHECK_EVERY_S)

    def stop(self) -> None:
        """End the job at a checkpoint, from which it can be resumed. Another Ctrl-C settles for the one before."""
        try:
            if not self.is_query and self._accepted.is_set() and not self._done.is_set():
                self.cluster.ask(messages.TakeCheckpoint(self.id, then="stop"), _STOP_TIMEOUT_S)
        finally:
            self.cancel(keep_checkpoint=True)

    def take_checkpoint(self, directory: str | None, stop: bool = False, drain: bool = False) -> str:
        """Returns the path of the savepoint."""
        directory = options.absolute(options.location(directory)) if directory else ""
        return self.cluster.take_checkpoint(
            messages.TakeCheckpoint(self.id, directory, "stop" if stop else "continue", drain)
        )

    @contextmanager
    def _stopped_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if not self.detached:
                self.stop()
            raise

    def _raise_any_failure(self) -> None:
        if self._done.is_set():
            _unfinished_inserts.discard(self)
        if self._error:
            raise self._error
        if self.ended and self.ended.outcome == "failed":
            raise JobError(self.ended.error)

    def _follow(self, opening: messages.Submit | messages.Follow) -> None:
        if self.ended:
            self._finish()
        else:
            threading.Thread(target=self._listen, args=[opening], daemon=True, name=f"job {self.id}").start()

    def _listen(self, opening: messages.Submit | messages.Follow) -> None:
        try:
            for self.cluster, message in news_of(opening, self.cluster, self.is_query, self.config):  # noqa: B020
                self._receive(message)
                if self.ended:
                    break
            else:
                return  # It is detached.
        except JobError as error:
            self._error, self.ended = error, messages.Ended(self.id, "failed", str(error), _NOTHING)
        litter = "" if self.cluster.is_standing else self.ended.litter
        if litter and not self.cluster.ask(messages.Forget(self.id)):
            storage.at(litter, self.config).remove_tree()  # Left there, it would pass for an unfinished run.
        self._finish()

    def _receive(self, message: messages.Message) -> None:
        match message:
            case messages.Results(printed=True):
                self._print(message)
            case messages.Results():
                self._results.put(message)
                self._has_news.set()
            case messages.Accepted(job, updates):
                self.id, self.updates = job, updates
                self._accepted.set()
            case messages.Rejected(cause, fix, at):
                self._error, self.ended = SqlError(cause, fix, at), messages.Ended(self.id, "failed", cause, _NOTHING)
            case messages.Notice(text):
                _log.warning("tailrace: %s", text)
            case messages.Ended():
                self.ended = message

    def _print(self, results: messages.Results) -> None:
        lines, to_stderr = Batch.from_ipc(results.body).columns
        try:
            stream = sys.stderr if to_stderr[0] else sys.stdout
            print("\n".join(map(visible, lines) if stream.isatty() else lines), file=stream, flush=True)
            self.cluster.send(results.receipt())
        except (OSError, ValueError) as error:
            self._error = error
            self.cluster.send(messages.Cancel(self.id))

    def _finish(self) -> None:
        ended = self.ended
        assert ended is not None
        self.seconds = time.monotonic() - self._started
        if ended.outcome != "failed":
            _unfinished_inserts.discard(self)
        for what, count in ended.summary.counters.items():
            _log.getChild("summary").warning("tailrace: %s %s", f"{count:,}", what)
        if ended.resume_from:
            _log.getChild("summary").warning(
                "tailrace: To resume the job, set '%s' = '%s'.", RECOVERY_PATH.name, ended.resume_from
            )
        self._results.put(None)
        for event in (self._done, self._has_news, self._accepted):
            event.set()


def _wait(event: threading.Event, timeout_s: float | None = None) -> bool:
    """Waits in slices. Polars has the kernel restart calls after a SIGINT, so one long wait would miss Ctrl-C."""
    deadline = math.inf if timeout_s is None else time.monotonic() + timeout_s
    while not event.wait(min(deadline - time.monotonic(), _CHECK_EVERY_S)):
        if time.monotonic() >= deadline:
            return False
    return True


@atexit.register
def _finish_inserts() -> None:
    """A program that ends without waiting for a bounded INSERT would lose its output, or never hear that it failed."""
    for job in [] if hasattr(sys, "last_value") else list(_unfinished_inserts):
        try:
            job.wait()
        except JobError as error:
            print(f"tailrace: a job that nothing waited for failed: {error}", file=sys.stderr)


os.register_at_fork(after_in_child=_unfinished_inserts.clear)
