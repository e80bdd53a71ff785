"""Top-N and LIMIT over input that only appends, or whose rows only move up."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Ints, MutableInts
from tailrace.common.batch import Batch
from tailrace.common.kernels import kernel
from tailrace.common.plan.ranking import Ranking
from tailrace.taskmanager.operators.base import Context, Operator
from tailrace.taskmanager.operators.ranking.podium import Podium
from tailrace.taskmanager.state import Numbers


class KeepTop(Operator):
    def __init__(self, op: Ranking, context: Context) -> None:
        types = context.vertex.inputs[0].types
        self._partition = op.partition
        self._emits_before = context.vertex.emits_before
        self._keys = context.keyed_state("keys", [types[key] for key in op.partition], op.ttl_ms)
        self._podium = self._keys.attach("top", Podium(op, types))

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        if batch.kinds is not None:  # -U rows that were sent for the sake of another consumer.
            batch = batch.filter(batch.signs() > 0)
        if batch.size:
            slots = self._keys.lookup(batch.pick(self._partition), batch.size).slots
            yield from self._podium.offer_and_tell(slots, batch, self._emits_before)


class KeepFirst(Operator):
    """The first rows to arrive, for which a count is all the state it takes."""

    def __init__(self, op: Ranking, context: Context) -> None:
        types = context.vertex.inputs[0].types
        self._op = op
        self._keys = context.keyed_state("keys", [types[key] for key in op.partition], op.ttl_ms)
        self._counts = self._keys.attach("count", Numbers())

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        op = self._op
        if op.ttl_ms and len(self._keys):  # A row that is turned away does not prolong its key's life.
            known = self._keys.find(batch.pick(op.partition), batch.size)
            batch = batch.filter((known < 0) | (self._counts.values[known] < op.last))
        slots = self._keys.lookup(batch.pick(op.partition), batch.size).slots
        ranks = _count(slots, self._counts.values)
        shown = (op.first <= ranks) & (ranks <= op.last)
        if shown.any():
            numbers = [arrays.from_numbers(ranks)] if op.numbered else []
            yield batch.with_columns([*batch.columns, *numbers]).filter(shown)


@kernel
def _count(slots: Ints, counts: MutableInts) -> Ints:
    ranks = np.empty(len(slots), np.int64)
    for row, slot in enumerate(slots):
        ranks[row] = counts[slot] = counts[slot] + 1
    return ranks
