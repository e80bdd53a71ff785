"""The results of OVER, for rows that come in order."""

from __future__ import annotations

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import NO_INTS, Flags, Ints
from tailrace.common.batch import Batch
from tailrace.common.jobgraph import Edge
from tailrace.common.kernels import kernel
from tailrace.common.plan.node import Kept, Time
from tailrace.common.plan.over import POSITIONAL, Over
from tailrace.taskmanager.accumulators import Aggregator
from tailrace.taskmanager.operators.base import Context
from tailrace.taskmanager.state import Slots, distinct_slots
from tailrace.taskmanager.state.sliding_rows import NO_FLAGS, SlidingRows


class Frames:
    """A frame for each slot. Each row is added once and taken back once, however long the frame is."""

    def __init__(self, op: Over, context: Context, slots: Slots) -> None:
        source, frame = context.vertex.inputs[0], op.frame
        self._by_rows = frame.rows
        self._used = Kept(op.aggregation.columns())
        fed = Edge(source.source, tuple(source.fields[index] for index in self._used.columns), None, frame.slides)
        self._aggregator = Aggregator(op.aggregation.over(self._used), fed, context.config, slots)
        self._sliding = None
        if frame.preceding is not None:
            self._sliding = slots.attach("frame", SlidingRows(fed.types, frame.preceding))
        has_ties = not frame.rows and op.time is not Time.PROCTIME
        self._shared = [has_ties and each.accumulator not in POSITIONAL for each in op.aggregation.accumulations]
        self.includes_ties = any(self._shared)
        """Whether a row's result depends on the later rows that tie with it."""

    def advance(self, slots: Ints, batch: Batch, positions: Ints, restarts: Flags = NO_FLAGS) -> Batch:
        """The rows, followed by their results. All that tie must be here, with one position: in a RANGE, their time."""
        fed = Batch(batch.pick(self._used.columns), batch.size)
        own_steps = None
        if self._sliding:
            steps = self._sliding.slide(slots, fed.columns, NO_INTS if self._by_rows else positions, restarts)
            values, own_steps = self._aggregator.trace(*steps), np.flatnonzero(steps.signs > 0)
        else:
            values = self._aggregator.trace(slots, fed, fed.signs())
        if self.includes_ties:
            last = _last_ties(distinct_slots(slots)[1], positions, restarts)
            own_steps = last if own_steps is None else own_steps[last]
        if own_steps is not None:
            values = [
                arrays.gather([column], own_steps)[0] if shared or self._sliding else column
                for column, shared in zip(values, self._shared, strict=True)
            ]
        return batch.with_columns([*batch.columns, *self._aggregator.results(values, batch.size)])


@kernel
def _last_ties(places: Ints, positions: Ints, restarts: Flags) -> Ints:
    """For each row, the last one that ties with it."""
    last, later = np.arange(len(places)), np.full(len(places), -1)
    for row in range(len(places) - 1, -1, -1):
        other, later[places[row]] = later[places[row]], row
        if other >= 0 and positions[other] == positions[row] and not (len(restarts) > 0 and restarts[other]):
            last[row] = last[other]
    return last
