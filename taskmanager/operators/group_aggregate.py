"""GROUP BY without a window."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays, physical
from tailrace.common.arrays import Flags, Ints, MutableInts, MutableSmalls, Smalls
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.expressions import TRUE, Column
from tailrace.common.kernels import kernel
from tailrace.common.plan.aggregation import MINI_BATCH, Aggregation, GroupAggregate
from tailrace.taskmanager.accumulators import Aggregator
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.operators.versions import changes_between_versions
from tailrace.taskmanager.state import Numbers, distinct_slots

_LIST_PIECE_ROWS = 2048
_LIST_PIECE_BYTES = 8 << 20


@runs(GroupAggregate)
class AggregateGroups(Operator):
    """Emits the changelog that taking one row at a time would give (see `versions.py`), unless told to collapse it."""

    def __init__(self, op: GroupAggregate, context: Context) -> None:
        source = context.vertex.inputs[0]
        self._keys = op.keys
        self._emits_before = context.vertex.emits_before
        self._collapses = MINI_BATCH.read(context.config)
        counts_each_change = _counts_every_row(op.aggregation) and not self._collapses
        # With a time to live, an unchanged result is sent too, as in Flink, so that it stays alive downstream.
        self._always_changes = counts_each_change or bool(op.ttl_ms and op.aggregation.results)
        self._groups = context.keyed_state("groups", [source.fields[key].type for key in op.keys], op.ttl_ms)
        self._rows = self._groups.attach("rows", Numbers())
        self._aggregator = Aggregator(op.aggregation, source, context.config, self._groups)
        # Each version of a list is a whole copy, so a batch of one hot key would take quadratic memory.
        nested = any(physical.dtype(each.type).is_nested() for each in op.aggregation.accumulations)
        self._has_lists = nested and not self._collapses
        self._piece_rows = 64 if self._has_lists else BATCH_ROWS

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        done = 0
        while done < batch.size:
            piece = batch.slice(done, self._piece_rows) if done or batch.size > self._piece_rows else batch
            done += piece.size
            yield self._changes(piece)

    def _changes(self, batch: Batch) -> Batch:
        keys = batch.pick(self._keys)
        slots = self._groups.lookup(keys, batch.size).slots
        touched, places = distinct_slots(slots)
        signs = batch.signs()
        exists, previous = _follow_groups(touched, places, signs, self._rows.values)

        before = self._aggregator.values(touched)
        if self._collapses:  # From here on, one row stands for all of its key's.
            self._aggregator.add(slots, batch, signs)
            after = self._aggregator.values(touched)
            previous, signs = np.arange(len(touched)), np.ones(len(touched), np.int8)
            exists = np.concatenate([exists[: len(touched)], self._rows.values[touched] > 0])
            some_rows = np.empty_like(touched)
            some_rows[places] = np.arange(batch.size)
            keys = arrays.gather(keys, some_rows)
        else:
            after = self._aggregator.trace(slots, batch, signs)
        if self._has_lists:
            bytes_per_row = Batch(after, batch.size).bytes_held() // batch.size
            self._piece_rows = max(1, min(2 * self._piece_rows, _LIST_PIECE_ROWS, _LIST_PIECE_BYTES // bytes_per_row))
        values = [pl.concat(pair, rechunk=True) for pair in zip(before, after, strict=True)]
        versions = self._aggregator.results(values, len(exists))
        rows, chosen, kinds = changes_between_versions(
            exists, previous, self._changed(versions, previous, signs), self._emits_before
        )

        if batch.kinds is not None:
            self._groups.release(touched[self._rows.values[touched] == 0])
        if len(rows) == len(previous) and batch.kinds is None and not self._emits_before:
            return Batch([*keys, *(column.slice(len(touched)) for column in versions)], len(rows), kinds)
        return Batch([*arrays.gather(keys, rows), *arrays.gather(versions, chosen)], len(rows), kinds)

    def _changed(self, versions: Sequence[pl.Series], previous: Ints, signs: Smalls) -> Flags:
        if self._always_changes:
            return signs.astype(np.bool_)
        changed = np.zeros(len(previous), np.bool_)
        for new, old in zip(versions, arrays.gather(versions, previous), strict=True):
            changed |= arrays.differ(new.slice(len(new) - len(old)), old)
        return changed


def _counts_every_row(aggregation: Aggregation) -> bool:
    shown = (aggregation.accumulations[result.index] for result in aggregation.results if isinstance(result, Column))
    return any(each.accumulator == "count" and not each.args and each.condition == TRUE for each in shown)


@kernel
def _follow_groups(touched: Ints, places: Ints, signs: MutableSmalls, row_counts: MutableInts) -> tuple[Flags, Ints]:
    """Whether the group exists in each version, and the version before each row.

    As in Flink, a retraction from an empty group is ignored: its sign becomes 0.
    """
    exists, previous = np.empty(len(touched) + len(places), np.bool_), np.empty(len(places), np.int64)
    latest = np.arange(len(touched))
    for place, slot in enumerate(touched):
        exists[place] = row_counts[slot] > 0
    for row, place in enumerate(places):
        slot = touched[place]
        if row_counts[slot] + signs[row] < 0:
            signs[row] = 0
        row_counts[slot] += signs[row]
        exists[len(touched) + row] = row_counts[slot] > 0
        previous[row], latest[place] = latest[place], len(touched) + row
    return exists, previous
