"""FOR SYSTEM_TIME AS OF."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import BATCH_ROWS, DELETE, UPDATE_BEFORE, Batch
from tailrace.common.kernels import kernel
from tailrace.common.plan.join_ops import LEFT, RIGHT, TemporalJoin
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.joins.base import JoinOperator, held_back
from tailrace.taskmanager.operators.joins.columns import Half
from tailrace.taskmanager.state import Numbers, distinct_slots
from tailrace.taskmanager.state.lists import NONE
from tailrace.taskmanager.state.timers import NEVER


@runs(TemporalJoin)
class JoinVersions(JoinOperator):
    """Left rows and right versions both wait for the watermark, and are then played through in order of time.

    Of the versions behind the watermark only the one in force is kept: first in its key's list, without a deadline.
    """

    def __init__(self, op: TemporalJoin, context: Context) -> None:
        super().__init__(op, context)
        self._op = op
        self._kinds = [each.lists.entries.attach("kind", Numbers()) for each in self.sides]
        self._since = self.sides[RIGHT].lists.entries.attach("since", Numbers())
        self._behind_ms = self.sides[LEFT].lists.entries.attach("late", Numbers())
        for each in self.sides:
            each.use_deadlines(ordered=True)

    def on_batch(self, batch: Batch, side: int) -> Iterable[Batch]:
        if side == RIGHT:
            batch = batch.filter(self.joinable(batch, side) & (batch.row_kinds() != UPDATE_BEFORE))
        slots = self.state.lookup(self.key_columns(batch, side).columns, batch.size).slots
        times = arrays.integers(batch.columns[self._op.times[side]])
        entries = self.sides[side].store(slots, self.columns.stored(batch, side), deadlines=times)
        self._kinds[side].values[entries] = batch.row_kinds()
        if side == RIGHT:
            self._since.values[entries] = times
        else:
            self._behind_ms.values[entries] = np.maximum(times, self.context.watermark) - times
        return ()

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        left, right = self.sides
        rows, times = left.pop_in_order(watermark)
        new_versions, _ = right.deadlines.pop(watermark)
        if not len(rows) and not len(new_versions):
            return
        owners = left.lists.owner.values[rows]
        versions = self._with_those_in_force(new_versions, owners)
        keys, places = distinct_slots(np.concatenate([owners, right.lists.owner.values[versions]]))
        chosen, latest = _as_of(
            places[: len(rows)], times, versions, places[len(rows) :], self._since.values[versions], len(keys)
        )
        found = self._unless_deleted(chosen)
        for start in range(0, len(rows), BATCH_ROWS):
            yield from self._emit(rows[start : start + BATCH_ROWS], found[start : start + BATCH_ROWS])
        in_force = self._unless_deleted(latest)
        in_force = in_force[in_force != NONE]
        right.lists.move_to_front(in_force)
        self.discard(rows, np.setdiff1d(versions, in_force, assume_unique=True))

    def waits_for(self) -> int:
        return self.sides[LEFT].deadlines.earliest()

    def output_watermark(self, watermark: int) -> int:
        return held_back(watermark, self._op.skew_ms)

    def _with_those_in_force(self, new_versions: Ints, asked_keys: Ints) -> Ints:
        """All versions behind the watermark of the keys that are changed or asked for, in order of time."""
        right = self.sides[RIGHT]
        firsts = right.lists.first.values[np.concatenate([asked_keys, right.lists.owner.values[new_versions]])]
        firsts = firsts[firsts != NONE]
        versions, _ = distinct_slots(np.concatenate([firsts[right.deadlines.values[firsts] == NEVER], new_versions]))
        return versions[right.arrivals.order(versions, self._since.values[versions])]

    def _unless_deleted(self, versions: Ints) -> Ints:
        known = np.flatnonzero(versions != NONE)
        versions[known[self._kinds[RIGHT].values[versions[known]] == DELETE]] = NONE
        return versions

    def _emit(self, rows: Ints, versions: Ints) -> Iterator[Batch]:
        left, right = (each.lists.rows for each in self.sides)
        known = np.flatnonzero(versions != NONE)
        if self._op.kind == "inner":
            behind_ms = self._behind_ms.values[rows[versions == NONE]]
            self.context.count_late(behind_ms > 0, -behind_ms, 0)
        if self.columns.has_condition and len(known):
            versions[known[~self.columns.meeting(Half(left, rows[known]), Half(right, versions[known]))]] = NONE
        if self._op.kind == "inner":
            rows, versions = rows[versions != NONE], versions[versions != NONE]
        kinds = self.kinds_to_emit(self._kinds[LEFT].values[rows].astype(np.int8))
        return self.columns.emit(Half(left, rows), Half(right, versions), kinds)


@kernel
def _as_of(
    row_keys: Ints, row_times: Ints, versions: Ints, version_keys: Ints, since: Ints, key_count: int
) -> tuple[Ints, Ints]:
    """The version that each row meets, and each key's last. Rows and versions are both in order of time."""
    chosen, latest, passed = np.empty(len(row_keys), np.int64), np.full(key_count, NONE), 0
    for row in range(len(row_keys) + 1):
        while passed < len(versions) and (row == len(row_keys) or since[passed] <= row_times[row]):
            latest[version_keys[passed]] = versions[passed]
            passed += 1
        if row < len(row_keys):
            chosen[row] = latest[row_keys[row]]
    return chosen, latest
