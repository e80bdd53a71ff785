"""INTERSECT and EXCEPT."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tailrace.common.arrays import Ints, MutableInts, Smalls
from tailrace.common.batch import DELETE, INSERT, Batch
from tailrace.common.kernels import kernel
from tailrace.common.plan.set_operations import SetOperation
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.state import Numbers, distinct_slots


@runs(SetOperation)
class CompareCounts(Operator):
    """A row of either input changes the result by one copy of itself at most."""

    def __init__(self, op: SetOperation, context: Context) -> None:
        self._op = op
        self._rows = context.keyed_state("rows", context.vertex.types, op.ttl_ms)
        self._counts = [self._rows.attach(name, Numbers()) for name in ("left", "right")]

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        slots = self._rows.lookup(batch.columns, batch.size).slots
        own, other = self._counts[side].values, self._counts[1 - side].values
        gained = np.diff(self._copies(_count(slots, batch.signs(), own).reshape(2, -1), other[slots], side), axis=0)[0]
        if batch.kinds is not None:
            touched, _ = distinct_slots(slots)
            self._rows.release(touched[(own[touched] == 0) & (other[touched] == 0)])
        if gained.any():
            kinds = np.where(gained < 0, DELETE, INSERT).astype(np.int8) if gained.min() < 0 else None
            yield Batch(batch.columns, batch.size, kinds).filter(gained != 0)

    def _copies(self, own: Ints, other: Ints, side: int) -> Ints:
        left, right = (other, own) if side else (own, other)
        if not self._op.keeps_duplicates:
            left, right = np.minimum(left, 1), np.minimum(right, 1)
        return np.minimum(left, right) if self._op.kind == "INTERSECT" else np.maximum(left - right, 0)


@kernel
def _count(slots: Ints, signs: Smalls, counts: MutableInts) -> Ints:
    """The count before each row, and then the count after each. Retracting a row that is not there does nothing."""
    seen = np.empty(2 * len(slots), np.int64)
    for row, slot in enumerate(slots):
        seen[row] = counts[slot]
        counts[slot] = max(counts[slot] + signs[row], 0)
        seen[len(slots) + row] = counts[slot]
    return seen
