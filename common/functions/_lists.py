"""Columns of arrays or maps, taken apart into their elements so that a function can work on all of them at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Flags, Ints


@dataclass(frozen=True)
class Elements:
    values: pl.Series
    rows: Ints
    """The row that each value belongs to, in ascending order."""
    valid: Flags
    """For each row, whether it is not NULL."""

    @staticmethod
    def of(lists: pl.Series) -> Elements:
        values, lengths = arrays.elements_of(lists)
        return Elements(values, np.repeat(np.arange(len(lists)), lengths), arrays.validity(lists))

    @staticmethod
    def across(*columns: pl.Series) -> Elements:
        """Each row holds its value of each column."""
        size, width = len(columns[0]), len(columns)
        order = np.arange(size * width).reshape(width, size).T.ravel()
        values = pl.concat(columns, rechunk=True).gather(arrays.positions(order))
        return Elements(values, np.repeat(np.arange(size), width), np.ones(size, np.bool_))

    @staticmethod
    def chained(*parts: Elements) -> Elements:
        """Each row holds its elements of one part after the other, and is NULL if it is so in any."""
        rows = np.concatenate([part.rows for part in parts])
        valid = np.logical_and.reduce([part.valid for part in parts])
        values = pl.concat([part.values for part in parts], rechunk=True)
        return Elements(values, rows, valid).take(np.argsort(rows, kind="stable"))

    @property
    def lengths(self) -> Ints:
        return np.bincount(self.rows, minlength=len(self.valid))

    @property
    def places(self) -> Ints:
        """Where each value stands in its row, from 0."""
        return np.arange(len(self.rows)) - arrays.offsets_of(self.lengths)[self.rows]

    def take(self, chosen: Ints) -> Elements:
        return Elements(self.values.gather(arrays.positions(chosen)), self.rows[chosen], self.valid)

    def where(self, kept: Flags) -> Elements:
        return self.take(np.flatnonzero(kept))

    def with_values(self, values: pl.Series) -> Elements:
        return Elements(values, self.rows, self.valid)

    def spread(self, column: pl.Series) -> pl.Series:
        """For each value, its row's value of `column`."""
        return column.gather(arrays.positions(self.rows))

    def first_where(self, found: Flags) -> Ints:
        """For each row, the number of its first value that is `found`, or -1."""
        first, hits = np.full(len(self.valid), -1), np.flatnonzero(found)[::-1]
        first[self.rows[hits]] = hits
        return first

    def keyed(self, keys: pl.Series) -> pl.DataFrame:
        """A frame of `row`, `key` and `at`, the number of the value, in which to find equal keys of a row."""
        return pl.DataFrame({"row": self.rows, "key": keys}).with_row_index("at")

    def to_lists(self) -> pl.Series:
        return arrays.lists_of(self.values, self.lengths, self.valid)


def to_maps(entries: Elements) -> pl.Series:
    """A key that repeats keeps its first place and its last value."""
    keyed = entries.keyed(arrays.fields_of(entries.values)[0])
    last = keyed.group_by("row", "key", maintain_order=True).agg(pl.col("at").last())["at"]
    return entries.take(arrays.integers(last)).to_lists()
