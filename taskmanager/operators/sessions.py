"""Session windows: they grow and merge as rows arrive, and close after a gap."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints, MutableInts
from tailrace.common.batch import INSERT, Batch
from tailrace.common.kernels import inlined, kernel
from tailrace.common.plan.aggregation import AssignWindows, WindowAggregate
from tailrace.common.plan.node import Window
from tailrace.taskmanager.operators.base import Context, Operator
from tailrace.taskmanager.operators.window_aggregate import WindowResults
from tailrace.taskmanager.operators.window_clock import WindowClock
from tailrace.taskmanager.state import Lists, Numbers, Timers, Values, distinct_slots
from tailrace.taskmanager.state.arrivals import Arrivals

_LATE = -1


class _Sessions(Operator, ABC):
    """Keeps each key's open sessions. A subclass says what a session holds."""

    def __init__(self, window: Window, keys: Sequence[int], time: int, context: Context) -> None:
        self._context = context
        self._clock = WindowClock(window, context)
        self._gap_ms = window.size_ms
        self._key_columns = keys
        self._time = time
        self._keys = context.keyed_state("sessions", [context.vertex.inputs[0].fields[key].type for key in keys])
        self._lists = self._keys.attach("sessions", Lists())
        self._sessions = self._lists.entries
        self._starts = self._sessions.attach("start", Numbers())
        self._timers = self._sessions.attach("due", Timers())
        self._arrivals = self._sessions.attach("arrival", Arrivals())

    @abstractmethod
    def _add(self, sessions: Ints, batch: Batch) -> None: ...

    @abstractmethod
    def _absorb(self, targets: Ints, sources: Ints) -> None: ...

    @abstractmethod
    def _rows(self, sessions: Ints, keys: Sequence[pl.Series], starts: Ints, ends: Ints) -> Iterator[Batch]: ...

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        """The kernel works on *candidates*: the open sessions of the batch's keys, and then one for each row."""
        slots = self._keys.lookup(batch.pick(self._key_columns), batch.size).slots
        touched, places = distinct_slots(slots)
        old, old_counts = self._lists.members(touched)
        times, closed = self._clock.times(batch, self._time), self._clock.closed_for(batch)
        starts = np.concatenate([self._starts.values[old], times])
        ends = np.concatenate([self._timers.values[old] + 1, times + self._gap_ms])
        roots = _merge_sessions(old_counts, places, closed, starts, ends)

        survivors = np.flatnonzero(roots == np.arange(len(roots)))
        founders = survivors[survivors >= len(old)]
        sessions = np.concatenate([old, np.empty(batch.size, np.int64)])
        sessions[founders] = self._lists.append(slots[founders - len(old)])
        self._arrivals.record(sessions[founders])
        self._starts.values[sessions[survivors]] = starts[survivors]
        self._timers.set(sessions[survivors], ends[survivors] - 1)
        if len(absorbed := np.flatnonzero(roots[: len(old)] != np.arange(len(old)))):
            self._absorb(sessions[roots[absorbed]], old[absorbed])
            self._lists.remove(old[absorbed])

        row_roots = roots[len(old) :]
        if not (in_time := row_roots != _LATE).all():
            self._context.count_late(~in_time, times, closed)
            batch, row_roots = batch.filter(in_time), row_roots[in_time]
            self._keys.release(touched[self._lists.is_empty(touched)])
        if batch.size:
            self._add(sessions[row_roots], batch)
        return iter(())

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        sessions, due = self._timers.pop(self._clock.closed_through(watermark))
        if len(sessions):
            order = self._arrivals.order(sessions, due)
            sessions, owners = sessions[order], self._lists.owner.values[sessions[order]]
            yield from self._rows(sessions, self._keys.keys(owners), self._starts.values[sessions], due[order] + 1)
            self._lists.remove(sessions)
            owners = distinct_slots(owners)[0]
            self._keys.release(owners[self._lists.is_empty(owners)])

    def waits_for(self) -> int:
        return self._clock.waits_for(self._timers.earliest())

    def wake_at_ms(self) -> int:
        return self._clock.wake_at_ms(self._timers.earliest())

    def on_clock(self, now_ms: int) -> Iterator[Batch]:
        return self.on_watermark(self._context.watermark)


