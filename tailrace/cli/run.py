"""`tailrace run`."""

from __future__ import annotations

import logging
import os
import runpy
import signal
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from tailrace.cli.reports import job_report, resume_command
from tailrace.client import printing
from tailrace.client.embedded import embedded_cluster
from tailrace.client.job import Job
from tailrace.client.launcher import LAUNCHER
from tailrace.client.session import Session
from tailrace.common import messages
from tailrace.common.config import JOB_NAME, PARALLELISM
from tailrace.common.errors import Script, SqlError
from tailrace.jobmanager.sql import parse_script
from tailrace.jobmanager.statements import DONE
from tailrace.jobmanager.statements.settings import assign

_PRINTERS = {"table": printing.print_table, "csv": printing.print_csv, "json": printing.print_json}
_INTERRUPTED, _PIPE_CLOSED = 130, 141
_POLL_S = 0.1


def run_file(
    file: Path, arguments: Sequence[str], settings: Mapping[str, str], origins: Sequence[str], output: str
) -> int:
    """Returns the exit status."""
    logging.getLogger("tailrace.summary").setLevel(logging.ERROR)  # The reports say the same.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for key, value in {JOB_NAME.name: file.stem, **settings}.items():
        assign(LAUNCHER.defaults, key, value)
    embedded_cluster().send(messages.Reserve(min(PARALLELISM.read(LAUNCHER.defaults), os.cpu_count() or 1)))
    for origin in origins:
        LAUNCHER.resume_from(origin)
    reports = _Reports()
    LAUNCHER.jobs = reports.unreported
    try:
        if file.suffix == ".py":
            _run_program(file, arguments)
        else:
            _run_script(_read(file), output, reports)
        reports.wait_for_all()
        if LAUNCHER.origins:
            raise SqlError(
                f"No job of {file} matches the one in {', '.join(LAUNCHER.origins.values())}.",
                "Keep the jobs in their order.",
            )
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # As after `| head`: nobody wants more, or a word about it.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        while reports.unreported:
            reports.unreported.pop().cancel()
        return _PIPE_CLOSED
    finally:
        reports.stop_all()
    return 0


class _Reports:
    """Says how each job ended, once."""

    def __init__(self) -> None:
        self.unreported: list[Job] = []
        self._command = sys.argv[1:]
        self._resumable: list[str] = []

    def wait_for(self, job: Job) -> None:
        job.wait()
        self._report(job)

    def wait_for_all(self) -> None:
        """A query that nobody reads any more would wait for ever."""
        while writing := [job for job in self.unreported if not job.is_query]:
            for job in writing:
                if job.has_ended(_POLL_S):
                    self.wait_for(job)

    def stop_all(self) -> None:
        for job in list(self.unreported):
            job.stop()
            self._report(job)
        if self._resumable:
            click.echo(
                f"To go on from the last checkpoint:\n  {resume_command(self._command, self._resumable)}", err=True
            )

    def _report(self, job: Job) -> None:
        self.unreported.remove(job)
        self._resumable += filter(None, [job.ended.resume_from if job.ended else ""])
        click.echo(job_report(job), err=True)


def _run_program(file: Path, arguments: Sequence[str]) -> None:
    """As `python FILE` would."""
    sys.argv = [str(file), *arguments]
    sys.path.insert(0, str(file.resolve().parent))
    runpy.run_path(str(file), run_name="__main__")


def _read(file: Path) -> Script:
    name = "<stdin>" if str(file) == "-" else str(file)
    with click.open_file(str(file), "rb") as stream:
        data: bytes = stream.read()
    try:
        return Script(name, data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SqlError("The file is not UTF-8.", "Save it as UTF-8.", f"{name}:{line}") from None


def _run_script(script: Script, output: str, reports: _Reports) -> None:
    """Each job is waited for, but for an endless INSERT, which runs beside the statements that follow it."""
    warnings.formatwarning = lambda message, *_args, **_named: f"warning: {message}\n"
    session = Session()
    for statement in parse_script(script):
        outcome = session.execute(statement)
        job = outcome.job
        if job and not job.bounded:
            click.echo(f"Job {job.id} is running. Ctrl-C stops it.", err=True)
        if outcome.is_query or (job is None and outcome.listing is not DONE):
            _PRINTERS[output](outcome, session.binder().config, sys.stdout)
        if job and (outcome.is_query or job.bounded):
            reports.wait_for(job)
            if job.ended and job.ended.outcome == "stopped":
                return
