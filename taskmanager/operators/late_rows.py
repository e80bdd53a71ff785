"""Marking the rows that later operators will find late."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.batch import Batch
from tailrace.common.plan.late_rows import MarkLateRows
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.operators.window_clock import WindowClock
from tailrace.taskmanager.operators.window_grid import WindowGrid


@runs(MarkLateRows)
class MarkLate(Operator):
    """No later operator's watermark is ahead of this one's, so none can drop a row that was not marked."""

    bounds_watermark = True

    def __init__(self, op: MarkLateRows, context: Context) -> None:
        self._op = op
        self._context = context
        self._clocks = {window: WindowClock(window, context) for window in op.windows}

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        op, watermark = self._op, self._context.watermark
        times, late = arrays.integers(batch.columns[op.rowtime]), np.zeros(batch.size, np.bool_)
        if op.ordered:
            late |= times <= batch.watermarks(watermark)
        if op.joined:
            late |= times < watermark
        for window, clock in self._clocks.items():
            local = clock.times(batch, op.rowtime)
            starts = local if window.kind == "SESSION" else WindowGrid(window).anchors(local)
            late |= starts + window.size_ms - 1 <= clock.closed_for(batch)
        stamps = batch.stamps
        if count := int(late.sum()):
            self._context.subtask.counters[f"late rows written to `{op.table}`"] += count
            stamps = batch.watermarks(watermark)  # So that an operator that lags behind drops them all the same.
        yield Batch([*batch.columns, pl.Series(late)], batch.size, batch.kinds, stamps)
