"""What `tailrace run` shows of its jobs while they run."""

from __future__ import annotations

import os
import stat
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.console import Console, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from tailrace.cli.footer import Footer
from tailrace.client.job import Job
from tailrace.common import wording
from tailrace.common.observations import JobReport
from tailrace.common.terminal import on_one_line

_LOOK_EVERY_S = 0.25
_SHOWN_AFTER_MS = 300
_MOST_JOBS = 3
_BAR_WIDTH = 24
_PHASES = {"waiting": "waiting for workers", "deploying": "starting", "releasing": "ending"}


@contextmanager
def progress_shown(jobs: Sequence[Job]) -> Iterator[None]:
    """Shows those of the `jobs` that are running. The list may change meanwhile."""
    console = Console(file=sys.stderr, highlight=False)
    # What reads the pipe may need the terminal itself, as `less` does.
    if not sys.stderr.isatty() or console.is_dumb_terminal or stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode):
        yield
        return
    footer, done = Footer(console), threading.Event()
    drawing = threading.Thread(target=_draw, args=(jobs, footer, done), daemon=True, name="progress")
    drawing.start()
    try:
        yield
    finally:
        done.set()
        drawing.join()


def _draw(jobs: Sequence[Job], footer: Footer, done: threading.Event) -> None:
    pause_s, forecasts = _LOOK_EVERY_S, dict[str, Forecast]()
    with suppress(OSError):  # The terminal has gone.
        try:
            while not done.wait(pause_s):
                began = time.monotonic()
                running = [job for job in list(jobs) if not job.has_ended()][-_MOST_JOBS:]
                reports = [each for job in running if (each := job.describe()) and each.age_ms >= _SHOWN_AFTER_MS]
                forecasts = {report.job: forecasts.get(report.job) or Forecast() for report in reports}
                footer.show([line for report in reports for line in lines_of(report, forecasts[report.job])])
                pause_s = max(_LOOK_EVERY_S, 4 * (time.monotonic() - began))  # A large job's report is costly.
        finally:
            footer.show([])


class Forecast:
    """The time that a bounded job has left, at its pace since it first showed progress, or last restarted."""

    def __init__(self) -> None:
        self._first = self._latest = (0, 0.0)

    def left_ms(self, age_ms: int, progress: float) -> float | None:
        if progress < self._latest[1] or not self._first[1]:
            self._first = self._latest = (age_ms, progress)
        elif progress > self._latest[1]:
            self._latest = (age_ms, progress)
        spent_ms, gained = self._latest[0] - self._first[0], progress - self._first[1]
        return spent_ms * (1 - progress) / gained if gained else None


def lines_of(report: JobReport, forecast: Forecast) -> list[RenderableType]:
    name = Text(on_one_line(report.name or report.job[:8]), "bold")
    if report.phase != "running":
        return [Text.assemble(name, f"  {_PHASES.get(report.phase, report.phase)}")]
    read = [source.figures for source in report.sources]
    rows_in = _flow(sum(each.rows_out for each in read), sum(each.rows_out_per_s for each in read), "in")
    if report.progress is not None:
        left_ms = forecast.left_ms(report.age_ms, report.progress)
        left = "" if left_ms is None else f", {wording.duration(max(left_ms, 1000))} left"
        line = Table.grid(padding=(0, 1))
        line.add_column(width=_BAR_WIDTH)
        line.add_column(no_wrap=True)
        line.add_row(ProgressBar(1, report.progress, _BAR_WIDTH), f"{int(100 * report.progress)}%{left}, {rows_in}")
        return [line]
    written = [sink.figures for sink in report.sinks]
    rows_out = _flow(sum(each.rows_in for each in written), sum(each.rows_in_per_s for each in written), "out")
    late = sum(vertex.figures.late_rows for vertex in report.vertices)
    flows = ", ".join([rows_in, rows_out] + [f"{late:,} late"] * bool(late))
    return [Text.assemble(name, f"  {flows}"), Text(", ".join([*_event_time(report), _checkpoint(report)]), "dim")]


def _flow(rows: int, rate: float, direction: str) -> str:
    return f"{wording.counted(rows, 'row')} {direction} ({rate:,.{int(0 < rate < 10)}f}/s)"


def _event_time(report: JobReport) -> Iterator[str]:
    """That of the first operator that waits for the watermark, or else of the last that has one."""
    waiting = [each for each in report.vertices if each.figures.next_due_ms is not None]
    timed = [each for each in report.vertices if each.figures.watermark_ms is not None]
    for vertex in waiting[:1] or timed[-1:]:
        watermark, due = vertex.figures.watermark_ms, vertex.figures.next_due_ms
        if watermark is None:
            yield "no watermark yet"
        else:
            more = "" if due is None else f" (due in {wording.duration(max(due + 1 - watermark, 0))})"
            yield f"watermark {wording.moment(watermark // 1000 * 1000, vertex.time_zone)}{more}"


def _checkpoint(report: JobReport) -> str:
    for each in reversed(report.checkpoints.recent):
        if each.status != "running":
            ago = wording.duration(max(round(each.age_ms - each.duration_ms, -3), 1000))
            return f"checkpoint {each.number} {'failed' if each.status == 'failed' else 'taken'} {ago} ago"
    return "no checkpoint yet"
