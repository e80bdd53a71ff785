"""The operators that the Table API and batch mode add to those of SQL."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tailrace.common import arrays
from tailrace.common.batch import BATCH_ROWS, END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.plan.table_api import AssignWatermarks, Elements, FinalRows
from tailrace.taskmanager.elements import Element, Watermark
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.operators.stamping import Stamper
from tailrace.taskmanager.state import Numbers, Values, distinct_slots


@runs(Elements)
class EmitElements(Operator):
    def __init__(self, op: Elements, context: Context) -> None:
        self._op = op

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        rows = Batch.from_ipc(self._op.body)
        return rows.with_columns(rows.pick(self._op.columns)).in_pieces()


@runs(AssignWatermarks)
class FollowWatermark(Operator):
    """As at a table's source, the watermark moves after each row, and starts afresh after a restore."""

    makes_watermarks = True

    def __init__(self, op: AssignWatermarks, context: Context) -> None:
        self._vertex = context.vertex
        self._stamp = Stamper(op.watermark, context, "A record of the stream")
        self._watermark = START_OF_TIME

    def on_batch(self, batch: Batch, side: int) -> Iterator[Element]:
        stamps, self._watermark, _ = self._stamp(batch, self._watermark)
        yield Batch(batch.columns, batch.size, batch.kinds, None if self._vertex.stamps == "never" else stamps)
        yield Watermark(self._watermark)


@runs(FinalRows)
class KeepFinalRows(Operator):
    def __init__(self, op: FinalRows, context: Context) -> None:
        types = context.vertex.types
        self._op = op
        self._state = context.keyed_state("rows", [types[key] for key in op.keys])
        self._copies = self._state.attach("copies", Numbers())
        self._rows = self._state.attach("row", Values(types))

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        slots = self._state.lookup(batch.pick(self._op.keys), batch.size).slots
        touched, places = distinct_slots(slots)
        last = np.zeros(len(touched), np.int64)
        np.maximum.at(last, places, np.arange(batch.size))
        if self._op.unique:
            self._copies.values[touched] = batch.signs()[last] > 0
        else:
            np.add.at(self._copies.values, slots, batch.signs().astype(np.int64))
        kept = self._copies.values[touched] != 0
        self._rows.put(touched[kept], arrays.gather(batch.columns, last[kept]))
        self._state.release(touched[~kept])
        return iter(())

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        if watermark == END_OF_TIME:
            live = self._state.live()
            slots = live.repeat(np.maximum(self._copies.values[live], 0))
            for start in range(0, len(slots), BATCH_ROWS):
                piece = slots[start : start + BATCH_ROWS]
                yield Batch(self._rows.take(piece), len(piece))
            self._state.release(live)
