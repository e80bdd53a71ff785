"""The changes to a range of ranks, as kernels write them: a table of integers, with one column after another."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints, MutableInts
from tailrace.common.batch import BATCH_ROWS, UPDATE_AFTER, UPDATE_BEFORE, Batch
from tailrace.common.kernels import inlined
from tailrace.common.plan.ranking import Ranking

_COLUMNS = 4


@inlined
def has_room(table: Ints, count: int) -> bool:
    """For the changes that one more input row can cause, which never fill more than half."""
    return 2 * count <= len(table) // _COLUMNS


@inlined
def emit(table: MutableInts, count: int, kind: int, row: int, position: int, cause: int) -> int:
    """Add a change to the `count` there are. `position` is the rank less one, and `cause` a row of the input."""
    height = len(table) // _COLUMNS
    table[count], table[height + count] = kind, row
    table[2 * height + count], table[3 * height + count] = position + 1, cause
    return count + 1


@inlined
def emit_update(table: MutableInts, count: int, old: int, new: int, position: int, cause: int, before: bool) -> int:
    if before:
        count = emit(table, count, UPDATE_BEFORE, old, position, cause)
    return emit(table, count, UPDATE_AFTER, new, position, cause)


def changes(
    op: Ranking,
    batch: Batch,
    held: int,
    run: Callable[[int, Ints], tuple[int, int]],
    gather: Callable[[Ints], list[pl.Series]],
) -> Iterator[Batch]:
    """The output for a batch, in bounded pieces. No partition has more than `held` rows.

    `run` fills a table, starting from some row of the batch, and returns the next row and the number of changes.
    """
    most = 2 * min(op.last - op.first + 1, held) if op.shifts else 2
    height, next_row = 2 * max(min(BATCH_ROWS - most, most * batch.size), most), 0
    while next_row < batch.size:
        table = np.empty((_COLUMNS, height), np.int64)
        next_row, count = run(next_row, table.ravel())
        if count:
            kinds, rows, ranks, causes = table[:, :count]
            columns = gather(rows) + ([arrays.from_numbers(ranks.copy())] if op.numbered else [])
            stamps = None if batch.stamps is None else batch.stamps[causes]
            yield from Batch(columns, count, kinds.astype(np.int8), stamps).in_pieces()
