"""Finding the rows of a table that will come too late for what follows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from msgspec.structs import replace

from tailrace.common.options import Option
from tailrace.common.plan.aggregation import describe_window
from tailrace.common.plan.node import Kept, Narrowed, Node, Op, Traits, Window

LATE_ROWS_TABLE = Option(
    "scan.late-rows.table",
    str,
    "",
    "For a table with a watermark: the table that gets the rows that come too late for a window or another operator.",
)


class MarkLateRows(Op, frozen=True):
    """Passes all rows on, with one more column that says whether a row is late by any of these measures."""

    keeps_stamps: ClassVar[bool] = True
    table: str
    """Where late rows go."""
    rowtime: int
    windows: tuple[Window, ...]
    """A row is late if, for one of these, all of its windows have closed."""
    ordered: bool
    """A row is late if its watermark has reached its time."""
    joined: bool
    """A row is late if the watermark of the whole table has passed its time."""

    def describe(self, node: Node) -> str:
        measures = [describe_window(window, node.names[self.rowtime]) for window in self.windows]
        return f"for=[{', '.join(measures + ['order'] * self.ordered + ['join'] * self.joined)}]"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return inputs[0]

    def drops_late_rows(self) -> bool:
        """It drops none, but must see them as those that do."""
        return True

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        mark = len(node.fields) - 1
        kept = Kept([*(needed - {mark}), self.rowtime])
        return Narrowed(replace(self, rowtime=kept.index(self.rowtime)), [*kept.columns, mark], [kept.columns])
