"""Rows that wait for their time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType
from tailrace.common.plan.sorting import SortKey, key_columns
from tailrace.taskmanager.operators.base import Context
from tailrace.taskmanager.operators.ordered.ties import pieces
from tailrace.taskmanager.state import Lists, Timers, Values, distinct_slots
from tailrace.taskmanager.state.arrivals import Arrivals


class Backlog:
    """Each row has a timer of its own, so releasing some costs nothing for those that stay."""

    def __init__(
        self, context: Context, types: Sequence[DataType], partition: Sequence[int], order: Sequence[SortKey]
    ) -> None:
        self._partition = partition
        self._order = order
        self._keys = context.keyed_state("backlog", [types[key] for key in partition])
        self._lists = self._keys.attach("rows", Lists())
        self._rows = self._lists.entries.attach("row", Values(types))
        self._arrivals = self._lists.entries.attach("arrival", Arrivals())
        self.timers = self._lists.entries.attach("due", Timers())

    def hold(self, batch: Batch, due: Ints) -> None:
        entries = self._lists.append(self._keys.lookup(batch.pick(self._partition), batch.size).slots)
        self._rows.put(entries, batch.columns)
        self._arrivals.record(entries)
        self.timers.advance(entries, due)

    def release(self, now: int) -> Iterator[tuple[Batch, Ints]]:
        """Rows and their due times, sorted by those, by the order, and by arrival. One time's rows stay together."""
        entries, due = self.timers.pop(now)
        if not len(entries):
            return
        order = self._sorted(entries, due)
        entries, due = entries[order], due[order]
        for piece in pieces(due):
            yield Batch(self._rows.take(entries[piece]), len(due[piece])), due[piece]
        owners = distinct_slots(self._lists.owner.values[entries])[0]
        self._lists.remove(entries)
        self._keys.release(owners[self._lists.is_empty(owners)])

    def _sorted(self, entries: Ints, due: Ints) -> Ints:
        keys = self._rows.take(entries, key_columns(self._order))
        table = arrays.frame_of([arrays.from_numbers(due), *keys, self._arrivals.export(entries)])
        descending = [False, *(key.descending for key in self._order), False]
        nulls_last = [False, *(key.nulls_last for key in self._order), False]
        order = table.select(pl.arg_sort_by(table.columns, descending=descending, nulls_last=nulls_last))
        return order.to_series().to_numpy().astype(np.int64)
