"""Ranking the rows of one batch, as integers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import NO_INTS, Ints, MutableInts
from tailrace.common.batch import DELETE, INSERT, UPDATE_AFTER, UPDATE_BEFORE
from tailrace.common.datatypes import DataType
from tailrace.common.kernels import inlined, kernel
from tailrace.common.plan.ranking import Ranking
from tailrace.common.plan.sorting import SortKey
from tailrace.taskmanager.operators.ranking.candidates import Candidates
from tailrace.taskmanager.operators.ranking.changes import emit, emit_update, has_room
from tailrace.taskmanager.state.words import compare

_VACANT = -1


class Contest:
    """Each partition of the batch has a run of *seats* in one array, which hold its best candidates in order."""

    def __init__(
        self,
        op: Ranking,
        types: Sequence[DataType],
        candidates: Candidates,
        places: Ints,
        lengths: Ints,
        emits_before: bool,
    ) -> None:
        """`places` has each row's partition, and `lengths` how many stored rows each partition starts with."""
        self.candidates = candidates
        self._lengths = lengths
        offsets = arrays.offsets_of(np.minimum(lengths + np.bincount(places), op.last))
        self._seats, stored = np.full(offsets[-1], _VACANT), np.arange(lengths.sum())
        self._seats[stored + np.repeat((offsets - arrays.offsets_of(lengths))[:-1], lengths)] = stored
        identity = [SortKey(column) for column in op.identity]
        names = candidates.sort_keys(identity, types) if identity else (NO_INTS, NO_INTS)
        self._arrays = (places, offsets, lengths, self._seats, *candidates.sort_keys(op.order.keys, types), *names)
        self._rules = (op.order.newest_first, op.first - 1, op.last, op.shifts, emits_before)

    def run(self, row: int, table: Ints) -> tuple[int, int]:
        """Seat rows until the table of changes is full. An empty table gets none."""
        return _seat(row, table, *self._arrays, *self._rules)

    def outcome(self) -> tuple[Ints, Ints]:
        """The seated candidates, and how many each partition has."""
        return self._seats[self._seats != _VACANT], self._lengths


@inlined
def _versus(words: Ints, starts: Ints, new: int, old: int) -> int:
    return compare(words, starts[new], starts[old], starts[old + 1])


@kernel
def _seat(
    first_row: int,
    table: MutableInts,
    places: Ints,
    offsets: Ints,
    lengths: MutableInts,
    seats: MutableInts,
    words: Ints,
    starts: Ints,
    names: Ints,
    name_starts: Ints,
    newest_first: bool,
    shown_from: int,
    capacity: int,
    shifts: bool,
    emits_before: bool,
) -> tuple[int, int]:
    count, by_rank, by_row = 0, len(table) > 0 and shifts, len(table) > 0 and not shifts
    for row in range(first_row, len(places)):
        if not has_room(table, count):
            return row, count
        new, base, held = len(starts) - 1 - len(places) + row, offsets[places[row]], lengths[places[row]]
        if held == capacity and _versus(words, starts, new, seats[base + held - 1]) > 0:
            continue

        own = 0 if len(names) else held  # The seat of the row that this one updates, or else the first free one.
        while own < held and _versus(names, name_starts, new, seats[base + own]):
            own += 1
        old = seats[base + own] if own < held else _VACANT
        seat, high = own if old != _VACANT and not _versus(words, starts, new, old) else 0, own
        while seat < high:
            middle = (seat + high) >> 1
            if _versus(words, starts, new, seats[base + middle]) < newest_first:
                high = middle
            else:
                seat = middle + 1
        if seat == capacity:
            continue

        if by_row and old != _VACANT:
            count = emit_update(table, count, old, new, seat, row, emits_before)
        elif by_row:
            if held == capacity:
                count = emit(table, count, DELETE, seats[base + held - 1], held - 1, row)
            count = emit(table, count, INSERT, new, seat, row)
        for position in range(seat, min(own + 1, capacity)):  # Each row hands its seat on.
            shown, pushed = by_rank and position >= shown_from, seats[base + position]
            if shown and emits_before and position < own:
                count = emit(table, count, UPDATE_BEFORE, pushed, position, row)
            # A row's old version goes before its new one comes, so that no key is there twice.
            if by_rank and emits_before and old != _VACANT and position == seat and own >= shown_from:
                count = emit(table, count, UPDATE_BEFORE, old, own, row)
            if shown:
                count = emit(table, count, INSERT if pushed == _VACANT else UPDATE_AFTER, new, position, row)
            seats[base + position], new = new, pushed
        lengths[places[row]] += new == _VACANT
    return len(places), count
