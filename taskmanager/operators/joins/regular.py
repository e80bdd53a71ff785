"""Joins that keep both inputs, and their result up to date."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from tailrace.common.arrays import Ints, Smalls
from tailrace.common.batch import DELETE, INSERT, Batch
from tailrace.common.plan.join_ops import RIGHT, Join, pads
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.joins.base import JoinOperator, Presence, asks_only_for_key
from tailrace.taskmanager.operators.joins.columns import ArrivingRows, Half
from tailrace.taskmanager.state.row_lists import RetractableRowLists


@runs(Join)
class JoinRows(JoinOperator):
    """A batch changes only its own side's lists, so all of its rows can be paired before any is stored."""

    def __init__(self, op: Join, context: Context) -> None:
        super().__init__(op, context, retractable=[edge.changing for edge in context.vertex.inputs])
        self._op = op
        self._ended: set[int] = set()  # Not state: after a restore, inputs say so again.
        self._presence = None
        if asks_only_for_key(op) and not op.ttl_ms[RIGHT]:
            self._presence = self.state.attach("right rows", Presence())
        for each, ttl_ms in zip(self.sides, op.ttl_ms, strict=True):
            if ttl_ms:
                each.use_deadlines(ordered=False)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        keys, joinable = self.key_columns(batch, side), self.joinable(batch, side)
        awaits_partners = 1 - side not in self._ended
        touched = slots = self.slots(keys, joinable) if awaits_partners else self.known_slots(keys, joinable)
        rows = self.columns.stored(batch, side)
        if self._presence and side == RIGHT:
            turning = self._presence.turning(slots, rows.signs())
            slots, rows = slots[turning], rows.filter(turning)
        own = Half(ArrivingRows(rows), np.arange(rows.size))
        matches = yield from self.probe(side, own, slots[:, None], self._kinds(rows, side))
        if awaits_partners:
            self._store(side, slots, rows, matches)
            if batch.kinds is not None:
                self.free_unused(touched)

    def on_input_end(self, side: int) -> Iterable[Batch]:
        self._ended.add(side)
        return ()

    def wake_at_ms(self) -> int:
        return min(each.deadlines.earliest() for each in self.sides)

    def on_clock(self, now_ms: int) -> Iterable[Batch]:
        """As in Flink, a row that expires takes nothing back."""
        self.discard(*(each.deadlines.pop(now_ms)[0] for each in self.sides))
        return ()

    def _kinds(self, rows: Batch, side: int) -> Smalls | None:
        """The kind of the pairs that each row makes. As in Flink, padding turns updates into inserts and deletes."""
        if rows.kinds is None:
            return None
        kinds, adds = self.kinds_to_emit(rows.kinds), rows.signs() > 0
        if pads(self._op.kind, side):
            kinds = np.where(adds, kinds, np.int8(DELETE))
        return np.where(adds, np.int8(INSERT), kinds) if self._op.kind in ("left", "right", "full") else kinds

    def _store(self, side: int, slots: Ints, rows: Batch, matches: Ints) -> None:
        own, keyed, signs = self.sides[side], slots >= 0, rows.signs()
        kept, ttl_ms = keyed & (signs > 0), self._op.ttl_ms[side]
        added = rows.filter(kept)
        deadlines = np.full(added.size, self.context.subtask.now_ms() + ttl_ms) if ttl_ms else None
        entries = own.store(slots[kept], added, matches[kept], deadlines)
        if isinstance(own.lists, RetractableRowLists):
            own.lists.follow(slots[keyed], rows.filter(keyed).columns, signs[keyed], entries)
