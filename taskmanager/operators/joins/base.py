"""What all joins do: find a row's key, store it, pair it with the other input, and let it go."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence

import numpy as np

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import NO_INTS, Flags, Ints, MutableInts, Smalls
from tailrace.common.batch import DELETE, END_OF_TIME, START_OF_TIME, UPDATE_BEFORE, Batch
from tailrace.common.expressions import TRUE
from tailrace.common.kernels import kernel
from tailrace.common.plan.join_ops import LEFT, RIGHT, BaseJoin
from tailrace.taskmanager.operators.base import Context, Operator
from tailrace.taskmanager.operators.joins import pairs
from tailrace.taskmanager.operators.joins.columns import Half, JoinColumns, left_first
from tailrace.taskmanager.operators.joins.pairs import LATER, NEVER, Within
from tailrace.taskmanager.state import Numbers, Timers, distinct_slots
from tailrace.taskmanager.state.arrivals import Arrivals
from tailrace.taskmanager.state.row_lists import RetractableRowLists, RowLists

_ANY_TIME = Within()


class Side:
    """The stored rows of one input. A part that the join has no use for stays unattached, and so costs nothing."""

    def __init__(self, lists: RowLists, alone: int) -> None:
        self.lists = lists
        self.alone = alone
        self.matches, self.deadlines, self.arrivals = Numbers(), Timers(), Arrivals()
        if alone != NEVER:
            lists.entries.attach("matches", self.matches)

    def use_deadlines(self, ordered: bool) -> None:
        self.lists.entries.attach("deadline", self.deadlines)
        if ordered:
            self.lists.entries.attach("arrival", self.arrivals)

    def store(self, slots: Ints, rows: Batch, matches: Ints | None = None, deadlines: Ints | None = None) -> Ints:
        entries = self.lists.add(slots, rows.columns)
        if matches is not None and self.alone != NEVER:
            self.matches.values[entries] = matches
        if deadlines is not None:
            self.deadlines.advance(entries, deadlines)
        if "arrival" in self.lists.entries.parts:
            self.arrivals.record(entries)
        return entries

    def pop_in_order(self, now: int) -> tuple[Ints, Ints]:
        """The entries that are due and their deadlines, by deadline and then by arrival."""
        entries, times = self.deadlines.pop(now)
        order = self.arrivals.order(entries, times)
        return entries[order], times[order]


class JoinOperator(Operator):
    def __init__(
        self, op: BaseJoin, context: Context, retractable: Sequence[bool] = (False, False), buckets: bool = False
    ) -> None:
        """With `buckets`, each key is followed by a number."""
        self.context = context
        self.columns = JoinColumns(op, context)
        self._keys = op.keys
        self._shows_pairs = op.kind not in ("semi", "anti")
        key_types = [context.vertex.inputs[LEFT].types[column] for column in op.shuffle_keys(LEFT)]
        self.state = context.keyed_state("rows", key_types + [t.BIGINT] * buckets)
        self.sides = []
        for side, (name, types) in enumerate(zip(("left", "right"), self.columns.stored_types, strict=True)):
            lists = RetractableRowLists(types, self.columns.row_keys[side]) if retractable[side] else RowLists(types)
            self.sides.append(Side(self.state.attach(name, lists), pairs.shown_alone(op.kind, side)))

    def key_columns(self, batch: Batch, side: int) -> Batch:
        return Batch(batch.pick([key.columns[side] for key in self._keys]), batch.size)

    def joinable(self, batch: Batch, side: int) -> Flags:
        """A NULL key matches nothing, unless it is compared with IS NOT DISTINCT FROM."""
        joinable = np.ones(batch.size, np.bool_)
        for key in self._keys:
            if not key.null_safe and (column := batch.columns[key.columns[side]]).null_count():
                joinable &= arrays.validity(column)
        return joinable

    def slots(self, keys: Batch, wanted: Flags) -> Ints:
        """The slot of each wanted key, and -1 for the others."""
        if wanted.all():
            return self.state.lookup(keys.columns, keys.size).slots
        slots, keys = np.full(keys.size, -1), keys.filter(wanted)
        slots[wanted] = self.state.lookup(keys.columns, keys.size).slots
        return slots

    def known_slots(self, keys: Batch, wanted: Flags) -> Ints:
        """The same, with -1 for a new key too."""
        slots = self.state.find(keys.columns, keys.size)
        return slots if wanted.all() else np.where(wanted, slots, -1)

    def probe(
        self,
        side: int,
        own: Half,
        owners: Ints,
        kinds: Smalls | None = None,
        settled: Flags | None = None,
        within: Within = _ANY_TIME,
    ) -> Generator[Batch, None, Ints]:
        """Emit what follows from pairing rows with the other side's lists, and return how many matches each had.

        `owners` has a line of slots for each row. With `settled`, the output is only appended to: those rows can have
        no more partners, and all others, like the stored ones, are not shown alone yet.
        """
        other, size = self.sides[1 - side], len(own.rows)
        alone = self.sides[side].alone, other.alone if settled is None or other.alone == NEVER else LATER
        kinds = np.zeros(size, np.int8) if kinds is None else kinds
        counted, settled = alone != (NEVER, NEVER), np.ones(size, np.bool_) if settled is None else settled
        matches = np.zeros(size, np.int64)

        def halves(rows: Ints, entries: Ints) -> tuple[Half, Half]:
            chosen = np.where(rows < 0, -1, own.rows[rows]) if counted else own.rows[rows]
            return left_first(side, Half(own.source, chosen), Half(other.lists.rows, entries))

        for rows, entries, finished in pairs.candidates(owners, other.lists, within):
            if self.columns.has_condition and len(rows):
                met = self.columns.meeting(*halves(rows, entries))
                rows, entries = rows[met], entries[met]
            if counted:
                counts = matches, other.matches.values
                rows, entries, emitted = pairs.changes(
                    rows, entries, finished.start, finished.stop, kinds, settled, *counts, *alone, self._shows_pairs
                )
            else:
                matches[rows], emitted = 1, kinds[rows]
            yield from self.columns.emit(*halves(rows, entries), emitted)
        return matches

    def pad_unmatched(self, side: int, entries: Ints, times: Ints) -> Iterator[Batch]:
        """Emit those of these stored rows that an outer join still owes, in order of time."""
        own, other = self.sides[side], self.sides[1 - side]
        if own.alone != NEVER:
            unmatched = own.matches.values[entries] == 0
            entries = entries[unmatched][own.arrivals.order(entries[unmatched], times[unmatched])]
            padding = Half(other.lists.rows, np.full(len(entries), -1))
            yield from self.columns.emit(*left_first(side, Half(own.lists.rows, entries), padding))

    def discard(self, left: Ints = NO_INTS, right: Ints = NO_INTS) -> None:
        """Remove stored rows, and the keys that this leaves without any."""
        owners = [each.lists.owner.values[entries] for each, entries in zip(self.sides, (left, right), strict=True)]
        for each, entries in zip(self.sides, (left, right), strict=True):
            each.lists.remove(entries)
        self.free_unused(np.concatenate(owners))

    def free_unused(self, slots: Ints) -> None:
        slots = slots[slots >= 0]
        unused = self.sides[LEFT].lists.is_empty(slots) & self.sides[RIGHT].lists.is_empty(slots)
        self.state.release(distinct_slots(slots[unused])[0])

    def kinds_to_emit(self, kinds: Smalls) -> Smalls:
        """Where no -U is wanted, a -D has to stand in: the +U that follows may not have the same partners."""
        return kinds if self.context.vertex.emits_before else np.where(kinds == UPDATE_BEFORE, np.int8(DELETE), kinds)


def held_back(watermark: int, delay_ms: int) -> int:
    return watermark if watermark == END_OF_TIME else max(watermark - delay_ms, START_OF_TIME)


def asks_only_for_key(op: BaseJoin) -> bool:
    """Whether one right row under a key is as good as many."""
    return op.kind in ("semi", "anti") and op.condition == TRUE


class Presence(Numbers):
    """Counts the rows of each key."""

    def turning(self, slots: Ints, signs: Smalls) -> Flags:
        """The rows that are the first of their key, or take back its last."""
        return _turning(slots, signs, self.values)


@kernel
def _turning(slots: Ints, signs: Smalls, counts: MutableInts) -> Flags:
    turning = np.zeros(len(slots), np.bool_)
    for row, slot in enumerate(slots):
        if slot >= 0 and counts[slot] + signs[row] >= 0:
            turning[row] = counts[slot] == (0 if signs[row] > 0 else 1)
            counts[slot] += signs[row]
    return turning
