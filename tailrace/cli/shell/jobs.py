"""The jobs that a shell has started."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from tailrace.cli.progress import progress_shown
from tailrace.cli.reports import job_report
from tailrace.client.job import Job
from tailrace.common.config import RECOVERY_PATH
from tailrace.common.errors import TailraceError


class ShellJobs:
    """Says how each ended, once, and as soon as it has."""

    def __init__(self, show_error: Callable[[TailraceError], None]) -> None:
        self._unreported: list[Job] = []
        self._reporting = threading.Lock()
        self._show_error = show_error

    def add(self, job: Job) -> None:
        self._unreported.append(job)

    def watch(self, job: Job) -> None:
        def report_at_end() -> None:
            with suppress(TailraceError):
                job.wait()
            self._report(job)

        threading.Thread(target=report_at_end, daemon=True, name=f"watch {job.id}").start()

    def wait_for(self, job: Job) -> None:
        """Ctrl-C stops it at a checkpoint."""
        try:
            with suppress(TailraceError), progress_shown([job]):
                job.wait()
        finally:
            if job.has_ended():
                self._report(job)

    def wait_for_all(self) -> None:
        """Bounded ones, that is: such a job publishes nothing until its end."""
        for job in [job for job in self._unreported if job.bounded]:
            say(f"Waiting for job {job.id} to finish. Ctrl-C stops it at a checkpoint.")
            self.wait_for(job)

    def stop_all(self) -> None:
        """All are stopped before a word is written, since the terminal may be gone."""
        running = list(self._unreported)
        for job in running:
            job.stop()
        for job in running:
            self._report(job)

    def _report(self, job: Job) -> None:
        with self._reporting:
            if job in self._unreported:
                self._unreported.remove(job)
                assert job.ended is not None
                say("\r" + job_report(job).replace("Job", f"Job {job.id}", 1))  # Over any ^C.
                if job.ended.outcome == "failed":
                    self._show_error(TailraceError(job.ended.error))
                if job.ended.resume_from:
                    folder = job.ended.resume_from.replace("'", "''")
                    say("To go on from its last checkpoint, run its INSERT again between these two:")
                    say(f"  SET '{RECOVERY_PATH.name}' = '{folder}';\n  RESET '{RECOVERY_PATH.name}';")


def say(text: str) -> None:
    """To whatever standard error is now: the prompt and a live result each put their own there."""
    print(text, file=sys.stderr, flush=True)
