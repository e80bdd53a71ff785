"""Taking the -U rows out of a changelog, and making them for one that has none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Flags, Ints
from tailrace.common.batch import DELETE, UPDATE_BEFORE, Batch
from tailrace.common.kernels import kernel
from tailrace.common.plan.keyed_changes import ChangelogNormalize, DeleteUpdateBefore, DropUpdateBefore
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.operators.versions import changes_between_versions
from tailrace.taskmanager.state import Values, distinct_slots


def _differ(columns: Sequence[pl.Series], rows: Ints, other_rows: Ints) -> Flags:
    differ = np.zeros(len(rows), np.bool_)
    for one, other in zip(arrays.gather(columns, rows), arrays.gather(columns, other_rows), strict=True):
        differ |= one.ne_missing(other).to_numpy()
    return differ


@runs(DropUpdateBefore)
@runs(DeleteUpdateBefore)
class RemoveUpdateBefore(Operator):
    def __init__(self, op: DropUpdateBefore | DeleteUpdateBefore, context: Context) -> None:
        self._op = op

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        kinds = batch.row_kinds().copy()
        deletions = np.flatnonzero(kinds == UPDATE_BEFORE)
        if isinstance(self._op, DropUpdateBefore):
            paired = deletions[deletions + 1 < batch.size]
            deletions = paired[_differ(batch.pick(self._op.keys), paired, paired + 1)]
        kinds[deletions] = DELETE
        if (rows := replace(batch, kinds=kinds).filter(kinds != UPDATE_BEFORE)).size:
            yield rows


@runs(ChangelogNormalize)
class NormalizeChanges(Operator):
    """Keeps the last row of each key. As in `AggregateGroups`, each change is a pair of versions."""

    def __init__(self, op: ChangelogNormalize, context: Context) -> None:
        types = context.vertex.types
        self._op = op
        self._emits_before = context.vertex.emits_before
        self._keys = context.keyed_state("keys", [types[key] for key in op.keys], op.ttl_ms)
        self._rows = self._keys.attach("row", Values(types))

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        slots, new_rows = self._keys.lookup(batch.pick(self._op.keys), batch.size)
        touched, places = distinct_slots(slots)
        versions = [pl.concat(pair) for pair in zip(self._rows.take(touched), batch.columns, strict=True)]
        exists = np.concatenate([np.ones(len(touched), np.bool_), batch.signs() > 0])
        exists[places[new_rows]] = False
        previous, latest = _chain_versions(places, len(touched))
        # With a time to live, an unchanged row is sent too, so that it stays alive downstream.
        changed = _differ(versions, previous, len(touched) + np.arange(batch.size)) | bool(self._op.ttl_ms)
        rows, chosen, kinds = changes_between_versions(exists, previous, changed, self._emits_before)

        alive = exists[latest]
        self._rows.put(touched[alive], arrays.gather(versions, latest[alive]))
        self._keys.release(touched[~alive])
        if len(rows):
            stamps = None if batch.stamps is None else batch.stamps[rows]
            yield Batch(arrays.gather(versions, chosen), len(rows), kinds, stamps)


@kernel
def _chain_versions(places: Ints, keys: int) -> tuple[Ints, Ints]:
    """The version before each row, and the last version of each key."""
    previous, latest = np.empty(len(places), np.int64), np.arange(keys)
    for row, place in enumerate(places):
        previous[row], latest[place] = latest[place], keys + row
    return previous, latest
