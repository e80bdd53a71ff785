"""The state of MATCH_RECOGNIZE, and when it looks for matches."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import INT64_MIN, NO_INTS, Ints
from tailrace.common.batch import BATCH_ROWS, END_OF_TIME, Batch
from tailrace.common.errors import DataError
from tailrace.common.plan.matching import MatchRecognize
from tailrace.common.plan.node import Time
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.operators.matching.automaton import DEADLINE, NEXT_ROW, START, STATUS, WAITING
from tailrace.taskmanager.operators.matching.search import Found, Rows, Search
from tailrace.taskmanager.operators.matching.terms import Evaluator, Matches
from tailrace.taskmanager.operators.ordered.backlog import Backlog
from tailrace.taskmanager.state import Timers, Values, distinct_slots
from tailrace.taskmanager.state.bag import running_sums
from tailrace.taskmanager.state.row_lists import RowLists
from tailrace.taskmanager.state.words import encode

_POSITIONS = [START, NEXT_ROW]


@runs(MatchRecognize)
class RecognizeMatches(Operator):
    """A row waits in the backlog until the watermark passes it, and then in the history while an attempt needs it.

    As in Flink, a match is held back until all attempts that started before it are decided, and MATCH_ROWTIME is the
    time at which that happened.
    """

    def __init__(self, op: MatchRecognize, context: Context) -> None:
        source = context.vertex.inputs[0]
        self._op = op
        self._context = context
        self._by_clock = op.clock is Time.PROCTIME
        self._backlog = Backlog(context, source.types, op.keys, op.tiebreaks)
        self._partitions = context.keyed_state("partitions", [source.types[key] for key in op.keys])
        self._history = self._partitions.attach("history", RowLists(source.types))
        self._threads = self._partitions.attach("threads", Values([t.array(t.BIGINT)]))
        """With positions that count from the start of the partition's history."""
        self._deadlines = self._partitions.attach("deadline", Timers())
        self._search = Search(op, context, self._history.rows)
        self._measures = Evaluator(op.measures, op, context, self._history.rows)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        if self._by_clock:
            now_ms = self._context.subtask.now_ms()
            yield from self.on_clock(now_ms)
            self._backlog.hold(batch, np.full(batch.size, now_ms))
            yield from self._advance(now_ms)
            return
        if batch.columns[self._op.time].null_count():
            name = self._context.vertex.inputs[0].names[self._op.time]
            raise DataError(
                f"A row has NULL in `{name}`, so it has no place in the order.\n  Filter such rows out first."
            )
        times = arrays.integers(batch.columns[self._op.time])
        in_time = times > (watermarks := batch.watermarks(self._context.watermark))
        self._context.count_late(~in_time, times, watermarks)
        if in_time.any():
            self._backlog.hold(batch.filter(in_time), times[in_time])

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        return iter(()) if self._by_clock else self._advance(watermark)

    def waits_for(self) -> int:
        return END_OF_TIME if self._by_clock else self._backlog.timers.earliest()

    def wake_at_ms(self) -> int:
        return self._deadlines.earliest() if self._by_clock else END_OF_TIME

    def on_clock(self, now_ms: int) -> Iterator[Batch]:
        return self._advance(now_ms)

    def _advance(self, now: int) -> Iterator[Batch]:
        for batch, times in self._backlog.release(now):
            owners = self._partitions.lookup(batch.pick(self._op.keys), batch.size).slots
            self._history.add(owners, batch.columns)
            yield from self._match(owners, times, int(times[-1]))
        if self._deadlines.earliest() <= now:
            yield from self._match(NO_INTS, NO_INTS, now)

    def _match(self, owners: Ints, times: Ints, now: int) -> Iterator[Batch]:
        """Emit the matches that are decided by the time, or by the rows that have just joined these histories."""
        slots, places = distinct_slots(np.concatenate([owners, self._deadlines.pop(now)[0]]))
        if not len(slots):
            return
        rows = self._lay_out(slots, places[: len(owners)], times)
        found = self._search(rows, self._load_threads(slots, rows.offsets), now)
        yield from self._emit(slots, rows, found)

        self._store_threads(slots, rows.offsets, found)
        self._history.remove(rows.entries[np.arange(len(rows.entries)) < found.needed.repeat(np.diff(rows.offsets))])
        self._partitions.release(slots[self._history.is_empty(slots)])

    def _lay_out(self, slots: Ints, places: Ints, new_times: Ints) -> Rows:
        """`places` has, for each new row in order, the place of its partition among `slots`."""
        entries, lengths = self._history.members(slots)
        offsets = arrays.offsets_of(lengths)
        last_old = offsets[1:] - np.bincount(places, minlength=len(slots)) - 1
        new = running_sums(places, np.ones(len(places), np.int64), last_old)
        times, moments = np.full((2, len(entries)), INT64_MIN)
        times[new], moments[new] = new_times, np.arange(len(new)) if self._by_clock else new_times
        return Rows(entries, offsets, np.sort(new), times, moments)

    def _load_threads(self, slots: Ints, offsets: Ints) -> Ints:
        numbers, lengths = arrays.elements_of(self._threads.take(slots)[0])
        threads = arrays.integers(numbers).reshape(-1, self._search.width).copy()
        threads[:, _POSITIONS] += offsets[:-1].repeat(lengths // self._search.width)[:, None]
        return threads

    def _store_threads(self, slots: Ints, offsets: Ints, found: Found) -> None:
        threads = found.threads
        counts = np.diff(np.searchsorted(threads[:, START], offsets))
        threads[:, _POSITIONS] -= found.needed.repeat(counts)[:, None]
        self._threads.clear(slots)
        lists = arrays.lists_of(arrays.from_numbers(threads.ravel()), counts[counts > 0] * self._search.width)
        self._threads.put(slots[counts > 0], [lists])
        waiting = threads[:, STATUS] == WAITING
        self._deadlines.clear(slots)
        self._deadlines.advance(slots.repeat(counts)[waiting], threads[waiting, DEADLINE])

    def _emit(self, slots: Ints, rows: Rows, found: Found) -> Iterator[Batch]:
        starts, counts = found.matches
        if not len(starts):
            return
        keys = self._partitions.keys(slots[np.searchsorted(rows.offsets, starts, "right") - 1])
        # Slot numbers depend on how rows were cut into batches, so the keys settle ties between partitions.
        order = np.lexsort((encode(keys, self._partitions.types, len(starts)).hashes(), found.moments))
        for first in range(0, len(order), BATCH_ROWS):
            piece = order[first : first + BATCH_ROWS]
            measures = self._measures(rows.entries, Matches(starts[piece], counts[piece]), found.moments[piece])
            yield Batch([*arrays.gather(keys, piece), *measures], len(piece))
