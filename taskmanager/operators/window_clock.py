"""Time as windows see it: on the wall clock of the session's zone, if the time attribute is an instant."""

from __future__ import annotations

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.config import TIME_ZONE
from tailrace.common.errors import DataError
from tailrace.common.plan.node import Time, Window
from tailrace.common.zones import Zone
from tailrace.taskmanager.operators.base import Context

_TIMESTAMP = pl.Datetime("ms")


class WindowClock:
    """A window is closed once `end - 1` is at most the local time that `closed_through` gives."""

    def __init__(self, window: Window, context: Context) -> None:
        self._context = context
        self._zone = TIME_ZONE.read(context.config) if window.zoned else Zone.named("UTC")
        self._by_clock = window.time is Time.PROCTIME

    def times(self, batch: Batch, column: int) -> Ints:
        """The local time of each row."""
        if self._by_clock:
            return self._zone.to_local(np.array([self._context.subtask.now_ms()])).repeat(batch.size)
        if batch.columns[column].null_count():
            name = self._context.vertex.inputs[0].names[column]
            raise DataError(f"A row has NULL in `{name}`, so it is in no window.\n  Filter such rows out first.")
        return self._zone.to_local(arrays.integers(batch.columns[column]))

    def closed_through(self, watermark: int) -> int:
        """Processing-time windows follow the clock; but where Flink drops those that are open when the input ends,
        we close them."""
        if self._by_clock and watermark != END_OF_TIME:
            watermark = self._context.subtask.now_ms() - 1
        return int(self._zone.local_watermarks(np.array([watermark]))[0])

    def closed_for(self, batch: Batch) -> Ints:
        """The same, just before each row. In processing time no row is late."""
        if self._by_clock:
            return np.full(batch.size, START_OF_TIME)
        if batch.stamps is None:
            return np.full(batch.size, self.closed_through(self._context.watermark))
        return self._zone.local_watermarks(batch.watermarks(self._context.watermark))

    def wake_at_ms(self, due: int) -> int:
        """When the clock closes a window whose last local millisecond is `due`. In event time, never."""
        return self._instant(due) + 1 if self._by_clock and due != END_OF_TIME else END_OF_TIME

    def waits_for(self, due: int) -> int:
        """The watermark that closes such a window. In processing time, none."""
        return END_OF_TIME if self._by_clock or due == END_OF_TIME else self._instant(due)

    def columns(self, starts: Ints, ends: Ints) -> list[pl.Series]:
        """window_start, window_end and window_time."""
        last_moments = self._zone.to_instants(ends - 1, later=True)
        return [arrays.from_numbers(times, _TIMESTAMP) for times in (starts, ends, last_moments)]

    def _instant(self, local: int) -> int:
        return int(self._zone.to_instants(np.array([local]), later=True)[0])
