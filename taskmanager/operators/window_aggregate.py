"""Aggregating in windows whose bounds are known when a row arrives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from msgspec.structs import replace

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints
from tailrace.common.batch import BATCH_ROWS, END_OF_TIME, Batch
from tailrace.common.plan.aggregation import Accumulation, WindowAggregate
from tailrace.taskmanager.accumulators import Aggregator
from tailrace.taskmanager.operators.base import Context, Operator
from tailrace.taskmanager.operators.window_clock import WindowClock
from tailrace.taskmanager.operators.window_grid import WindowGrid
from tailrace.taskmanager.state import KeyedState, Slots, Timers
from tailrace.taskmanager.state.arrivals import Arrivals

_MERGES_AT_ONCE = 8 * BATCH_ROWS


class WindowResults:
    """The accumulators of windows, and the rows that they end in."""

    def __init__(self, op: WindowAggregate, context: Context, slots: Slots) -> None:
        source, aggregation = context.vertex.inputs[0], op.aggregation
        self._counts_rows = source.changing
        if self._counts_rows:  # A window whose rows were all taken back gives nothing.
            aggregation = replace(
                aggregation, accumulations=(*aggregation.accumulations, Accumulation("count", t.BIGINT, ()))
            )
        self.aggregator = Aggregator(aggregation, source, context.config, slots)
        self._clock = WindowClock(op.window, context)

    def rows(self, slots: Ints, keys: Sequence[pl.Series], starts: Ints, ends: Ints) -> Iterator[Batch]:
        values = self.aggregator.values(slots)
        batch = Batch(
            [*keys, *self.aggregator.results(values, len(slots)), *self._clock.columns(starts, ends)], len(slots)
        )
        return (batch.filter(arrays.integers(values[-1]) > 0) if self._counts_rows else batch).in_pieces()


class AggregateWindows(Operator):
    """Each row is added to one *pane*, whatever the number of its windows, and panes are merged as windows close.

    A pane holds a key's rows that belong to the same windows (see `window_grid.py`). A row that is too late for some of
    its windows simply goes to a pane with a later first end. A pane's timer is set for its next window.
    """

    def __init__(self, op: WindowAggregate, context: Context) -> None:
        self._op = op
        self._context = context
        self._grid = WindowGrid(op.window)
        self._clock = WindowClock(op.window, context)
        self._assigned = len(op.times) == 2
        self._overlapping = not self._assigned and self._grid.size > self._grid.step
        key_types = [*(context.vertex.inputs[0].fields[key].type for key in op.keys), t.BIGINT, t.BIGINT]
        self._panes = context.keyed_state("panes", key_types)
        self._timers = self._panes.attach("due", Timers())
        self._arrivals = self._panes.attach("arrival", Arrivals())
        self._pane_results = WindowResults(op, context, self._panes)
        self._windows = KeyedState(key_types)  # Empty between calls.
        self._window_results = WindowResults(op, context, self._windows)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        closed = self._clock.closed_for(batch)
        if self._assigned:
            anchors, first_ends = map(arrays.integers, batch.pick(self._op.times))
            times = first_ends - 1  # Only its window is known.
            in_a_window, in_time = arrays.validity(batch.columns[self._op.times[1]]), times > closed
        else:
            times = self._clock.times(batch, self._op.times[0])
            anchors = self._grid.anchors(times)
            first_ends = self._grid.first_ends(anchors, np.maximum(times, closed + 1))
            in_a_window, in_time = times < anchors + self._grid.size, first_ends <= anchors + self._grid.size
        if not (keep := in_a_window & in_time).all():
            self._context.count_late(in_a_window & ~in_time, times, closed)
            batch, anchors, first_ends = batch.filter(keep), anchors[keep], first_ends[keep]
        if batch.size:
            slots, new_rows = self._panes.lookup(
                [*batch.pick(self._op.keys), *_columns(anchors, first_ends)], batch.size
            )
            self._timers.set(slots[new_rows], first_ends[new_rows] - 1)
            self._arrivals.record(slots[new_rows])
            self._pane_results.aggregator.add(slots, batch, batch.signs())
        return iter(())

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        closed = min(self._clock.closed_through(watermark), END_OF_TIME - 1)
        while self._timers.earliest() <= closed:
            panes, due = self._timers.pop(closed)
            if len(panes):
                order = self._arrivals.order(panes, None if self._overlapping else due)
                yield from (self._merge_and_emit if self._overlapping else self._emit)(
                    panes[order], due[order] + 1, closed
                )

    def waits_for(self) -> int:
        return self._clock.waits_for(self._timers.earliest())

    def wake_at_ms(self) -> int:
        return self._clock.wake_at_ms(self._timers.earliest())

    def on_clock(self, now_ms: int) -> Iterator[Batch]:
        return self.on_watermark(self._context.watermark)

    def _emit(self, panes: Ints, ends: Ints, closed: int) -> Iterator[Batch]:
        """Each pane is a whole window."""
        *keys, starts, _ = self._panes.keys(panes)
        yield from self._pane_results.rows(panes, keys, arrays.integers(starts), ends)
        self._panes.release(panes)

    def _merge_and_emit(self, panes: Ints, next_ends: Ints, closed: int) -> Iterator[Batch]:
        """Emit the earliest of the closed windows, as many as memory allows, and set the timers for the rest."""
        *keys, anchor_column, _ = self._panes.keys(panes)
        anchors, earliest = arrays.integers(anchor_column), int(next_ends.min())
        last_ends = anchors + self._grid.size
        through = min(closed + 1, int(last_ends.max()))
        while (
            counts := self._grid.counts(next_ends, np.minimum(last_ends, through))
        ).sum() > _MERGES_AT_ONCE and through > earliest:
            through = (earliest + through) // 2
        self._timers.set(panes, next_ends + counts * self._grid.step - 1)

        used = np.flatnonzero(counts)
        panes, keys, anchors, counts = panes[used], arrays.gather(keys, used), anchors[used], counts[used]
        partials = self._pane_results.aggregator.export(panes)
        owners, starts, ends = self._grid.spread(anchors, next_ends[used], counts)
        slots, new = self._windows.lookup([*arrays.gather(keys, owners), *_columns(starts, ends)], len(owners))
        self._window_results.aggregator.merge(slots, arrays.gather(partials, owners))
        new = new[np.argsort(ends[new], kind="stable")]
        yield from self._window_results.rows(slots[new], arrays.gather(keys, owners[new]), starts[new], ends[new])
        self._windows.release(slots[new])

        finished = self._timers.values[panes] >= last_ends[used]
        self._panes.release(panes[finished])
        if self._grid.cumulates and len(rest := np.flatnonzero(~finished)):
            self._fold(panes[rest], arrays.gather(keys, rest), anchors[rest], arrays.gather(partials, rest))

    def _fold(self, panes: Ints, keys: Sequence[pl.Series], anchors: Ints, partials: Sequence[pl.Series]) -> None:
        """A key's panes that are in all the remaining cumulating windows become one, so that each step costs alike."""
        due, arrivals = self._timers.values[panes], self._arrivals.values[panes]
        self._panes.release(panes)
        slots, new = self._panes.lookup([*keys, *_columns(anchors, anchors)], len(panes))
        self._timers.set(slots[new], due[new])
        self._arrivals.values[slots[new]] = arrivals[new]
        self._pane_results.aggregator.merge(slots, partials)


def _columns(*numbers: Ints) -> list[pl.Series]:
    return [arrays.from_numbers(each) for each in numbers]
