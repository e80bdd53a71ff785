"""A job's report, for the terminal. Users' text goes in as `Text`, so that it is never taken for markup."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from tailrace.common import wording
from tailrace.common.observations import Checkpoints, JobReport, VertexReport
from tailrace.common.terminal import visible

_PIPED_WIDTH = 200


def print_status(report: JobReport) -> None:
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    for part in _parts(report):
        console.print(part, soft_wrap=isinstance(part, Text))


def _parts(report: JobReport) -> Iterator[RenderableType]:
    read = "" if report.progress is None else f", {report.progress:.0%} read"
    yield _text(
        f"{report.name or 'Job'} ({report.job}): {report.phase} after {wording.duration(report.age_ms)}, "
        f"parallelism {report.parallelism}, {wording.counted(report.restarts, 'restart')}{read}",
        "bold",
    )
    if report.vertices:
        yield from ("", _operators(report.vertices), "")
    yield from map(_text, (note for vertex in report.vertices for note in _notes(vertex)))
    yield _text(_checkpoints(report.checkpoints))
    for error in report.errors[-1:]:
        yield _text(f"\nThe last error, {wording.duration(error.age_ms)} ago:\n{error.text}", "red")
    for finding in report.findings:
        yield _text(f"\n{finding}", "yellow")


def _operators(vertices: list[VertexReport]) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 0, 0, 1))
    table.add_column("operator", overflow="fold")
    for heading in ("rows in", "rows out", "rows/s", "busy", "blocked", "state", "watermark"):
        table.add_column(heading, justify="right", overflow="fold")
    for vertex in vertices:
        figures = vertex.figures
        watermark = (
            ""
            if figures.watermark_ms is None
            else wording.moment(figures.watermark_ms // 1000 * 1000, vertex.time_zone)
        )
        table.add_row(
            _text(vertex.name),
            f"{figures.rows_in:,}" if vertex.inputs else "",
            f"{figures.rows_out:,}",
            f"{figures.rows_in_per_s if vertex.inputs else figures.rows_out_per_s:,.0f}",
            f"{figures.busy:.0%}",
            f"{figures.backpressure:.0%}",
            wording.size(figures.state_bytes) if figures.state_entries else "",
            "ended" if figures.ended else watermark + " (idle)" * figures.idle,
        )
    return table


def _notes(vertex: VertexReport) -> Iterator[str]:
    if vertex.held_back_by:
        yield f"{vertex.name}: the watermark follows {vertex.held_back_by}"
    if (due := vertex.figures.next_due_ms) is not None:
        yield f"{vertex.name}: next due at the watermark {wording.moment(due, vertex.time_zone)}"
    for name, count in vertex.counters.items():
        yield f"{vertex.name}: {count:,} {name}"


def _checkpoints(checkpoints: Checkpoints) -> str:
    counts = f"Checkpoints: {checkpoints.completed:,} completed, {checkpoints.failed:,} failed."
    if not checkpoints.recent:
        return counts
    last = checkpoints.recent[-1]
    outcome = {
        "running": "is still running",
        "completed": f"took {wording.duration(last.duration_ms)} for {wording.size(last.size_bytes)}",
        "failed": f"failed: {last.error.rstrip('.')}",
    }[last.status]
    return f"{counts} Number {last.number} began {wording.duration(last.age_ms)} ago, and {outcome}."


def _text(text: str, style: str = "") -> Text:
    return Text(visible(text), style)
