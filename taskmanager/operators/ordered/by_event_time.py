"""ORDER BY and OVER in event time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Flags, Ints, MutableFlags, MutableInts
from tailrace.common.batch import END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.kernels import kernel
from tailrace.common.plan.over import Over
from tailrace.common.plan.sorting import Sort, SortKey
from tailrace.taskmanager.operators.base import Context, Operator
from tailrace.taskmanager.operators.ordered.backlog import Backlog
from tailrace.taskmanager.operators.ordered.forgetting import Forgetting
from tailrace.taskmanager.operators.ordered.frames import Frames
from tailrace.taskmanager.state import Numbers


class _Released(NamedTuple):
    slots: Ints
    rows: Batch
    times: Ints
    restarts: Flags


class _Timeline:
    """Releases the rows of each partition in the order of their time.

    As in Flink, a row that is behind the watermark falls due when that next moves, and is dropped only if its partition
    has gone past its time by then.
    """

    def __init__(
        self, context: Context, partition: Sequence[int], order: Sequence[SortKey], ttl_ms: int, reach_ms: int | None
    ) -> None:
        types, forgets = context.vertex.inputs[0].types, reach_ms is not None
        self._context = context
        self._partition = partition
        self._width = len(types)
        self.time = order[0].column
        self._backlog = Backlog(context, types + [t.BIGINT] * forgets, partition, order)
        self.partitions = context.keyed_state("partitions", [types[key] for key in partition], 0 if forgets else ttl_ms)
        self._last_time = self.partitions.attach("last time", Numbers(START_OF_TIME))
        self._last_due = self.partitions.attach("last due", Numbers(START_OF_TIME))
        self._forgetting = None if reach_ms is None else Forgetting(self.partitions, self.time, reach_ms)

    def hold(self, batch: Batch) -> None:
        times = arrays.integers(batch.columns[self.time])
        next_move = np.minimum(batch.watermarks(self._context.watermark), END_OF_TIME - 2) + 1
        if self._forgetting:
            self._backlog.hold(*self._forgetting.on_arrival(self._slots(batch), batch, times, next_move))
        else:
            self._backlog.hold(batch, np.maximum(times, next_move))

    def release(self, watermark: int) -> Iterator[_Released]:
        for held, due in self._backlog.release(watermark):
            slots, times = self._slots(held), arrays.integers(held.columns[self.time])
            if self._forgetting:
                is_row, late, restarts = self._forgetting.on_release(slots, held, times, due)
            else:
                is_row, late, restarts = np.ones(held.size, np.bool_), *np.zeros((2, held.size), np.bool_)
            kept = is_row & ~late
            _keep_order(slots, times, due, restarts, kept, self._last_time.values, self._last_due.values)
            self._context.count_late(is_row & ~kept, times, due - 1)
            if kept.any():
                # A row that was behind the watermark here is just as far behind it downstream.
                stamps = np.where(behind, due - 1, START_OF_TIME) if (behind := due > times).any() else None
                rows = Batch(held.columns[: self._width], held.size, None, stamps).filter(kept)
                yield _Released(slots[kept], rows, times[kept], restarts[kept])
        if self._forgetting:
            self._forgetting.forget(watermark)

    def waits_for(self) -> int:
        return self._backlog.timers.earliest()

    def _slots(self, batch: Batch) -> Ints:
        return self.partitions.lookup(batch.pick(self._partition), batch.size).slots


class SortByEventTime(Operator):
    def __init__(self, op: Sort, context: Context) -> None:
        self._timeline = _Timeline(context, (), op.order, 0, None)

    def on_batch(self, batch: Batch, side: int) -> tuple[()]:
        self._timeline.hold(batch)
        return ()

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        for released in self._timeline.release(watermark):
            yield from released.rows.in_pieces()

    def waits_for(self) -> int:
        return self._timeline.waits_for()


class OverByEventTime(Operator):
    def __init__(self, op: Over, context: Context) -> None:
        self._context = context
        self._slides = op.frame.slides
        self._timeline = _Timeline(context, op.partition, op.order, op.ttl_ms, op.frame.reach_ms)
        self._frames = Frames(op, context, self._timeline.partitions)

    def on_batch(self, batch: Batch, side: int) -> tuple[()]:
        if not self._slides:  # Here Flink gives a row behind the watermark no second chance.
            times = arrays.integers(batch.columns[self._timeline.time])
            in_time = times > (watermarks := batch.watermarks(self._context.watermark))
            self._context.count_late(~in_time, times, watermarks)
            batch = batch.filter(in_time)
        self._timeline.hold(batch)
        return ()

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        for released in self._timeline.release(watermark):
            yield from self._frames.advance(*released).in_pieces()

    def waits_for(self) -> int:
        return self._timeline.waits_for()


@kernel
def _keep_order(
    slots: Ints,
    times: Ints,
    due: Ints,
    restarts: Flags,
    kept: MutableFlags,
    last_time: MutableInts,
    last_due: MutableInts,
) -> None:
    """Strike the rows whose time has been released before."""
    for row, slot in enumerate(slots):
        ties = times[row] == last_time[slot] and due[row] == last_due[slot]
        kept[row] &= restarts[row] or ties or times[row] > last_time[slot]
        if kept[row]:
            last_time[slot], last_due[slot] = times[row], due[row]
