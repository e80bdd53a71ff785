"""A submitted job, as its client sees it."""

from __future__ import annotations

import atexit
import logging
import math
import os
import queue
import shutil
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from tailrace.client.embedded import embedded_cluster
from tailrace.common import messages
from tailrace.common.batch import Batch
from tailrace.common.config import CHECKPOINT_FOLDER, RECOVERY_PATH, Config
from tailrace.common.errors import JobError, SqlError
from tailrace.common.folders import savepoint_folder, state_folder
from tailrace.common.jobgraph import flatten
from tailrace.common.options import local_path
from tailrace.common.plan.node import Node
from tailrace.jobmanager.planner.graph import is_bounded, is_query

_CHECK_EVERY_S = 0.1
_STOP_TIMEOUT_S = 30.0
_MOST_SUBMISSIONS_IN_A_ROW = 5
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
        self.config = {CHECKPOINT_FOLDER.name: str(state_folder() / "checkpoints"), **config}
        self.bounded = is_bounded(roots)
        self.skipped = skipped
        self.updates = False
        self.ended = messages.Ended(self.id, "finished", "", _NOTHING) if skipped else None
        self.seconds = 0.0
        self.is_query = is_query(roots)
        self._cluster = embedded_cluster()
        self._started = time.monotonic()
        self._results: queue.SimpleQueue[messages.Results | None] = queue.SimpleQueue()
        self._accepted, self._has_news, self._done = threading.Event(), threading.Event(), threading.Event()
        self._error: Exception | None = None
        request = messages.Submit(self.id, flatten(roots), self.config)
        threading.Thread(target=self._follow, args=[request], daemon=True, name=f"job {self.id}").start()
        with self._stopped_if_interrupted():
            _wait(self._accepted)
        if isinstance(self._error, SqlError):
            raise self._error
        if self.bounded and not self.is_query:
            _unfinished_inserts.add(self)

    def results(self) -> Iterator[Batch]:
        """The rows of a query, as they come. Raises JobError at the end if the job failed."""
        with self._stopped_if_interrupted():
            while results := self._next_results():
                self._pay_for(results)
                yield Batch.from_ipc(results.body)
        self._results.put(None)
        self._raise_any_failure()

    def wait(self, timeout_s: float | None = None, *, for_first_row: bool = False) -> None:
        """Raises JobError if the job failed, and TimeoutError if the time runs out."""
        with self._stopped_if_interrupted():
            if not _wait(self._has_news if for_first_row else self._done, timeout_s):
                raise TimeoutError(f"The job is still running after {timeout_s} s.")
        self._raise_any_failure()

    def has_ended(self, within_s: float = 0) -> bool:
        return self._done.wait(within_s)

    def cancel(self, keep_checkpoint: bool = False) -> None:
        """End the job, and wait until it has let go of its workers and its unfinished files."""
        while not self._done.is_set():  # Repeated, since it may overtake a submission.
            self._cluster.send(messages.Cancel(self.id, keep_checkpoint))
            self._done.wait(_CHECK_EVERY_S)

    def stop(self) -> None:
        """End the job at a checkpoint, from which it can be resumed. Another Ctrl-C settles for the one before."""
        try:
            if not self.is_query and self._accepted.is_set() and not self._done.is_set():
                self._cluster.ask(messages.TakeCheckpoint(self.id, then="stop"), _STOP_TIMEOUT_S)
        finally:
            self.cancel(keep_checkpoint=True)

    def take_checkpoint(self, directory: str | None, stop: bool = False, drain: bool = False) -> str:
        """Returns the path of the savepoint."""
        directory = os.path.abspath(local_path(directory)) if directory else savepoint_folder()
        return self._cluster.take_checkpoint(
            messages.TakeCheckpoint(self.id, directory, "stop" if stop else "continue", drain)
        )

    @contextmanager
    def _stopped_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.stop()
            raise

    def _next_results(self) -> messages.Results | None:
        while True:
            with suppress(queue.Empty):
                return self._results.get(timeout=_CHECK_EVERY_S)  # In slices, for the same reason as `_wait`.

    def _raise_any_failure(self) -> None:
        if self._done.is_set():
            _unfinished_inserts.discard(self)
        if self._error:
            raise self._error
        if self.ended and self.ended.outcome == "failed":
            raise JobError(self.ended.error)

    def _pay_for(self, results: messages.Results) -> None:
        self._cluster.send(
            messages.ResultsTaken(
                self.id, results.attempt, results.vertex, results.subtask, len(results.body), results.printed
            )
        )

    def _follow(self, request: messages.Submit) -> None:
        """If the job manager dies, its successor takes the job up from the latest checkpoint."""
        submissions = 0.0
        while self.ended is None:
            began = time.monotonic()
            self._listen(request)
            submissions = max(submissions - (time.monotonic() - began), 0) + 1
            if self.ended is None and (self.is_query or submissions >= _MOST_SUBMISSIONS_IN_A_ROW):
                self.ended = messages.Ended(self.id, "failed", "The job manager died.", _NOTHING)
            elif self.ended is None:
                _log.warning("tailrace: The job manager died. The job goes on under a new one.")
                self._cluster, request = embedded_cluster(), replace(request, job=self.id, again=True)
        self.seconds = time.monotonic() - self._started
        self._report(self.ended)
        self._results.put(None)
        for event in (self._done, self._has_news, self._accepted):
            event.set()

    def _listen(self, request: messages.Submit) -> None:
        with self._cluster.connect() as socket:
            socket.send(messages.encode(request))
            while self.ended is None and (message := self._cluster.next_message(socket)):
                self._receive(message)
        if self.ended and self.ended.litter and not self._cluster.ask(messages.Forget(self.id)):
            shutil.rmtree(self.ended.litter, ignore_errors=True)  # Left there, it would pass for an unfinished run.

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
            print("\n".join(lines), file=sys.stderr if to_stderr[0] else sys.stdout, flush=True)
            self._pay_for(results)
        except (OSError, ValueError) as error:
            self._error = error
            self._cluster.send(messages.Cancel(self.id))

    def _report(self, ended: messages.Ended) -> None:
        if ended.outcome != "failed":
            _unfinished_inserts.discard(self)
        for what, count in ended.summary.counters.items():
            _log.getChild("summary").warning("tailrace: %s %s", f"{count:,}", what)
        if ended.resume_from:
            _log.getChild("summary").warning(
                "tailrace: To resume the job, set '%s' = '%s'.", RECOVERY_PATH.name, ended.resume_from
            )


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