class AggregateSessions(_Sessions):
    def __init__(self, op: WindowAggregate, context: Context) -> None:
        super().__init__(op.window, op.keys, op.times[0], context)
        self._results = WindowResults(op, context, self._sessions)

    def _add(self, sessions: Ints, batch: Batch) -> None:
        self._results.aggregator.add(sessions, batch, batch.signs())

    def _absorb(self, targets: Ints, sources: Ints) -> None:
        self._results.aggregator.merge(targets, self._results.aggregator.export(sources))

    def _rows(self, sessions: Ints, keys: Sequence[pl.Series], starts: Ints, ends: Ints) -> Iterator[Batch]:
        return self._results.rows(sessions, keys, starts, ends)


class AssignSessions(_Sessions):
    """Holds the rows of a session back until its bounds are known."""

    def __init__(self, op: AssignWindows, context: Context) -> None:
        super().__init__(op.window, op.partition, op.time, context)
        self._held = self._sessions.attach("rows", Lists())
        self._values = self._held.entries.attach("values", Values(context.vertex.inputs[0].types))
        self._kinds = self._held.entries.attach("kind", Numbers(INSERT))
        self._row_arrivals = self._held.entries.attach("arrival", Arrivals())

    def _add(self, sessions: Ints, batch: Batch) -> None:
        rows = self._held.append(sessions)
        self._values.put(rows, batch.columns)
        self._kinds.values[rows] = batch.row_kinds()
        self._row_arrivals.record(rows)

    def _absorb(self, targets: Ints, sources: Ints) -> None:
        self._held.merge(targets, self._held.export(sources))

    def _rows(self, sessions: Ints, keys: Sequence[pl.Series], starts: Ints, ends: Ints) -> Iterator[Batch]:
        rows, counts = self._held.members(sessions)
        owners = np.repeat(np.arange(len(sessions)), counts)
        rows = rows[self._row_arrivals.order(rows, owners)]
        kinds = self._kinds.values[rows].astype(np.int8)
        columns = [*self._values.take(rows), *arrays.gather(self._clock.columns(starts, ends), owners)]
        return Batch(columns, len(rows), kinds if kinds.any() else None).in_pieces()


@kernel
def _merge_sessions(old_counts: Ints, places: Ints, closed: Ints, starts: MutableInts, ends: MutableInts) -> Ints:
    """Takes the rows in order, and returns the candidate that each candidate ends up in, or _LATE.

    Each key has a stretch of `stack` for its sessions, sorted by end, so a row in order looks only at the last.
    """
    room = old_counts.copy()
    for place in places:
        room[place] += 1
    bottoms = np.cumsum(room) - room
    tops, stack, roots, candidate = bottoms.copy(), np.empty(len(starts), np.int64), np.arange(len(starts)), 0
    for place, count in enumerate(old_counts):
        for _ in range(count):
            tops[place] = _push(stack, bottoms[place], tops[place], candidate, ends)
            candidate += 1

    for row, place in enumerate(places):
        root, start, end = candidate + row, starts[candidate + row], ends[candidate + row]
        kept = top = tops[place]
        while kept > bottoms[place] and ends[stack[kept - 1]] >= start and ends[stack[kept - 1]] - 1 > closed[row]:
            kept -= 1
        for at in range(kept, top):
            other = stack[at]
            if starts[other] <= end:  # The older of the two lives on.
                root, absorbed = min(root, other), max(root, other)
                starts[root], ends[root] = min(starts[root], starts[absorbed]), max(ends[root], ends[absorbed])
                roots[absorbed] = root
            else:
                stack[kept] = other
                kept += 1
        if ends[root] - 1 > closed[row]:
            tops[place] = _push(stack, bottoms[place], kept, root, ends)
        else:
            roots[root] = _LATE

    for each, parent in enumerate(roots):
        if parent != _LATE:
            roots[each] = roots[parent]
    return roots


@inlined
def _push(stack: MutableInts, bottom: int, top: int, session: int, ends: Ints) -> int:
    at = top
    while at > bottom and ends[stack[at - 1]] > ends[session]:
        stack[at] = stack[at - 1]
        at -= 1
    stack[at] = session
    return top + 1
