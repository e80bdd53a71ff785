"""Finding the matches among new rows.

A condition that looks at one row is computed for all new rows ahead. For the others, all threads of all partitions run
until they need an answer, and one Polars call for each variable answers them all. So there are as many such rounds as
the longest attempt has rows, however many rows or partitions there are.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import INT64_MAX, INT64_MIN, Ints
from tailrace.common.errors import DataError
from tailrace.common.plan.matching import ALL_ROWS, MatchRecognize, Pick, Variable
from tailrace.taskmanager.operators.base import Context
from tailrace.taskmanager.operators.matching.automaton import (
    ASKING,
    COMPLETE,
    COUNTS,
    DEADLINE,
    NEXT_ROW,
    NO_MATCH,
    START,
    STATUS,
    UNKNOWN,
    VARIABLE,
    WAITING,
    advance,
    choose,
)
from tailrace.taskmanager.operators.matching.terms import Evaluator, Matches
from tailrace.taskmanager.state import Values

_QUESTIONS_FOR_A_ROUND = 2048
"""A round costs much the same up to this size, so a few threads may ask about later rows in case they get there."""


class Rows(NamedTuple):
    """By position: each partition's old rows that are still needed, and then its new ones."""

    entries: Ints
    offsets: Ints
    """Where each partition starts."""
    new: Ints
    """The positions of the new rows. Only they have `times` and `moments`."""
    times: Ints
    moments: Ints
    """Numbers that order the rows across partitions."""


class Found(NamedTuple):
    matches: Matches
    moments: Ints
    """When each match was certain."""
    threads: Ints
    """Those to keep, in the order of their first rows."""
    needed: Ints
    """For each partition, the first position to keep."""


class Search:
    def __init__(self, op: MatchRecognize, context: Context, rows: Values) -> None:
        self.width = COUNTS + len(op.pattern)
        self._op = op
        self._conditions = [Evaluator(each.condition, op, context, rows) for each in op.pattern]
        self._quantifiers = (
            np.array([each.least for each in op.pattern]),
            np.array([each.most for each in op.pattern]),
            np.array([each.greedy for each in op.pattern]),
        )

    def __call__(self, rows: Rows, old_threads: Ints, now: int) -> Found:
        """Threads are rows of a matrix. No row with a time up to `now` is still to come."""
        fresh = np.zeros((len(rows.new), self.width), np.int64)
        fresh[:, START], fresh[:, NEXT_ROW], fresh[:, STATUS] = rows.new, rows.new, UNKNOWN
        fresh[:, DEADLINE] = rows.times[rows.new] + self._op.within_ms if self._op.within_ms else INT64_MAX
        threads, now = np.concatenate([old_threads, fresh]), min(now, INT64_MAX - 1)
        try:
            threads, decided_at = self._run(rows, threads, now, eager=True)
        except DataError:  # It may come from a row that no attempt reaches.
            threads, decided_at = self._run(rows, threads, now, eager=False)

        complete = _best(threads[threads[:, STATUS] == COMPLETE])
        resumes = np.full(len(rows.entries), NO_MATCH)
        resumes[complete[:, START]] = self._resumes(_matches(complete))
        decided_at[complete[:, START]] = rows.moments[complete[:, NEXT_ROW] - 1]
        waiting = threads[(threads[:, STATUS] == WAITING) & (resumes[threads[:, START]] == NO_MATCH)]
        undecided = np.zeros(len(rows.entries), np.bool_)
        undecided[waiting[:, START]] = True
        starts, moments, needed = choose(rows.offsets, resumes, undecided, decided_at)
        matches = _matches(complete[np.searchsorted(complete[:, START], starts)])
        self._check_skips(matches)

        threads = np.concatenate([waiting, complete])
        threads = threads[threads[:, START] >= needed.repeat(np.diff(rows.offsets))[threads[:, START]]]
        return Found(matches, moments, threads[np.argsort(threads[:, START], kind="stable")], needed)

    def _run(self, rows: Rows, threads: Ints, now: int, eager: bool) -> tuple[Ints, Ints]:
        """The threads that wait or are complete in the end, and when each attempt's last other thread failed."""
        size, limits = len(rows.entries), rows.offsets[1:].repeat(np.diff(rows.offsets))
        fits = np.full((len(self._conditions), size), UNKNOWN, np.int8)
        for number, variable in enumerate(self._op.pattern):
            if eager and len(rows.new) and _looks_at_one_row(number, variable):
                alone = Matches(rows.new, np.zeros((len(rows.new), len(fits)), np.int64))
                fits[number, rows.new] = self._fits(rows, alone, number, rows.new)
        known = (*self._quantifiers, fits.ravel(), rows.times, rows.moments, limits, now)
        ends, failed_at, settled = np.full(size, NO_MATCH), np.full(size, INT64_MIN), [threads[:0]]
        while len(threads):
            patience = max(min(_QUESTIONS_FOR_A_ROUND // len(threads), len(settled)), 1) if eager else 1
            threads = advance(threads.ravel(), *known, patience, ends, failed_at).reshape(-1, self.width)
            running = threads[:, STATUS] < WAITING
            settled.append(threads[~running])
            threads = threads[running]
            questions = np.where(threads[:, STATUS] == ASKING, threads[:, VARIABLE], -1)
            for number in range(len(self._conditions)):
                if len(which := np.flatnonzero(questions == number)):
                    asking = threads[which]
                    threads[which, STATUS] = self._fits(rows, _matches(asking), number, asking[:, NEXT_ROW])
        return np.concatenate(settled), failed_at

    def _fits(self, rows: Rows, before: Matches, variable: int, candidates: Ints) -> arrays.Flags:
        counts = before.counts.copy()
        counts[:, variable] += 1
        (fits,) = self._conditions[variable](rows.entries, Matches(before.starts, counts), rows.times[candidates])
        return arrays.truths(fits)

    def _resumes(self, matches: Matches) -> Ints:
        skip = self._op.skip
        firsts, lengths = matches.span(skip.variable)
        ends = firsts + lengths
        return {"TO FIRST": firsts, "TO NEXT ROW": firsts + 1, "TO LAST": ends - 1, "PAST LAST ROW": ends}[skip.to]

    def _check_skips(self, matches: Matches) -> None:
        skip = self._op.skip
        if skip.variable != ALL_ROWS:
            clause = f"AFTER MATCH SKIP {skip.to} {self._op.pattern[skip.variable].name}"
            if not matches.counts[:, skip.variable].all():
                raise DataError(f"{clause} failed: a match has no such row.\n  Skip to a variable that is required.")
            if (self._resumes(matches) == matches.starts).any():
                raise DataError(f"{clause} failed: that is the first row of a match.\n  Use SKIP TO NEXT ROW.")


def _matches(threads: Ints) -> Matches:
    return Matches(threads[:, START], threads[:, COUNTS:])


def _looks_at_one_row(number: int, variable: Variable) -> bool:
    return all(
        isinstance(term, Pick) and term.variable in (number, ALL_ROWS) and not term.from_first and not term.offset
        for term in variable.condition.terms
    )


def _best(complete: Ints) -> Ints:
    """By first row, the thread that completed first; in a tie, the one whose early variables took most."""
    complete = complete[np.argsort(complete[:, START], kind="stable")]
    firsts: arrays.Flags = np.diff(complete[:, START], prepend=-1) != 0
    if not firsts.all():
        complete = complete[np.lexsort((*-complete[:, COUNTS:].T[::-1], complete[:, NEXT_ROW], complete[:, START]))]
    return complete[firsts]
