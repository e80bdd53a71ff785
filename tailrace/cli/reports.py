"""What the command line says about errors and jobs."""

from __future__ import annotations

import click

from tailrace.client.job import Job
from tailrace.common.connectors import sink_of
from tailrace.common.errors import JobError, Span, SqlError, TailraceError
from tailrace.common.messages import LATE_ROWS
from tailrace.common.plan.tables import Write

_EXCERPT_WIDTH = 100


def error_report(error: TailraceError) -> str:
    heading = click.style("The job failed: ", fg="red", bold=True) if isinstance(error, JobError) else ""
    excerpt = _excerpt(error.at) if isinstance(error, SqlError) and isinstance(error.at, Span) else ""
    return f"{heading}{error}{excerpt}"


def _excerpt(at: Span) -> str:
    """The line of SQL, with the place underlined."""
    text = at.script.text
    start = max(text.rfind("\n", 0, at.start) + 1, at.start - _EXCERPT_WIDTH // 2)
    line = text[start : start + _EXCERPT_WIDTH].partition("\n")[0].rstrip().replace("\t", " ")
    marks = "^" * max(min(at.end, start + len(line)) - at.start, 1)
    return f"\n\n    {line}\n    {' ' * (at.start - start)}{click.style(marks, fg='red', bold=True)}"


def job_report(job: Job) -> str:
    assert job.ended is not None
    summary = job.ended.summary
    counters = dict(summary.counters)
    totals = f"{summary.rows_in:,} rows in, {summary.rows_out:,} rows out, {counters.pop(LATE_ROWS, 0):,} late rows"
    lines = [f"Job {job.ended.outcome} after {job.seconds:.2f} s: {totals}."]
    lines += [f"  {count:,} {what}" for what, count in counters.items()]
    writes = [root.op for root in job.roots if isinstance(root.op, Write)]
    for write, rows in zip(writes, summary.rows_by_sink, strict=False):
        destination = sink_of(write, job.config).destination
        lines.append(f"  {rows:,} rows to `{write.table.name}`" + (f": {destination}" if destination else ""))
    return "\n".join(lines)
