"""The best few rows of each slot, for input in which no row falls back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import NO_INTS, Ints
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.datatypes import DataType
from tailrace.common.plan.ranking import Ranking
from tailrace.taskmanager.operators.ranking.candidates import Candidates
from tailrace.taskmanager.operators.ranking.changes import changes
from tailrace.taskmanager.operators.ranking.contest import Contest
from tailrace.taskmanager.state import Lists, Values, distinct_slots


class Podium(Lists):
    """A slot's list has its best rows in order. Of a batch, only those still there at its end are stored."""

    def __init__(self, op: Ranking, types: Sequence[DataType]) -> None:
        super().__init__()
        self._op = op
        self._types = types
        self._rows = self.entries.attach("row", Values(types))

    def offer(self, slots: Ints, batch: Batch) -> None:
        """Take these rows in, and tell nothing."""
        touched, stored, contest = self._contest(slots, batch, emits_before=False)
        contest.run(0, NO_INTS.copy())
        self._store(touched, stored, contest, batch)

    def offer_and_tell(self, slots: Ints, batch: Batch, emits_before: bool) -> Iterator[Batch]:
        touched, stored, contest = self._contest(slots, batch, emits_before)
        yield from changes(self._op, batch, len(stored) + batch.size, contest.run, contest.candidates.take)
        self._store(touched, stored, contest, batch)

    def standings(self, slots: Ints) -> Iterator[Batch]:
        """The rows of these slots that are in the range of ranks."""
        entries, lengths = self.members(slots)
        ranks = 1 + np.arange(len(entries)) - np.repeat(arrays.offsets_of(lengths)[:-1], lengths)
        shown = np.flatnonzero(ranks >= self._op.first)
        for start in range(0, len(shown), BATCH_ROWS):
            piece = shown[start : start + BATCH_ROWS]
            numbers = [arrays.from_numbers(ranks[piece])] if self._op.numbered else []
            yield Batch(self._rows.take(entries[piece]) + numbers, len(piece))

    def _contest(self, slots: Ints, batch: Batch, emits_before: bool) -> tuple[Ints, Ints, Contest]:
        touched, places = distinct_slots(slots)
        stored, lengths = self.members(touched)
        candidates = Candidates(self._rows, stored, batch)
        return touched, stored, Contest(self._op, self._types, candidates, places, lengths, emits_before)

    def _store(self, touched: Ints, stored: Ints, contest: Contest, batch: Batch) -> None:
        seats, lengths = contest.outcome()
        new = seats >= len(stored)
        if not new.any():
            return
        entries = np.empty_like(seats)
        entries[~new] = stored[seats[~new]]
        self.entries.release(np.delete(stored, seats[~new]))
        entries[new] = self.entries.allocate(int(new.sum()))
        self._rows.put(entries[new], arrays.gather(batch.columns, seats[new] - len(stored)))
        self.first.clear(touched)
        self.last.clear(touched)
        self.link(np.repeat(touched, lengths), entries)
