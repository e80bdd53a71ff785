"""A query's result, redrawn as it changes."""

from __future__ import annotations

import time
from collections.abc import Sequence

import polars as pl
from rich.cells import cell_len
from rich.console import Console
from rich.live import Live
from rich.text import Text

from tailrace.cli.shell.settings import MOST_ROWS, RESULT_MODE
from tailrace.client import printing
from tailrace.client.result_view import LONGEST_TEXT, ResultView
from tailrace.client.session import Outcome
from tailrace.common.config import COLUMN_WIDTH, Config
from tailrace.common.terminal import on_one_line
from tailrace.common.wording import counted

_LINES_AROUND_ROWS = 7
_REDRAWS_PER_SECOND = 5


def show_live(outcome: Outcome, config: Config) -> None:
    """However the query ends, its result is left on the screen: all that was kept, or a screenful if it was cut off."""
    as_changes = RESULT_MODE.read(config) == "changelog"
    fields, batches = printing.with_kinds(outcome, as_changes)
    updates = outcome.updates and not as_changes
    view, console, began = ResultView(fields, config, MOST_ROWS.read(config), updates), Console(), time.monotonic()

    def lines(whole: bool) -> list[str]:
        texts, room = view.texts(), max(console.height - _LINES_AROUND_ROWS, 1)
        shown = texts if whole else texts.head(room) if updates else texts.tail(room)
        total = counted(view.count, "change" if as_changes else "row")
        rest = f" To see more, raise '{MOST_ROWS.name}'." * whole
        return [
            *table_lines(view.names, shown, console.width, COLUMN_WIDTH.read(config)),
            f"{shown.height:,} of {total}.{rest}" if shown.height < view.count else f"{total}.",
        ]

    def screen() -> Text:
        status = (f" Running for {time.monotonic() - began:.0f} s. Ctrl-C stops it.", "dim")
        return Text.assemble("\n".join(lines(whole=False)), status, no_wrap=True, overflow="ellipsis")

    finished = False
    try:
        with Live(console=console, get_renderable=screen, refresh_per_second=_REDRAWS_PER_SECOND, transient=True):
            for batch in batches:
                view.add(batch)
        finished = True
    finally:
        print(*lines(whole=finished), sep="\n", flush=True)


def table_lines(names: Sequence[str], texts: pl.DataFrame, room: int, least_width: int) -> list[str]:
    """The widest columns are cut short until the table fits the `room`, but not below `least_width`."""
    heading, rows = list(map(on_one_line, names)), printing.cells(texts, printing.NULL, on_one_line)
    needed = [max(map(cell_len, column)) for column in zip(heading, *rows, strict=True)]
    fitting = (
        most
        for most in range(min(room, LONGEST_TEXT - 1), least_width, -1)
        if sum(min(each, most) + 3 for each in needed) < room
    )
    most = next(fitting, min(least_width, LONGEST_TEXT - 1))
    widths = [min(each, most) for each in needed]
    edge = printing.border(widths)
    body = [*(printing.line(row, widths) for row in rows), edge] if rows else []
    return [edge, printing.line(heading, widths), edge, *body]
