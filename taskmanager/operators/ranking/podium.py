"""The best few rows of each slot, for input that only appends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import NO_INTS, Ints, MutableInts
from tailrace.common.batch import BATCH_ROWS, DELETE, INSERT, Batch
from tailrace.common.datatypes import DataType
from tailrace.common.kernels import inlined, kernel
from tailrace.common.plan.ranking import Ranking
from tailrace.taskmanager.operators.ranking.candidates import Candidates
from tailrace.taskmanager.operators.ranking.changes import changes, emit, emit_update, has_room
from tailrace.taskmanager.state import Lists, Values, distinct_slots
from tailrace.taskmanager.state.words import compare


class Podium(Lists):
    """A slot's list has its rows up to the last rank, in order.

    For a batch, each slot that it touches gets a run of *seats* in one array, where the rows compete as integers.
    Only those that are still seated at the end are stored.
    """

    def __init__(self, op: Ranking, types: Sequence[DataType]) -> None:
        super().__init__()
        self._op = op
        self._types = types
        self._rows = self.entries.attach("row", Values(types))

    def offer(self, slots: Ints, batch: Batch) -> None:
        """Take these rows in, and tell nothing."""
        contest = self._contest(slots, batch)
        contest.run(0, NO_INTS.copy())
        self._store(contest, batch)

    def offer_and_tell(self, slots: Ints, batch: Batch, emits_before: bool) -> Iterator[Batch]:
        contest = self._contest(slots, batch, emits_before)
        yield from changes(self._op, batch, len(contest.seats), contest.run, contest.candidates.take)
        self._store(contest, batch)

    def standings(self, slots: Ints) -> Iterator[Batch]:
        """The rows of these slots that are in the range of ranks."""
        entries, lengths = self.members(slots)
        ranks = 1 + np.arange(len(entries)) - np.repeat(arrays.offsets_of(lengths)[:-1], lengths)
        shown = np.flatnonzero(ranks >= self._op.first)
        for start in range(0, len(shown), BATCH_ROWS):
            piece = shown[start : start + BATCH_ROWS]
            numbers = [arrays.from_numbers(ranks[piece])] if self._op.numbered else []
            yield Batch(self._rows.take(entries[piece]) + numbers, len(piece))

    def _contest(self, slots: Ints, batch: Batch, emits_before: bool = False) -> _Contest:
        touched, places = distinct_slots(slots)
        stored, lengths = self.members(touched)
        candidates = Candidates(self._rows, stored, batch)
        return _Contest(self._op, self._types, touched, places, stored, lengths, candidates, emits_before)

    def _store(self, contest: _Contest, batch: Batch) -> None:
        seats, stored = contest.seats, contest.stored
        new = seats >= len(stored)
        if not new.any():
            return
        entries = np.empty_like(seats)
        entries[~new] = stored[seats[~new]]
        self.entries.release(np.delete(stored, seats[~new]))
        entries[new] = self.entries.allocate(int(new.sum()))
        self._rows.put(entries[new], arrays.gather(batch.columns, seats[new] - len(stored)))
        self.first.clear(contest.touched)
        self.last.clear(contest.touched)
        self.link(np.repeat(contest.touched, contest.lengths), entries)


class _Contest:
    def __init__(
        self,
        op: Ranking,
        types: Sequence[DataType],
        touched: Ints,
        places: Ints,
        stored: Ints,
        lengths: Ints,
        candidates: Candidates,
        emits_before: bool,
    ) -> None:
        self.touched, self.stored, self.lengths, self.candidates = touched, stored, lengths, candidates
        offsets = arrays.offsets_of(np.minimum(lengths + np.bincount(places), op.last))
        self.seats = np.empty(offsets[-1], np.int64)
        numbers = np.arange(len(stored))
        self.seats[numbers + np.repeat((offsets - arrays.offsets_of(lengths))[:-1], lengths)] = numbers
        self._arrays = (places, offsets, lengths, self.seats, *candidates.sort_keys(op.order.keys, types))
        self._rules = (op.order.newest_first, op.first - 1, op.last, op.shifts, emits_before)

    def run(self, row: int, table: Ints) -> tuple[int, int]:
        return _seat(row, table, *self._arrays, *self._rules)


@inlined
def _beats(words: Ints, starts: Ints, new: int, old: int, newest_first: bool) -> bool:
    return compare(words, starts[new], starts[old], starts[old + 1]) < newest_first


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
    newest_first: bool,
    shown_from: int,
    capacity: int,
    shifts: bool,
    emits_before: bool,
) -> tuple[int, int]:
    """Seat rows until the table of changes is full. An empty table gets none."""
    count = 0
    for row in range(first_row, len(places)):
        if not has_room(table, count):
            return row, count
        new, base, held = len(starts) - 1 - len(places) + row, offsets[places[row]], lengths[places[row]]
        if held == capacity and not _beats(words, starts, new, seats[base + held - 1], newest_first):
            continue
        seat, high = 0, held
        while seat < high:
            middle = (seat + high) >> 1
            if _beats(words, starts, new, seats[base + middle], newest_first):
                high = middle
            else:
                seat = middle + 1

        tells_ranks = len(table) > 0 and shifts
        if len(table) and not shifts:
            if held == capacity:
                count = emit(table, count, DELETE, seats[base + held - 1], held - 1, row)
            count = emit(table, count, INSERT, new, seat, row)
        for position in range(seat, held):  # Each row hands its seat on.
            if tells_ranks and position >= shown_from:
                count = emit_update(table, count, seats[base + position], new, position, row, emits_before)
            seats[base + position], new = new, seats[base + position]
        if held < capacity:
            seats[base + held], lengths[places[row]] = new, held + 1
            if tells_ranks and held >= shown_from:
                count = emit(table, count, INSERT, new, held, row)
    return len(places), count
