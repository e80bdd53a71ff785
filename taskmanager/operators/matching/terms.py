"""Computing formulas for many matches at once, whole or partial."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.functions import Program
from tailrace.common.jobgraph import Edge
from tailrace.common.plan.matching import ALL_ROWS, Formulas, MatchRecognize, Pick, Property, Summary
from tailrace.common.plan.node import Kept
from tailrace.taskmanager.accumulators import Aggregator
from tailrace.taskmanager.operators.base import Context
from tailrace.taskmanager.state import Slots, Values

_ROWS_AT_ONCE = 8 * BATCH_ROWS


class Matches(NamedTuple):
    starts: Ints
    counts: Ints
    """A row for each match, and a column for each variable."""

    def span(self, variable: int) -> tuple[Ints, Ints]:
        """The position of the variable's first row, and how many it has."""
        if variable == ALL_ROWS:
            return self.starts, self.counts.sum(axis=1)
        return self.starts + self.counts[:, :variable].sum(axis=1), self.counts[:, variable]


class Evaluator:
    def __init__(self, formulas: Formulas, op: MatchRecognize, context: Context, rows: Values) -> None:
        self._terms = formulas.terms
        self._rows = rows
        self._names = pl.Series([variable.name for variable in op.pattern])
        self._summaries = {term: _Summariser(term, context, rows) for term in self._terms if isinstance(term, Summary)}
        self._program = Program(formulas.expressions, formulas.labels, context.config)

    def __call__(self, entries: Ints, matches: Matches, times: Ints) -> list[pl.Series]:
        """`entries` has the entry of the row at each position."""
        columns = []
        for term in self._terms:
            if isinstance(term, Pick):
                firsts, lengths = matches.span(term.variable)
                present = lengths > term.offset
                positions = firsts + (term.offset if term.from_first else lengths - 1 - term.offset)
                columns += self._rows.take(np.where(present, entries[positions * present], -1), [term.column])
            elif isinstance(term, Summary):
                columns.append(self._summaries[term](entries, *matches.span(term.variable)))
            elif term == Property("CLASSIFIER"):
                last = len(self._names) - 1 - (matches.counts[:, ::-1] > 0).argmax(axis=1)
                columns += arrays.gather([self._names], last)
            else:
                columns.append(arrays.from_numbers(times, pl.Datetime("ms")))
        return self._program(Batch(columns, len(matches.starts)))


class _Summariser:
    def __init__(self, summary: Summary, context: Context, rows: Values) -> None:
        kept, source = Kept(summary.aggregation.columns()), context.vertex.inputs[0]
        self._rows = rows
        self._columns = kept.columns
        self._slots = Slots()  # Empty between calls.
        narrow_source = Edge(source.source, tuple(source.fields[column] for column in kept.columns))
        self._aggregator = Aggregator(summary.aggregation.over(kept), narrow_source, context.config, self._slots)

    def __call__(self, entries: Ints, firsts: Ints, lengths: Ints) -> pl.Series:
        slots, offsets = self._slots.allocate(len(firsts)), arrays.offsets_of(lengths)
        try:
            for start in range(0, offsets[-1], _ROWS_AT_ONCE):
                piece = offsets.clip(start, start + _ROWS_AT_ONCE)
                owners = np.arange(len(slots)).repeat(np.diff(piece))
                positions = np.arange(piece[0], piece[-1]) + (firsts - offsets[:-1])[owners]
                batch = Batch(self._rows.take(entries[positions], self._columns), len(owners))
                self._aggregator.add(slots[owners], batch, batch.signs())
            return self._aggregator.results(self._aggregator.values(slots), len(slots))[0]
        finally:
            self._slots.release(slots)
