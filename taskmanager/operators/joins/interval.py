"""Joins that bound one side's time by the other's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.plan.join_ops import LEFT, IntervalJoin
from tailrace.common.plan.node import Time
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.joins.base import JoinOperator, held_back
from tailrace.taskmanager.operators.joins.columns import ArrivingRows, Half
from tailrace.taskmanager.operators.joins.pairs import NEVER, Within


@runs(IntervalJoin)
class JoinIntervals(JoinOperator):
    """A row's *deadline* is the latest time of a partner. It is kept until that has passed.

    So a row's partners are those whose deadlines lie from its own time to one interval's length after it. The rows of
    a key are filed in buckets of that length, which puts them all in the row's own bucket and one next to it.
    """

    def __init__(self, op: IntervalJoin, context: Context) -> None:
        super().__init__(op, context, buckets=True)
        self._op = op
        self._by_clock = op.time is Time.PROCTIME
        self._reach_ms = op.upper_ms, -op.lower_ms
        self._span_ms = op.upper_ms - op.lower_ms
        for each in self.sides:
            each.use_deadlines(ordered=each.alone != NEVER)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        joinable, own = self.joinable(batch, side), self.sides[side]
        if self._by_clock:
            now = self.context.subtask.now_ms()
            times = np.full(batch.size, now)
        else:
            now, column = self.context.watermark, batch.columns[self._op.times[side]]
            times, joinable = arrays.integers(column), joinable & arrays.validity(column)
        deadlines = times + self._reach_ms[side]
        buckets = (times if side == LEFT else deadlines) // max(self._span_ms + 1, 1)
        keys, rows = self.key_columns(batch, side), self.columns.stored(batch, side)
        slots = self.slots(_in_buckets(keys, buckets), joinable)
        neighbours = self.known_slots(_in_buckets(keys, buckets + (1 if side == LEFT else -1)), joinable)
        owners = np.column_stack((slots, neighbours) if side == LEFT else (neighbours, slots))

        kept = joinable & (deadlines >= now)
        within = Within(times, self.sides[1 - side].deadlines.values, self._span_ms)
        arriving = Half(ArrivingRows(rows), np.arange(batch.size))
        matches = yield from self.probe(side, arriving, owners, settled=~kept, within=within)
        own.store(slots[kept], rows.filter(kept), matches[kept], deadlines[kept])
        if not kept.all():
            self.free_unused(slots[~kept])
            if own.alone == NEVER:
                self.context.count_late(joinable & ~kept & (times < now) & (matches == 0), times, now)

    def on_watermark(self, watermark: int) -> Iterable[Batch]:
        return () if self._by_clock and watermark < END_OF_TIME else self._expire(watermark)

    def waits_for(self) -> int:
        """Pairs come out at once. Only an outer join holds rows back."""
        padded = [each.deadlines.earliest() for each in self.sides if each.alone != NEVER and not self._by_clock]
        return min(padded, default=END_OF_TIME)

    def output_watermark(self, watermark: int) -> int:
        return watermark if self._by_clock else held_back(watermark, max(0, *self._reach_ms) + self._op.skew_ms + 1)

    def wake_at_ms(self) -> int:
        earliest = min(each.deadlines.earliest() for each in self.sides) if self._by_clock else END_OF_TIME
        return min(earliest + 1, END_OF_TIME)

    def on_clock(self, now_ms: int) -> Iterable[Batch]:
        return self._expire(now_ms)

    def _expire(self, now: int) -> Iterator[Batch]:
        # A partner may still come with the very time of the watermark, as it does under a watermark without delay.
        due = [each.deadlines.pop(max(now - 1, START_OF_TIME)) for each in self.sides]
        if any(len(entries) for entries, _ in due):
            for side, (entries, deadlines) in enumerate(due):
                yield from self.pad_unmatched(side, entries, deadlines)
            self.discard(*(entries for entries, _ in due))


def _in_buckets(keys: Batch, buckets: Ints) -> Batch:
    return keys.with_columns([*keys.columns, arrays.from_numbers(buckets)])
