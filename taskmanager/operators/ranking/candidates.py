"""The rows that compete while a batch is ranked."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType
from tailrace.common.plan.sorting import SortKey, key_columns
from tailrace.taskmanager.state import Values
from tailrace.taskmanager.state.words import Words, encode, encode_ordered


class Candidates:
    """Numbers the stored rows of some slots first, and then the batch's. Only the rows asked for leave the store."""

    def __init__(self, store: Values, stored: Ints, batch: Batch) -> None:
        self._store = store
        self._stored = stored
        self._batch = batch

    def sort_keys(self, order: Sequence[SortKey], types: Sequence[DataType]) -> Words:
        if not order:
            return encode([], [], len(self._stored) + self._batch.size)
        columns = key_columns(order)
        keys = _stacked(self._store.take(self._stored, columns), self._batch.pick(columns))
        runs = (
            encode_ordered(column, types[key.column], key.descending, key.nulls_last)
            for key, column in zip(order, keys, strict=True)
        )
        return functools.reduce(Words.followed_by, runs)

    def take(self, candidates: Ints) -> list[pl.Series]:
        rows = candidates - len(self._stored)
        old = np.flatnonzero(rows < 0)
        if not len(old):
            return arrays.gather(self._batch.columns, rows)
        rows[old] = self._batch.size + np.arange(len(old))
        return arrays.gather(_stacked(self._batch.columns, self._store.take(self._stored[candidates[old]])), rows)


def _stacked(upper: Sequence[pl.Series], lower: Sequence[pl.Series]) -> list[pl.Series]:
    return [pl.concat(pair, rechunk=True) for pair in zip(upper, lower, strict=True)]
