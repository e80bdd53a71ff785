"""Top-1 and the last row of each key, over input that only appends."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Ints, MutableInts
from tailrace.common.batch import INSERT, UPDATE_AFTER, UPDATE_BEFORE, Batch
from tailrace.common.kernels import kernel
from tailrace.common.plan.ranking import Ranking
from tailrace.taskmanager.operators.base import Context, Operator
from tailrace.taskmanager.operators.ranking.candidates import Candidates
from tailrace.taskmanager.state import Values, distinct_slots
from tailrace.taskmanager.state.words import compare

_NOBODY, _LOSES = -1, -2


class KeepBest(Operator):
    def __init__(self, op: Ranking, context: Context) -> None:
        self._op = op
        self._types = context.vertex.inputs[0].types
        self._emits_before = context.vertex.emits_before
        self._keys = context.keyed_state("keys", [self._types[key] for key in op.partition], op.ttl_ms)
        self._best = self._keys.attach("best", Values(self._types))
        # With a time to live, a repeated row is sent too, as in Flink, so that it stays alive downstream.
        self._skips_repeats = not op.order.keys and not op.ttl_ms

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        slots, new_rows = self._keys.lookup(batch.pick(self._op.partition), batch.size)
        touched, places = distinct_slots(slots)
        leaders = np.zeros(len(touched), np.int64)
        leaders[places[new_rows]] = _NOBODY
        known = np.flatnonzero(leaders != _NOBODY)
        leaders[known] = np.arange(len(known))

        candidates, order = Candidates(self._best, touched[known], batch), self._op.order
        beaten = _compete(places, leaders, *candidates.sort_keys(order.keys, self._types), order.newest_first)
        if self._skips_repeats:
            self._skip_repeats(batch, beaten, candidates)
        if len(winners := np.flatnonzero(beaten != _LOSES)):
            yield from self._changes(batch, winners, beaten[winners], len(known), candidates).in_pieces()
        changed = np.flatnonzero(leaders >= len(known))
        self._best.put(touched[changed], arrays.gather(batch.columns, leaders[changed] - len(known)))

    def _skip_repeats(self, batch: Batch, beaten: Ints, candidates: Candidates) -> None:
        rows = np.flatnonzero(beaten >= 0)
        repeats = np.ones(len(rows), np.bool_)
        for new, old in zip(arrays.gather(batch.columns, rows), candidates.take(beaten[rows]), strict=True):
            repeats &= arrays.truths(new.eq_missing(old))
        beaten[rows[repeats]] = _LOSES

    def _changes(self, batch: Batch, winners: Ints, beaten: Ints, stored: int, candidates: Candidates) -> Batch:
        updates = beaten != _NOBODY
        kinds = np.where(updates, np.int8(UPDATE_AFTER), np.int8(INSERT))
        if not self._emits_before:
            output = batch if len(winners) == batch.size else batch.take(winners)
            return Batch(output.columns, output.size, kinds, output.stamps)
        causes, kinds = np.repeat(winners, 1 + updates), np.repeat(kinds, 1 + updates)
        chosen, retractions = causes + stored, np.flatnonzero(updates) + np.arange(updates.sum())
        chosen[retractions], kinds[retractions] = beaten[updates], UPDATE_BEFORE
        return Batch(candidates.take(chosen), len(kinds), kinds, None if batch.stamps is None else batch.stamps[causes])


@kernel
def _compete(places: Ints, leaders: MutableInts, words: Ints, starts: Ints, newest_first: bool) -> Ints:
    """The candidate that each row replaces."""
    beaten = np.empty(len(places), np.int64)
    for row, place in enumerate(places):
        leader, rival = leaders[place], len(starts) - 1 - len(places) + row
        if leader == _NOBODY or compare(words, starts[rival], starts[leader], starts[leader + 1]) < newest_first:
            beaten[row], leaders[place] = leader, rival
        else:
            beaten[row] = _LOSES
    return beaten
