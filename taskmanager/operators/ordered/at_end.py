"""ORDER BY and OVER in batch mode, where any order will do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import END_OF_TIME, Batch
from tailrace.common.plan.over import Over
from tailrace.common.plan.ranking import RankOrder
from tailrace.common.plan.sorting import Sort, SortKey, key_columns
from tailrace.taskmanager.operators.base import Context, Operator
from tailrace.taskmanager.operators.ordered.frames import Frames
from tailrace.taskmanager.operators.ordered.ties import number_ties, pieces
from tailrace.taskmanager.state import Slots
from tailrace.taskmanager.state.ranked_rows import RankedRows


class _AtEnd(Operator):
    def __init__(self, context: Context, partition: Sequence[int], order: tuple[SortKey, ...]) -> None:
        source = context.vertex.inputs[0]
        self._partition = partition
        self._sort_columns = key_columns(order)
        self._keys = context.keyed_state("partitions", [source.types[key] for key in partition])
        self._ranked = self._keys.attach("rows", RankedRows(source.fields, RankOrder(order)))

    def on_batch(self, batch: Batch, side: int) -> tuple[()]:
        self._ranked.change(self._keys.lookup(batch.pick(self._partition), batch.size).slots, batch)
        return ()

    def _sorted(self, watermark: int) -> Iterator[tuple[Ints, Batch, Ints]]:
        """The final rows, with numbers for their partitions and for their ties."""
        if watermark != END_OF_TIME:
            return
        slots = self._keys.live()
        entries, lengths = self._ranked.ordered.members(slots)
        partitions = np.repeat(np.arange(len(slots)), lengths)
        ties = number_ties(partitions, self._ranked.rows.take(entries, self._sort_columns))
        for piece in pieces(ties):
            yield partitions[piece], Batch(self._ranked.rows.take(entries[piece]), len(ties[piece])), ties[piece]
        self._keys.release(slots)


class SortAtEnd(_AtEnd):
    def __init__(self, op: Sort, context: Context) -> None:
        super().__init__(context, (), op.order)

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        for _, rows, _ in self._sorted(watermark):
            yield from rows.in_pieces()


class OverAtEnd(_AtEnd):
    def __init__(self, op: Over, context: Context) -> None:
        super().__init__(context, op.partition, op.order)
        self._by_time = op.frame.reach_ms is not None
        self._scratch = Slots()
        self._frames = Frames(op, context, self._scratch)

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        for partitions, rows, ties in self._sorted(watermark):
            self._scratch.allocate(partitions[-1] + 1 - len(self._scratch))
            positions = arrays.integers(rows.columns[self._sort_columns[0]]) if self._by_time else ties
            yield from self._frames.advance(partitions, rows, positions).in_pieces()
