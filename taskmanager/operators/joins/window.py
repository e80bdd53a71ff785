"""Joins of the rows that share a window."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from tailrace.common import arrays
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.plan.join_ops import LEFT, RIGHT, WindowJoin
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.joins.base import JoinOperator, Presence, asks_only_for_key
from tailrace.taskmanager.operators.joins.columns import Half
from tailrace.taskmanager.operators.joins.pairs import NEVER
from tailrace.taskmanager.operators.window_clock import WindowClock
from tailrace.taskmanager.state import Numbers


@runs(WindowJoin)
class JoinWindows(JoinOperator):
    """Both sides wait until their window closes. Then the left rows are paired with the right lists."""

    def __init__(self, op: WindowJoin, context: Context) -> None:
        super().__init__(op, context)
        self._ends = op.times
        self._clock = WindowClock(op.window, context)
        self._presence = self.state.attach("right rows", Presence()) if asks_only_for_key(op) else None
        self._joinable = self.sides[LEFT].lists.entries.attach("joinable", Numbers())
        for side, each in enumerate(self.sides):
            each.use_deadlines(ordered=side == LEFT or each.alone != NEVER)

    def on_batch(self, batch: Batch, side: int) -> Iterable[Batch]:
        deadlines = arrays.integers(batch.columns[self._ends[side]]) - 1
        kept = deadlines > (closed := self._clock.closed_for(batch))
        self.context.count_late(~kept, deadlines, closed)
        joinable, own = self.joinable(batch, side), self.sides[side]
        if own.alone == NEVER:
            kept &= joinable
        slots = self.slots(self.key_columns(batch, side), kept)
        if self._presence and side == RIGHT:
            kept = self._presence.turning(slots, batch.signs())
        entries = own.store(slots[kept], self.columns.stored(batch, side).filter(kept), deadlines=deadlines[kept])
        if side == LEFT:
            self._joinable.values[entries] = joinable[kept]
        return ()

    def waits_for(self) -> int:
        return self._clock.waits_for(min(each.deadlines.earliest() for each in self.sides))

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        closed, (left, right) = self._clock.closed_through(watermark), self.sides
        lefts, _ = left.pop_in_order(closed)
        for start in range(0, len(lefts), BATCH_ROWS):
            entries = lefts[start : start + BATCH_ROWS]
            owners = np.where(self._joinable.values[entries], left.lists.owner.values[entries], -1)
            settled = np.ones(len(entries), np.bool_)
            yield from self.probe(LEFT, Half(left.lists.rows, entries), owners[:, None], settled=settled)
        rights, deadlines = right.deadlines.pop(closed)
        if len(lefts) or len(rights):
            yield from self.pad_unmatched(RIGHT, rights, deadlines)
            self.discard(lefts, rights)
