"""The columns of a join: which are stored, which decide on a pair, and which are emitted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Flags, Ints, Smalls
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.expressions import TRUE, columns_in
from tailrace.common.functions import Program
from tailrace.common.plan.join_ops import LEFT, RIGHT, BaseJoin
from tailrace.common.plan.node import Kept
from tailrace.taskmanager.operators.base import Context


class Rows(Protocol):
    """The stored columns of one input."""

    def take(self, rows: Ints, columns: Sequence[int], /) -> list[pl.Series]:
        """NULLs for row -1."""


class ArrivingRows(NamedTuple):
    batch: Batch

    def take(self, rows: Ints, columns: Sequence[int]) -> list[pl.Series]:
        each_once = len(rows) == self.batch.size and np.array_equal(rows, np.arange(len(rows)))
        return self.batch.pick(columns) if each_once else arrays.gather(self.batch.pick(columns), rows)


class Half(NamedTuple):
    """One input's row in each of some pairs."""

    source: Rows
    rows: Ints


class JoinColumns:
    def __init__(self, op: BaseJoin, context: Context) -> None:
        left, right = context.vertex.inputs
        self._context = context
        self._width = len(left.fields)
        tested = Kept(columns_in(op.condition))
        used, row_keys = self._by_side([*op.outputs, *tested.columns]), [op.row_key(LEFT), op.row_key(RIGHT)]
        self._stored = [Kept([*columns, *(key or ())]) for columns, key in zip(used, row_keys, strict=True)]
        self.row_keys = [key and kept.indices(key) for kept, key in zip(self._stored, row_keys, strict=True)]
        self.stored_types = [
            [edge.types[column] for column in kept.columns]
            for edge, kept in zip((left, right), self._stored, strict=True)
        ]
        self._tested, self._emitted = self._among_stored(tested.columns), self._among_stored(op.outputs)
        names = [[*left.names, *right.names][column] for column in tested.columns]
        self.has_condition = op.condition != TRUE
        self._condition = Program([tested.expr(op.condition)], names, context.config)

    def stored(self, batch: Batch, side: int) -> Batch:
        return batch.with_columns(batch.pick(self._stored[side].columns))

    def meeting(self, left: Half, right: Half) -> Flags:
        """Which pairs meet the condition."""
        return arrays.truths(self._condition(_gathered(left, right, self._tested), self._context.watermark)[0])

    def emit(self, left: Half, right: Half, kinds: Smalls | None = None) -> Iterator[Batch]:
        for start in range(0, len(left.rows), BATCH_ROWS):
            piece = slice(start, start + BATCH_ROWS)
            rows = _gathered(Half(left.source, left.rows[piece]), Half(right.source, right.rows[piece]), self._emitted)
            yield Batch(rows.columns, rows.size, kinds[piece] if kinds is not None and kinds[piece].any() else None)

    def _by_side(self, columns: Sequence[int]) -> tuple[list[int], list[int]]:
        width = self._width
        return [each for each in columns if each < width], [each - width for each in columns if each >= width]

    def _among_stored(self, columns: Sequence[int]) -> list[tuple[int, ...]]:
        return [kept.indices(own) for kept, own in zip(self._stored, self._by_side(columns), strict=True)]


def left_first(side: int, own: Half, other: Half) -> tuple[Half, Half]:
    return (own, other) if side == LEFT else (other, own)


def _gathered(left: Half, right: Half, columns: Sequence[Sequence[int]]) -> Batch:
    gathered = [*left.source.take(left.rows, columns[LEFT]), *right.source.take(right.rows, columns[RIGHT])]
    return Batch(gathered, len(left.rows))
