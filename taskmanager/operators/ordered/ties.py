"""Rows that tie, among rows that are sorted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import BATCH_ROWS


def number_ties(slots: Ints, keys: Sequence[pl.Series]) -> Ints:
    """A number for each row, which rises wherever the slot or a key differs from the row before."""
    differs = np.diff(slots, prepend=-1) != 0
    for key in keys if len(slots) else ():
        differs[1:] |= arrays.truths(key.slice(1).ne_missing(key.slice(0, len(key) - 1)))
    return np.cumsum(differs)


def pieces(rising: Ints) -> Iterator[slice]:
    """Cuts of about a batch each, which keep equal numbers together."""
    start = 0
    while start < len(rising):
        end = int(np.searchsorted(rising, rising[min(start + BATCH_ROWS, len(rising)) - 1], "right"))
        yield slice(start, end)
        start = end
