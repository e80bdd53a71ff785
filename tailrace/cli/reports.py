"""What the command line says about errors and jobs."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

import click

from tailrace.client.job import Job
from tailrace.common.connectors import sink_of
from tailrace.common.errors import Span, SqlError, TailraceError
from tailrace.common.messages import LATE_ROWS
from tailrace.common.options import masked
from tailrace.common.plan.tables import Write
from tailrace.jobmanager.sql.passwords import without_passwords

_EXCERPT_WIDTH = 100


def error_report(error: TailraceError) -> str:
    return f"{error}{_excerpt(error.at) if isinstance(error, SqlError) and isinstance(error.at, Span) else ''}"


def _excerpt(at: Span) -> str:
    """The line of SQL, with the place underlined."""
    text = without_passwords(at.script.text)
    start = max(text.rfind("\n", 0, at.start) + 1, at.start - _EXCERPT_WIDTH // 2)
    line = text[start : start + _EXCERPT_WIDTH].partition("\n")[0].rstrip().replace("\t", " ")
    marks = "^" * max(min(at.end, start + len(line)) - at.start, 1)
    return f"\n\n    {line}\n    {' ' * (at.start - start)}{click.style(marks, fg='red', bold=True)}"


def job_report(job: Job) -> str:
    assert job.ended is not None
    if job.skipped:
        return "Job skipped: it finished before the one that is being resumed."
    if job.ended.outcome == "failed":
        return click.style(f"Job failed after {job.seconds:.2f} s.", fg="red", bold=True)
    summary = job.ended.summary
    counters = dict(summary.counters)
    totals = f"{summary.rows_in:,} rows in, {summary.rows_out:,} rows out, {counters.pop(LATE_ROWS, 0):,} late rows"
    lines = [f"Job {job.ended.outcome} after {job.seconds:.2f} s: {totals}."]
    lines += [f"  {count:,} {what}" for what, count in counters.items()]
    for root, rows in zip(job.roots, summary.rows_by_sink, strict=False):
        if isinstance(root.op, Write):
            destination = sink_of(root.op, job.config).destination
            lines.append(f"  {rows:,} rows to `{root.op.table.name}`" + (f": {destination}" if destination else ""))
    return "\n".join(lines)


def resume_command(arguments: Sequence[str], folders: Sequence[str]) -> str:
    """The command line of this run, with `--from` for each folder in place of where it started from."""
    words, kept = iter(arguments), []
    for word in words:
        if word == "--from":
            next(words, None)
        elif word == "--":
            kept += [word, *words]
        elif word in ("--var", "-D"):
            kept += [word, _without_secret(word, next(words, ""))]
        elif option := next((each for each in ("--var=", "-D") if word.startswith(each)), None):
            kept.append(option + _without_secret(option, word.removeprefix(option)))
        elif word != "--fresh" and not word.startswith("--from="):
            kept.append(word)
    end = kept.index("--") if "--" in kept else len(kept)
    return shlex.join(
        ["tailrace", *kept[:end], *(word for folder in folders for word in ("--from", folder)), *kept[end:]]
    )


def _without_secret(option: str, pair: str) -> str:
    name, _, value = pair.partition("=")
    return f"{name}={masked(name, value) if option == '-D' else '...'}"
