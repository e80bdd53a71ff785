"""OVER by a column that is no time attribute, where a row changes the results of all that sort after it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Ints, MutableInts, Smalls
from tailrace.common.batch import BATCH_ROWS, DELETE, UPDATE_AFTER, UPDATE_BEFORE, Batch
from tailrace.common.kernels import kernel
from tailrace.common.plan.over import Over
from tailrace.common.plan.ranking import RankOrder
from tailrace.common.plan.sorting import key_columns
from tailrace.taskmanager.operators.base import Context, Operator
from tailrace.taskmanager.operators.ordered.frames import Frames
from tailrace.taskmanager.operators.ordered.ties import number_ties
from tailrace.taskmanager.state import Slots, distinct_slots
from tailrace.taskmanager.state.lists import NONE
from tailrace.taskmanager.state.ranked_rows import RankedRows
from tailrace.taskmanager.state.treap import add_copies, following, least, size


class OverByValue(Operator):
    """Computes two *versions* of a row's partition, with the row and without it, and emits the difference.

    So a row costs as much as its partition is long, as in Flink.
    """

    def __init__(self, op: Over, context: Context) -> None:
        source = context.vertex.inputs[0]
        self._partition = op.partition
        self._sort_columns = key_columns(op.order)
        self._emits_before = context.vertex.emits_before
        self._keys = context.keyed_state("partitions", [source.types[key] for key in op.partition], op.ttl_ms)
        self._ranked = self._keys.attach("rows", RankedRows(source.fields, RankOrder(op.order)))
        self._versions = Slots()
        self._frames = Frames(op, context, self._versions)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        slots, ranked = self._keys.lookup(batch.pick(self._partition), batch.size).slots, self._ranked
        entries = ranked.entries_of(slots, batch)
        waiting, kinds = np.flatnonzero(entries != NONE), batch.row_kinds()
        while len(waiting):
            listed, lengths = _list_versions(waiting, slots, entries, kinds, *ranked.ordered.tree())
            done, waiting = np.split(waiting, [len(lengths) // 2])
            yield from self._differences(listed, lengths, entries[done], kinds[done]).in_pieces()
        ranked.prune(entries)
        self._keys.release(distinct_slots(slots[ranked.is_empty(slots)])[0])

    def _differences(self, listed: Ints, lengths: Ints, changed: Ints, kinds: Smalls) -> Batch:
        versions = self._versions.allocate(len(lengths))
        rows, slots = Batch(self._ranked.rows.take(listed), len(listed)), np.repeat(versions, lengths)
        ties = number_ties(slots, rows.pick(self._sort_columns)) if self._frames.includes_ties else np.arange(rows.size)
        results = self._frames.advance(slots, rows, ties)
        self._versions.release(versions)
        chosen, kinds = _changelog(listed, arrays.offsets_of(lengths), ties, changed, kinds, self._emits_before)
        return Batch(arrays.gather(results.columns, chosen), len(chosen), kinds)


@kernel
def _list_versions(
    rows: Ints,
    slots: Ints,
    entries: Ints,
    kinds: Smalls,
    roots: MutableInts,
    nodes: MutableInts,
    words: Ints,
    starts: Ints,
) -> tuple[Ints, Ints]:
    """Apply as many rows as fill a batch. For each, list its partition with it, then without; and give both lengths."""
    listed = np.empty(max(BATCH_ROWS, 2 * size(roots, nodes, slots[rows[0]]) + 1), np.int64)
    lengths, count, done = np.empty(2 * len(rows), np.int64), 0, 0
    for row in rows:
        slot, entry, adds = slots[row], entries[row], kinds[row] % 2 == 0
        length = size(roots, nodes, slot) + adds
        if count + 2 * length - 1 > len(listed):
            break
        if adds:
            add_copies(roots, nodes, words, starts, slot, entry, 1)
        member, without = least(roots, nodes, slot), count + length
        for at in range(count, count + length):
            listed[at] = member
            if member != entry:
                listed[without] = member
                without += 1
            member = following(nodes, member)
        if not adds:
            add_copies(roots, nodes, words, starts, slot, entry, -1)
        lengths[2 * done], lengths[2 * done + 1] = length, length - 1
        count, done = without, done + 1
    return listed[:count], lengths[: 2 * done]


@kernel
def _changelog(
    listed: Ints, offsets: Ints, ties: Ints, changed: Ints, causes: Smalls, emits_before: bool
) -> tuple[Ints, Smalls]:
    """As in Flink, every row whose frame has changed is updated, even if its result stays the same."""
    chosen, kinds, count = np.empty(len(listed), np.int64), np.empty(len(listed), np.int8), 0
    for row, entry in enumerate(changed):
        start, end, adds = offsets[2 * row], offsets[2 * row + 1], causes[row] % 2 == 0
        own = start
        while listed[own] != entry:
            own += 1
        for at in range(start, end):
            if at == own:
                chosen[count], kinds[count] = at, causes[row] if adds else DELETE
                count += 1
            elif ties[at] >= ties[own]:
                without = end + at - start - (at > own)
                if emits_before:
                    chosen[count], kinds[count] = without if adds else at, UPDATE_BEFORE
                    count += 1
                chosen[count], kinds[count] = at if adds else without, UPDATE_AFTER
                count += 1
    return chosen[:count], kinds[:count]
