"""`tailrace run`."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path

import click

from tailrace.cli.reports import error_report, job_report
from tailrace.client import printing
from tailrace.client.embedded import embedded_cluster
from tailrace.client.job import Job
from tailrace.client.session import Session
from tailrace.common import messages
from tailrace.common.config import PARALLELISM
from tailrace.common.errors import Script, SqlError, TailraceError
from tailrace.jobmanager.sql import parse_script
from tailrace.jobmanager.statements import DONE
from tailrace.jobmanager.statements.settings import assign

_PRINTERS = {"table": printing.print_table, "csv": printing.print_csv, "json": printing.print_json}
_FAILED, _INTERRUPTED, _PIPE_CLOSED = 1, 130, 141
_POLL_S = 0.1


def run_script(file: Path, settings: Mapping[str, str], output: str) -> int:
    """Returns the exit status."""
    logging.getLogger("tailrace").setLevel(logging.ERROR)  # The summaries say the same.
    warnings.formatwarning = lambda message, *_args, **_named: f"warning: {message}\n"
    unreported: list[Job] = []
    try:
        _run(_read(file), settings, output, unreported)
    except TailraceError as error:
        click.echo(error_report(error), err=True)
        return _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # As after `| head`: nobody wants more, or a word about it.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        while unreported:
            unreported.pop().cancel()
        return _PIPE_CLOSED
    finally:
        for job in unreported:
            job.cancel()
            if job.ended and job.ended.outcome != "failed":
                click.echo(job_report(job), err=True)
    return 0


def _read(file: Path) -> Script:
    name = "<stdin>" if str(file) == "-" else str(file)
    with click.open_file(str(file), "rb") as stream:
        data: bytes = stream.read()
    try:
        return Script(name, data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SqlError("The file is not UTF-8.", "Save it as UTF-8.", f"{name}:{line}") from None


def _run(script: Script, settings: Mapping[str, str], output: str, unreported: list[Job]) -> None:
    """Each job is waited for, but for an endless INSERT, which runs beside the statements that follow it."""
    session = Session()
    for key, value in settings.items():
        assign(session.config, key, value)
    embedded_cluster().send(
        messages.encode(messages.Reserve(min(PARALLELISM.read(session.config), os.cpu_count() or 1)))
    )
    for statement in parse_script(script):
        outcome = session.execute(statement)
        unreported += filter(None, [outcome.job])
        if outcome.is_query or (outcome.job is None and outcome.listing is not DONE):
            _PRINTERS[output](outcome, session.binder().config, sys.stdout)
        if outcome.job and (outcome.is_query or outcome.job.bounded):
            outcome.job.wait()
            click.echo(job_report(unreported.pop()), err=True)
    while unreported:
        for job in list(unreported):
            if job.has_ended(_POLL_S):
                job.wait()
                unreported.remove(job)
                click.echo(job_report(job), err=True)
