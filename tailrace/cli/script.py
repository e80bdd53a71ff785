"""Running SQL for the command line, from a file or a prompt."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import click

from tailrace.cli import job_statements
from tailrace.cli.help import HELP
from tailrace.client import printing
from tailrace.client.job import Job
from tailrace.client.session import Outcome, Session, starts_job
from tailrace.common.errors import Script, SqlError, TailraceError, located
from tailrace.common.terminal import visible
from tailrace.jobmanager.sql import Syntax, parse_script
from tailrace.jobmanager.sql.variables import Variables
from tailrace.jobmanager.statements import DONE, Listing

CLIENT_STATEMENTS = ("quit", "help", "clear", "show_jobs", "stop_job")
_PRINTERS = {"table": printing.print_table, "csv": printing.print_csv, "json": printing.print_json}


class Waiting(Protocol):
    def wait_for(self, job: Job) -> None: ...

    def wait_for_all(self) -> None: ...


def run_script(
    file: Path, output: str, variables: Mapping[str, str], reports: Waiting, init: Sequence[Path] = ()
) -> None:
    with script_variables(variables) as known:
        runner = Runner(known, output, reports)
        runner.prepare(init)
        runner.run(read_script(file))


def read_script(file: Path) -> Script:
    name = "<stdin>" if str(file) == "-" else str(file)
    with click.open_file(str(file), "rb") as stream:
        data: bytes = stream.read()
    try:
        return Script(name, data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SqlError("The file is not UTF-8.", "Save it as UTF-8.", f"{name}:{line}") from None


@contextmanager
def script_variables(given: Mapping[str, str]) -> Iterator[Variables]:
    """Those given and those of the environment. No error, warning or notice of this process shows their values."""
    variables = Variables({**os.environ, **given})

    def hide(record: logging.LogRecord) -> bool:
        record.msg, record.args = visible(variables.hidden(record.getMessage())), ()
        return True

    logging.getLogger("tailrace").addFilter(hide)
    warnings.formatwarning = lambda message, *_args, **_named: f"warning: {variables.hidden(str(message))}\n"
    try:
        yield variables
    except TailraceError as error:
        raise fit_to_show(error, variables) from None


def fit_to_show(error: TailraceError, variables: Variables) -> TailraceError:
    """An error may quote a variable's value, or a record that has a terminal's escapes in it."""
    if isinstance(error, SqlError):
        return SqlError(visible(variables.hidden(error.cause)), visible(variables.hidden(error.fix)), error.at)
    return TailraceError(visible(variables.hidden(str(error))))


class Runner:
    def __init__(self, variables: Variables, output: str, reports: Waiting) -> None:
        self.session = Session()
        self.variables = variables
        self._output = output
        self._reports = reports

    def prepare(self, files: Sequence[Path]) -> None:
        """Run scripts that only declare and configure."""
        for statement in [each for file in files for each in parse_script(read_script(file), self.variables)]:
            if starts_job(statement) or statement.kind in CLIENT_STATEMENTS:
                raise statement.error("A file for -i can only declare things and set options.", "Run this with -f.")
            self.session.execute(statement)

    def run(self, script: Script) -> None:
        """Each job is waited for, but for an endless INSERT, which runs beside the statements that follow it."""
        for statement in parse_script(script, self.variables):
            if statement.kind == "quit":
                break
            outcome = self.execute(statement)
            job = outcome.job
            if job and not job.bounded and not job.detached:
                click.echo(f"Job {job.id} is running. Ctrl-C stops it.", err=True)
            if outcome.is_query or (job is None and outcome.listing is not DONE):
                self.print(outcome)
            if job and (outcome.is_query or job.bounded):
                self._reports.wait_for(job)
                if job.ended and job.ended.outcome == "stopped":
                    break
        self._reports.wait_for_all()

    def execute(self, statement: Syntax) -> Outcome:
        match statement.kind:
            case "help":
                return Outcome.of(Listing.of_text("result", [HELP]))
            case "clear":
                click.clear()
                return Outcome.of(DONE)
            case "show_jobs" | "stop_job":
                with located(statement.at):
                    return Outcome.of(job_statements.run(statement, self.session.binder().config))
        outcome = self.session.execute(statement)
        if outcome.listing and statement.kind in ("explain", "show_create", "set") and outcome.listing is not DONE:
            rows = [list(map(self.variables.hidden, row)) for row in outcome.listing.rows]
            return Outcome.of(outcome.listing._replace(rows=rows))
        return outcome

    def print(self, outcome: Outcome) -> None:
        _PRINTERS[self._output](outcome, self.session.binder().config, sys.stdout)
