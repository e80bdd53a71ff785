"""Searching and cutting a large text column as one run of bytes, several times as fast as Polars goes value by value.

Small columns are left to Polars. So Numba is never loaded to fold a constant, nor for a job that only sees a trickle.
"""

from __future__ import annotations

import weakref
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays
from tailrace.common.arrays import Bytes, Ints

FEWEST_ROWS = 2048
_MOST_BYTES = 2**31 - 1  # As far as a string view can point.


class Found(NamedTuple):
    """Where a word stands: in row r, at `places[firsts[r]:firsts[r + 1]]`."""

    places: Ints
    firsts: Ints


class TextBytes:
    def __init__(self, column: pl.Series) -> None:
        offsets, data = arrays.text_bytes(column)
        self.offsets, self.data = offsets - offsets[0], data[offsets[0] : offsets[-1]]
        self.valid = arrays.validity(column) if column.null_count() else None
        self.size = len(column)
        self._found: dict[tuple[bytes, int], Found] = {}

    def find(self, word: bytes, *, overlapping: bool = False) -> Found:
        from tailrace.common.text_kernels import find_word

        stride = 1 if overlapping else len(word)
        if (word, stride) not in self._found:
            firsts, count, room = np.empty(self.size + 1, np.int64), -1, 2 * self.size
            while count < 0:
                places = np.empty(room := 4 * room, np.int64)
                count = find_word(self.offsets, self.data, np.frombuffer(word, np.uint8), stride, places, firsts)
            self._found[word, stride] = Found(places[:count], firsts)
        return self._found[word, stride]

    def counts(self, word: bytes) -> pl.Series:
        return arrays.from_numbers(np.diff(self.find(word).firsts), valid=self.valid)

    def piece(self, separator: bytes, index: int) -> pl.Series:
        from tailrace.common.text_kernels import find_piece

        starts, ends = np.empty((2, self.size), np.int64)
        find_piece(self.offsets, *self.find(separator), len(separator), index, starts, ends)
        return self.stretches(starts, ends)

    def replaced(self, word: bytes, replacement: bytes) -> pl.Series:
        from tailrace.common.text_kernels import replace_words

        places, firsts = self.find(word)
        offsets = self.offsets + firsts * (len(replacement) - len(word))
        result = np.empty(offsets[-1], np.uint8)
        replace_words(self.data, places, len(word), np.frombuffer(replacement, np.uint8), result)
        return arrays.from_buffers(pa.large_string(), self.size, self.valid, offsets, result)

    def stretches(self, starts: Ints, ends: Ints) -> pl.Series:
        """For each row a stretch of the bytes, which is not copied; or NULL where it starts at -1."""
        from tailrace.common.text_kernels import write_views

        views, valid = np.empty(2 * self.size, np.int64), starts >= 0
        write_views(self.data, starts, ends, views)
        valid = valid if self.valid is None else valid & self.valid
        return arrays.from_buffers(pa.string_view(), self.size, valid, views, self.data)

    def with_data(self, data: Bytes) -> pl.Series:
        """Texts of the same lengths."""
        return arrays.from_buffers(pa.large_string(), self.size, self.valid, self.offsets, data)


_BY_COLUMN: dict[int, TextBytes] = {}


def bytes_if_large(column: pl.Series) -> TextBytes | None:
    """The calls on one column share its bytes and what was found in them, for as long as the column lives."""
    if len(column) < FEWEST_ROWS:
        return None
    if id(column) not in _BY_COLUMN:
        _BY_COLUMN[id(column)] = TextBytes(column)
        weakref.finalize(column, _BY_COLUMN.pop, id(column))
    text = _BY_COLUMN[id(column)]
    return text if len(text.data) <= _MOST_BYTES else None
