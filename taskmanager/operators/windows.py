"""Assigning rows to windows, and choosing the operator for each kind of window."""

from __future__ import annotations

from collections.abc import Iterator

from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.plan.aggregation import AssignWindows, WindowAggregate
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.operators.sessions import AggregateSessions, AssignSessions
from tailrace.taskmanager.operators.window_aggregate import AggregateWindows
from tailrace.taskmanager.operators.window_clock import WindowClock
from tailrace.taskmanager.operators.window_grid import WindowGrid


@runs(AssignWindows)
def _assigner(op: AssignWindows, context: Context) -> Operator:
    return (AssignSessions if op.window.kind == "SESSION" else AssignFixedWindows)(op, context)


@runs(WindowAggregate)
def _aggregator(op: WindowAggregate, context: Context) -> Operator:
    return (AggregateSessions if op.window.kind == "SESSION" and len(op.times) == 1 else AggregateWindows)(op, context)


class AssignFixedWindows(Operator):
    """Keeps no state, and drops no late row."""

    def __init__(self, op: AssignWindows, context: Context) -> None:
        self._time = op.time
        self._grid = WindowGrid(op.window)
        self._clock = WindowClock(op.window, context)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        grid = self._grid
        for piece in batch.in_pieces(max(1, BATCH_ROWS // -(-grid.size // grid.step))):
            times = self._clock.times(piece, self._time)
            anchors = grid.anchors(times)
            if grid.size == grid.step:
                copies, starts, ends = piece, anchors, anchors + grid.size
            else:
                first_ends = grid.first_ends(anchors, times)
                counts = grid.counts(first_ends, anchors + grid.size)
                rows, starts, ends = grid.spread(anchors, first_ends, counts)
                if not grid.cumulates:  # Flink gives a row's hopping windows from the last to the first.
                    ends = (first_ends + anchors + grid.size)[rows] - ends
                    starts = ends - grid.size
                copies = piece.take(rows)
            yield copies.with_columns([*copies.columns, *self._clock.columns(starts, ends)])
