"""`tailrace run`."""

from __future__ import annotations

import logging
import os
import runpy
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import click

from tailrace.cli.progress import progress_shown
from tailrace.cli.reports import job_report, resume_command
from tailrace.cli.script import run_script
from tailrace.client.connect import ATTACHED, cluster_for
from tailrace.client.job import Job
from tailrace.client.launcher import LAUNCHER
from tailrace.common import messages
from tailrace.common.config import JOB_NAME, PARALLELISM
from tailrace.common.errors import SqlError
from tailrace.common.network import Unreachable
from tailrace.common.terminal import visible
from tailrace.jobmanager.statements.settings import assign

_INTERRUPTED, _PIPE_CLOSED = 130, 141
_POLL_S = 0.1


def run_file(
    file: Path,
    arguments: Sequence[str],
    settings: Mapping[str, str],
    origins: Sequence[str],
    output: str,
    variables: Mapping[str, str],
) -> int:
    def work(reports: Reports) -> None:
        with progress_shown(reports.unreported):
            if file.suffix == ".py":
                _run_program(file, arguments)
            else:
                run_script(file, output, variables, reports)
            reports.wait_for_all()

    return run_jobs(work, file.stem, settings, origins)


def run_jobs(
    work: Callable[[Reports], None], name: str, settings: Mapping[str, str], origins: Sequence[str] = ()
) -> int:
    """The frame around anything that starts jobs from the command line. Returns the exit status."""
    logging.getLogger("tailrace.summary").setLevel(logging.ERROR)  # The reports say the same.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for key, value in {JOB_NAME.name: name, **settings}.items():
        assign(LAUNCHER.defaults, key, value)
    cluster = cluster_for(LAUNCHER.defaults)
    if not cluster.is_standing and not ATTACHED.read(LAUNCHER.defaults):
        raise SqlError("An embedded cluster ends with its client, so no job can be left to it.", "Use --jobmanager.")
    cluster.send(messages.Reserve(min(PARALLELISM.read(LAUNCHER.defaults), os.cpu_count() or 1)))
    for origin in origins:
        LAUNCHER.resume_from(origin)
    reports = Reports()
    LAUNCHER.jobs = reports.unreported
    try:
        work(reports)
        reports.wait_for_all()
        if LAUNCHER.origins:
            raise SqlError(
                f"No job of `{name}` matches the one in {', '.join(LAUNCHER.origins.values())}.",
                "Keep the jobs in their order.",
            )
    except KeyboardInterrupt:
        reports.interrupted = True
        return _INTERRUPTED
    except BrokenPipeError:  # As after `| head`: nobody wants more, or a word about it.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        while reports.unreported:
            reports.unreported.pop().cancel()
        return _PIPE_CLOSED
    finally:
        reports.stop_all()
    return 0


class Reports:
    """Says how each job ended, once."""

    def __init__(self) -> None:
        self.unreported: list[Job] = []
        self.interrupted = False
        """Then no error is raised for a job that fails as it stops, so its report has the cause."""
        self._command = sys.argv[1:]
        self._resumable: list[str] = []

    def wait_for(self, job: Job) -> None:
        job.wait()
        self._report(job)

    def wait_for_all(self) -> None:
        """A query that nobody reads any more would wait for ever."""
        while writing := [job for job in self.unreported if not job.is_query]:
            for job in writing:
                if job.detached or job.has_ended(_POLL_S):
                    self.wait_for(job)

    def stop_all(self) -> None:
        for job in list(self.unreported):
            if not job.detached:
                job.stop()
            self._report(job)
        if self._resumable:
            click.echo(
                f"To go on from the last checkpoint:\n  {resume_command(self._command, self._resumable)}", err=True
            )

    def _report(self, job: Job) -> None:
        self.unreported.remove(job)
        if job.detached:
            click.echo(job.id)
            with suppress(Unreachable):
                for detail in (each.detail for each in job.cluster.jobs() if each.job == job.id and each.detail):
                    click.echo(visible(detail), err=True)
            return
        self._resumable += filter(None, [job.ended.resume_from if job.ended else ""])
        click.echo(job_report(job), err=True)
        if self.interrupted and job.ended and job.ended.error:
            logging.getLogger("tailrace").error("%s", job.ended.error)  # It hides the values of variables.


def _run_program(file: Path, arguments: Sequence[str]) -> None:
    """As `python FILE` would."""
    sys.argv = [str(file), *arguments]
    sys.path.insert(0, str(file.resolve().parent))
    runpy.run_path(str(file), run_name="__main__")
