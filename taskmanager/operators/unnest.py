"""UNNEST."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import TRUE
from tailrace.common.functions import Program
from tailrace.common.plan.unnest import Unnest
from tailrace.taskmanager.operators.base import Context, Operator, runs


@runs(Unnest)
class UnnestRows(Operator):
    """Numbers all rows that a batch could give, and builds them a range at a time, however long one collection is.

    Under LEFT JOIN, each row's elements are followed by its padded row, which is dropped if any of them was kept.
    """

    def __init__(self, op: Unnest, context: Context) -> None:
        self._op = op
        self._collection = Program([op.collection], context.vertex.inputs[0].names, context.config)
        names = [field.name for field in context.vertex.fields]
        self._condition = None if op.condition == TRUE else Program([op.condition], names, context.config)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        elements = _Elements(self._collection(batch)[0], self._op.collection.type)
        passed = batch.with_columns(batch.pick(self._op.passed))
        starts = arrays.offsets_of(elements.counts + self._op.pads)
        matched = np.zeros(batch.size, np.bool_)
        for first in range(0, starts[-1], BATCH_ROWS):
            numbers = np.arange(first, min(first + BATCH_ROWS, starts[-1]))
            rows = _runs_holding(numbers, starts)
            places = numbers - starts[rows]
            real = places < elements.counts[rows]
            entries = np.where(real, elements.entries(rows, places), -1)
            added = arrays.gather(elements.columns, entries)
            if self._op.ordinality:
                added.append(arrays.from_numbers((places + 1).astype(np.int32), valid=real))
            joined = passed.take(rows)
            joined = joined.with_columns([*joined.columns, *added])

            keep = real.copy()
            if elements.present is not None:
                keep[real] = elements.present[entries[real]]
            if self._condition and keep.any():
                keep[keep] = arrays.truths(self._condition(joined.filter(keep))[0])
            if self._op.pads:
                matched[rows[keep]] = True
                keep |= ~real & ~matched[rows]
            if keep.any():
                yield joined.filter(keep)


class _Elements:
    """The entries of a column of collections, end to end. An entry of a MULTISET stands for several elements."""

    def __init__(self, collections: pl.Series, collection_type: DataType) -> None:
        values, lengths = arrays.elements_of(collections)
        self._firsts = arrays.offsets_of(lengths)
        self._entry_starts = None
        if collection_type.kind is Kind.MULTISET:
            values, copies = arrays.fields_of(values)
            self._entry_starts = arrays.offsets_of(arrays.integers(copies).clip(0))
            self._firsts = self._entry_starts[self._firsts]
        self.counts = np.diff(self._firsts)
        has_fields = collection_type.kind is Kind.MAP or collection_type.children[0].kind is Kind.ROW
        self.columns = arrays.fields_of(values) if has_fields else [values]
        self.present = arrays.validity(values) if has_fields and values.null_count() else None
        """As in Flink, a NULL ROW gives no row."""

    def entries(self, rows: Ints, places: Ints) -> Ints:
        numbers = self._firsts[rows] + places
        return numbers if self._entry_starts is None else _runs_holding(numbers, self._entry_starts)


def _runs_holding(numbers: Ints, starts: Ints) -> Ints:
    return np.searchsorted(starts, numbers, "right") - 1
