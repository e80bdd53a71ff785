"""Writing to a connector."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tailrace.common import arrays
from tailrace.common.batch import END_OF_TIME, Batch
from tailrace.common.config import NOT_NULL_ENFORCER
from tailrace.common.connectors import sink_of
from tailrace.common.errors import DataError
from tailrace.common.plan.tables import Write
from tailrace.taskmanager.operators.base import Context, Operator, runs


@runs(Write)
class WriteRows(Operator):
    """What it emits is for the client to print."""

    _held_up = False

    def __init__(self, op: Write, context: Context) -> None:
        self.sink = sink_of(op, context.config)
        self.writer = self.sink.open(context.subtask)
        self._table = op.table
        self._required = [index for index, column in enumerate(op.table.columns) if not column.type.nullable]
        self._drops_nulls = NOT_NULL_ENFORCER.read(context.config) == "DROP"
        self._counters = context.subtask.counters

    def is_full(self) -> bool:
        self._held_up = self.writer.is_full()
        return self._held_up

    def wake_at_ms(self) -> int:
        return 0 if self._held_up and not self.writer.is_full() else END_OF_TIME

    def on_clock(self, now_ms: int) -> Iterable[Batch]:
        self._held_up = False
        return ()

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        for index in self._required:
            if nulls := batch.columns[index].null_count():
                name = self._table.columns[index].name
                if not self._drops_nulls:
                    raise DataError(
                        f"The column `{name}` of table `{self._table.name}` is NOT NULL, but a row has NULL there.\n"
                        f"  Filter such rows out, or SET '{NOT_NULL_ENFORCER.name}' = 'DROP'."
                    )
                self._counters[f"rows dropped for a NULL in `{self._table.name}`.`{name}`"] += nulls
                batch = batch.filter(arrays.validity(batch.columns[index]))
        if batch.size and (lines := self.writer.write(batch)):
            yield lines
