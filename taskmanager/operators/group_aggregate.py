"""GROUP BY without a window."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Flags, Ints, MutableInts, MutableSmalls, Smalls
from tailrace.common.batch import DELETE, INSERT, UPDATE_AFTER, UPDATE_BEFORE, Batch
from tailrace.common.expressions import TRUE, Column
from tailrace.common.kernels import kernel
from tailrace.common.plan.aggregation import Aggregation, GroupAggregate
from tailrace.taskmanager.accumulators import Aggregator
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.state import Numbers, distinct_slots


@runs(GroupAggregate)
class AggregateGroups(Operator):
    """Emits the changelog that taking one row at a time would give.

    For a batch it lays out a table of *versions*: the result of each touched key before the batch, and then the result
    after each row. Every change is then a pair of versions, and the output is one gather.
    """

    def __init__(self, op: GroupAggregate, context: Context) -> None:
        source = context.vertex.inputs[0]
        self._keys = op.keys
        self._emits_before = context.vertex.emits_before
        # With a time to live, an unchanged result is sent too, as in Flink, so that it stays alive downstream.
        self._always_changes = _counts_every_row(op.aggregation) or bool(op.ttl_ms and op.aggregation.results)
        self._groups = context.keyed_state("groups", [source.fields[key].type for key in op.keys], op.ttl_ms)
        self._rows = self._groups.attach("rows", Numbers())
        self._aggregator = Aggregator(op.aggregation, source, context.config, self._groups)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        keys = batch.pick(self._keys)
        slots = self._groups.lookup(keys, batch.size).slots
        touched, places = distinct_slots(slots)
        signs = batch.signs()
        exists, previous = _follow_groups(touched, places, signs, self._rows.values)

        before = self._aggregator.values(touched)
        after = self._aggregator.trace(slots, batch, signs)
        values = [pl.concat(pair, rechunk=True) for pair in zip(before, after, strict=True)]
        versions = self._aggregator.results(values, len(exists))
        rows, chosen, kinds = _changelog(exists, previous, self._changed(versions, previous, signs), self._emits_before)

        if batch.kinds is not None:
            self._groups.release(touched[self._rows.values[touched] == 0])
        if len(rows) == batch.size and batch.kinds is None and not self._emits_before:
            yield Batch([*keys, *(column.slice(len(touched)) for column in versions)], batch.size, kinds)
        else:
            yield Batch([*arrays.gather(keys, rows), *arrays.gather(versions, chosen)], len(rows), kinds)

    def _changed(self, versions: Sequence[pl.Series], previous: Ints, signs: Smalls) -> Flags:
        if self._always_changes:
            return signs.astype(np.bool_)
        changed = np.zeros(len(previous), np.bool_)
        for new, old in zip(versions, arrays.gather(versions, previous), strict=True):
            changed |= new.slice(len(new) - len(old)).ne_missing(old).to_numpy()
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


@kernel
def _changelog(exists: Flags, previous: Ints, changed: Flags, emits_before: bool) -> tuple[Ints, Ints, Smalls]:
    """For each row to emit: the input row that caused it, its version and its kind."""
    size, count = 2 * len(previous), 0
    rows, versions, kinds = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int8)
    for row, old in enumerate(previous):
        new = len(exists) - len(previous) + row
        updated = exists[old] and exists[new] and changed[row]
        if (exists[old] and not exists[new]) or (updated and emits_before):
            rows[count], versions[count], kinds[count] = row, old, UPDATE_BEFORE if updated else DELETE
            count += 1
        if (exists[new] and not exists[old]) or updated:
            rows[count], versions[count], kinds[count] = row, new, UPDATE_AFTER if updated else INSERT
            count += 1
    return rows[:count], versions[:count], kinds[:count]
