"""Top-N and LIMIT over input that is updated. Any row may move up later, so all are kept."""

from __future__ import annotations

from collections.abc import Iterator

from tailrace.common.arrays import Ints, MutableInts, Smalls
from tailrace.common.batch import DELETE, INSERT, Batch
from tailrace.common.kernels import kernel
from tailrace.common.plan.ranking import Ranking
from tailrace.taskmanager.operators.base import Context, Operator
from tailrace.taskmanager.operators.ranking.changes import changes, emit, emit_update, has_room
from tailrace.taskmanager.state import distinct_slots
from tailrace.taskmanager.state.lists import NONE
from tailrace.taskmanager.state.ranked_rows import RankedRows
from tailrace.taskmanager.state.treap import add_copies, following, kth, rank


class RankChanges(Operator):
    def __init__(self, op: Ranking, context: Context) -> None:
        source = context.vertex.inputs[0]
        self._op = op
        self._rules = (op.first - 1, op.last, op.shifts, context.vertex.emits_before)
        self._keys = context.keyed_state("keys", [source.types[key] for key in op.partition], op.ttl_ms)
        self._ranked = self._keys.attach("rows", RankedRows(source.fields, op.order))

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        slots, ranked = self._keys.lookup(batch.pick(self._op.partition), batch.size).slots, self._ranked
        entries, signs = ranked.entries_of(slots, batch), batch.signs()

        def run(row: int, table: Ints) -> tuple[int, int]:
            return _rerank(row, table, slots, entries, signs, *ranked.ordered.tree(), *self._rules)

        yield from changes(self._op, batch, len(ranked.ordered.entries), run, ranked.rows.take)
        ranked.prune(entries)
        self._keys.release(distinct_slots(slots[ranked.is_empty(slots)])[0])


@kernel
def _rerank(
    first_row: int,
    table: MutableInts,
    slots: Ints,
    entries: Ints,
    signs: Smalls,
    roots: MutableInts,
    nodes: MutableInts,
    words: Ints,
    starts: Ints,
    shown_from: int,
    shown_to: int,
    shifts: bool,
    emits_before: bool,
) -> tuple[int, int]:
    """Changes are read off the tree while it has the row. Without it, each later row stands one position earlier."""
    count = 0
    for row in range(first_row, len(slots)):
        if not has_room(table, count):
            return row, count
        slot, entry, adds = slots[row], entries[row], signs[row] > 0
        if entry == NONE:
            continue
        if adds:
            add_copies(roots, nodes, words, starts, slot, entry, 1)
        position = rank(nodes, entry)
        if shifts:
            position = max(position, shown_from)
            holder = kth(roots, nodes, slot, position) if position < shown_to else NONE
            while holder != NONE and position < shown_to:
                other = following(nodes, holder)
                if other == NONE:
                    count = emit(table, count, INSERT if adds else DELETE, holder, position, row)
                else:
                    old, new = (other, holder) if adds else (holder, other)
                    count = emit_update(table, count, old, new, position, row, emits_before)
                holder, position = other, position + 1
        elif position < shown_to:
            other = kth(roots, nodes, slot, shown_to)
            old, new = (other, entry) if adds else (entry, other)
            if old != NONE:
                count = emit(table, count, DELETE, old, position, row)
            if new != NONE:
                count = emit(table, count, INSERT, new, position, row)
        if not adds:
            add_copies(roots, nodes, words, starts, slot, entry, -1)
    return len(slots), count
