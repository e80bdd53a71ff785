"""The row that an aggregate without keys has for no input."""

from __future__ import annotations

from collections.abc import Iterator

from tailrace.common.batch import END_OF_TIME, Batch
from tailrace.common.functions import Program
from tailrace.common.plan.empty_aggregate import IfEmpty
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.state import Numbers


@runs(IfEmpty)
class AddRowIfEmpty(Operator):
    def __init__(self, op: IfEmpty, context: Context) -> None:
        self._gets_the_rows = context.subtask.index == 0
        self._row = Program(op.row, [], context.config)
        self._state = context.keyed_state("rows", [])
        self._count = self._state.attach("count", Numbers())

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        slot = self._slot()
        self._count.values[slot] += batch.signs().sum()
        yield batch

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        if watermark == END_OF_TIME and self._gets_the_rows:
            slot = self._slot()
            if self._count.values[slot] == 0:
                yield from self.on_batch(Batch(self._row(Batch([], 1)), 1), 0)

    def _slot(self) -> int:
        return int(self._state.lookup([], 1).slots[0])
