"""Columns of arrays or maps, taken apart into their elements so that a function can work on all of them at once."""

from __future__ import annotations

from dataclasses import dataclass, replace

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

    def spread(self, column: pl.Series) -> pl.Series:
        """For each value, its row's value of `column`."""
        return column.gather(arrays.positions(self.rows))

    def first_where(self, found: Flags) -> Ints:
        """For each row, the number of its first value that is `found`, or -1."""
        first, hits = np.full(len(self.valid), -1), np.flatnonzero(found)[::-1]
        first[self.rows[hits]] = hits
        return first

    def distinct(self) -> Elements:
        return self.where(_first_equals(self.rows, self.values) == np.arange(len(self.rows)))

    def sorted(self, *, descending: bool = False, nulls_last: bool = False) -> Elements:
        order = pl.arg_sort_by("row", "value", descending=[False, descending], nulls_last=nulls_last)
        return self.take(arrays.integers(pl.DataFrame({"row": self.rows, "value": self.values}).select(order)[:, 0]))

    def shared_with(self, other: Elements) -> Elements:
        return replace(self, valid=self.valid & other.valid).where(self._found_in(other))

    def without(self, other: Elements) -> Elements:
        return replace(self, valid=self.valid & other.valid).where(~self._found_in(other))

    def _found_in(self, other: Elements) -> Flags:
        firsts = _first_equals(np.append(other.rows, self.rows), pl.concat([other.values, self.values]))
        return firsts[len(other.rows) :] < len(other.rows)

    def to_lists(self) -> pl.Series:
        # Polars does not always skip elements that lie under a NULL list.
        shown = self if self.valid.all() else self.where(self.valid[self.rows])
        return arrays.lists_of(shown.values, shown.lengths, self.valid)


def _first_equals(rows: Ints, values: pl.Series) -> Ints:
    """For each value, the number of the first one in its row that equals it."""
    frame = pl.DataFrame({"row": rows, "value": values}).with_row_index("at")
    return arrays.integers(frame.select(pl.col("at").min().over("row", "value")).to_series())


def to_maps(entries: Elements) -> pl.Series:
    """A key that repeats keeps its first place and its last value."""
    firsts = _first_equals(entries.rows, arrays.fields_of(entries.values)[0])
    last = np.full(len(firsts), -1)
    np.maximum.at(last, firsts, np.arange(len(firsts)))
    return entries.take(last[last >= 0]).to_lists()
