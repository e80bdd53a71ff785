"""ORDER BY and OVER in processing time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tailrace.common.batch import END_OF_TIME, Batch
from tailrace.common.plan.over import Over
from tailrace.common.plan.sorting import Sort
from tailrace.taskmanager.operators.base import Context, Operator
from tailrace.taskmanager.operators.ordered.backlog import Backlog
from tailrace.taskmanager.operators.ordered.frames import Frames


class SortByClock(Operator):
    """Sorts the rows of each millisecond by the other keys."""

    def __init__(self, op: Sort, context: Context) -> None:
        self._now_ms = context.subtask.now_ms
        self._backlog = Backlog(context, context.vertex.inputs[0].types, (), op.order[1:])

    def on_batch(self, batch: Batch, side: int) -> tuple[()]:
        self._backlog.hold(batch, np.full(batch.size, self._now_ms() + 1))
        return ()

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        return self.on_clock(watermark if watermark == END_OF_TIME else self._now_ms())

    def wake_at_ms(self) -> int:
        return self._backlog.timers.earliest()

    def on_clock(self, now_ms: int) -> Iterator[Batch]:
        for rows, _ in self._backlog.release(now_ms):
            yield from rows.in_pieces()


class OverByArrival(Operator):
    def __init__(self, op: Over, context: Context) -> None:
        types, reach = context.vertex.inputs[0].types, op.frame.reach_ms
        self._partition = op.partition
        self._now_ms = context.subtask.now_ms
        ttl_ms = op.ttl_ms if reach is None else reach + 1
        self._partitions = context.keyed_state("partitions", [types[key] for key in op.partition], ttl_ms)
        self._frames = Frames(op, context, self._partitions)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        slots = self._partitions.lookup(batch.pick(self._partition), batch.size).slots
        yield self._frames.advance(slots, batch, np.full(batch.size, self._now_ms()))
