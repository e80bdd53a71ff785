"""Following the watermark that a table declares, row by row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import START_OF_TIME, Batch
from tailrace.common.errors import DataError
from tailrace.common.functions import Program
from tailrace.common.kernels import kernel
from tailrace.common.plan.tables import Watermark
from tailrace.taskmanager.operators.base import Context


class Stamped(NamedTuple):
    stamps: Ints
    """The watermark before each row."""
    watermark: int
    """The one after the last row."""
    any_late: bool
    """Whether any row is so far behind that its stamp matters."""


class Stamper:
    def __init__(self, watermark: Watermark, context: Context, subject: str) -> None:
        """`subject` names one of the rows, for errors."""
        self._rowtime, self._delay_ms = watermark.rowtime, watermark.delay_ms
        self._marks = Program([watermark.expression], context.vertex.names, context.config)
        self._context = context
        self._subject = subject

    def __call__(self, batch: Batch, watermark: int) -> Stamped:
        if batch.columns[self._rowtime].null_count():
            raise DataError(
                f"{self._subject} has NULL in `{self._context.vertex.names[self._rowtime]}`, its event time.\n"
                "  Declare the watermark on a computed column that replaces NULL, with COALESCE."
            )
        times = arrays.integers(batch.columns[self._rowtime])
        self._context.event_time = int(times[-1])
        if self._delay_ms is None:
            marks = arrays.integers(self._marks(batch)[0].to_physical().fill_null(START_OF_TIME))
        else:
            marks = times - self._delay_ms
        return Stamped(*_stamp(times, marks, watermark))


@kernel
def _stamp(times: Ints, marks: Ints, watermark: int) -> tuple[Ints, int, bool]:
    """A row just one millisecond ahead counts as late too: it would have joined a session that has just closed."""
    stamps, any_late = np.empty(len(times), np.int64), False
    for row, time in enumerate(times):
        stamps[row] = watermark
        any_late |= time - 1 <= watermark
        watermark = max(watermark, marks[row])
    return stamps, watermark, any_late
