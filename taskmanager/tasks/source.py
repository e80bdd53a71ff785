"""The task of a vertex that reads a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.checkpoints.metadata import StoredSplit, TaskState
from tailrace.common.config import IDLE_TIMEOUT
from tailrace.common.connectors import Reader, Source, source_of
from tailrace.common.errors import DataError
from tailrace.common.functions import Program
from tailrace.common.kernels import kernel
from tailrace.common.plan.streams import StreamSource
from tailrace.common.plan.tables import Scan, Values
from tailrace.taskmanager.elements import Barrier, EndOfInput, Idle, Watermark
from tailrace.taskmanager.operators import Context
from tailrace.taskmanager.tasks.base import Task
from tailrace.taskmanager.tasks.stream_sources import SignallingReader, stream_source
from tailrace.taskmanager.tasks.values import ValuesSource
from tailrace.taskmanager.watermarks import WatermarkValve


@dataclass
class _Split:
    number: int
    split: Any
    reader: Reader
    last_row_ms: int
    last_turn: int = 0


class SourceTask(Task):
    """Follows a watermark for each split, and reads the split that is furthest behind."""

    def __init__(self, context: Context, on_barrier: Callable[[Task, Barrier], None]) -> None:
        super().__init__(context, on_barrier)
        op, vertex, config = context.vertex.op, context.vertex, context.config
        self._scan = op if isinstance(op, Scan) else None
        self._compute = self._watermarks = None
        if isinstance(op, Scan):
            self.source: Source = source_of(op.table, config)
            self._compute = Program(op.outputs, op.read_names, config)
            self._watermarks = op.watermark and Program([op.watermark.expression], vertex.names, config)
        elif isinstance(op, StreamSource):
            self.source = stream_source(op, context)
        else:
            assert isinstance(op, Values)
            self.source = ValuesSource(op, vertex.types, config)
        self._idle_timeout_ms = 0 if self.source.bounded else IDLE_TIMEOUT.read(config)
        self._splits: list[_Split] = []
        self._valve = WatermarkValve(0)
        self.size = 0
        self._turns = 0
        self._stored: Sequence[TaskState] = ()
        self._in_order = bool(self.source.watch_interval_ms) and self.source.changes != "append"
        self._seen: set[Any] = set()
        self._splits_to_come = 0
        self._look_at_ms = END_OF_TIME

    @property
    def watermark(self) -> int:
        return self._valve.watermark

    def resume(self, subtasks: Sequence[TaskState]) -> None:
        super().resume(subtasks)
        self._stored = subtasks

    def start(self, listed: Sequence[Any]) -> None:
        """Takes its share of the `listed` splits, or of those that it has been resumed with."""
        subtask, stored = self.context.subtask, self._stored
        width = 1 if self._in_order else subtask.parallelism
        splits = [StoredSplit(each, None, START_OF_TIME) for each in listed] + [
            each for task in stored for each in task.splits
        ]
        self.size = sum(self.source.size_of(each.split) for each in splits)
        for split in splits[subtask.index :: width] if subtask.index < width else ():
            self._open(split)
        # One subtask takes all new splits. Shared out, one could move the watermark on before another had been found.
        if self.source.watch_interval_ms and subtask.index == 0:
            self._seen = {*listed, *(each for task in stored for each in task.seen)}
            self._look_at_ms = subtask.now_ms() + self.source.watch_interval_ms * bool(listed)
            self._splits_to_come = self._valve.add(
                max((task.watermark for task in stored if not task.ended), default=START_OF_TIME)
            )
            self._pass_on(self._splits_to_come, Idle())
        elif not self._splits:
            self.emit(EndOfInput())

    def progress(self) -> TaskState:
        splits = [
            StoredSplit(each.split, each.reader.position(), self._valve.times[each.number]) for each in self._splits
        ]
        return replace(
            super().progress(),
            watermark=END_OF_TIME if self.ended else self.watermark,
            splits=splits,
            seen=list(self._seen),
        )

    def drain(self) -> None:
        self.close()
        self._splits, self._look_at_ms = [], END_OF_TIME
        if not self.ended:
            self.emit(EndOfInput())

    def ready_at_ms(self) -> int:
        earliest = self._look_at_ms
        for split in self._splits:
            earliest = min(earliest, split.reader.ready_at_ms, self._idle_at_ms(split))
            if not earliest:
                break
        return earliest

    def step(self, now_ms: int) -> None:
        if self._look_at_ms <= now_ms:
            self._look_at_ms = now_ms + self.source.watch_interval_ms
            for new in self.source.new_splits(self._seen):
                self._seen.add(new)
                self._pass_on(self._open(StoredSplit(new, None, START_OF_TIME)), Watermark(START_OF_TIME))
        if self._idle_timeout_ms:
            for split in self._splits:
                if self._idle_at_ms(split) <= now_ms < split.reader.ready_at_ms:
                    self._pass_on(split.number, Idle())
        ready = [split for split in self._splits if split.reader.ready_at_ms <= now_ms]
        if ready:
            # Among equals, bounded splits are read one after another, and endless ones in turn.
            times, takes_turns = self._valve.times, not self.source.bounded
            behind = min(ready, key=lambda split: (times[split.number], takes_turns and split.last_turn))
            self._read(ready[0] if self._in_order else behind, now_ms)

    def close(self) -> None:
        for split in self._splits:
            split.reader.close()

    def _open(self, stored: StoredSplit) -> int:
        subtask, number = self.context.subtask, self._valve.add(stored.watermark)
        reader = self.source.open(stored.split, stored.position, self._scan.reads if self._scan else (), subtask)
        self._splits.append(_Split(number, stored.split, reader, subtask.now_ms()))
        return number

    def _read(self, split: _Split, now_ms: int) -> None:
        # A first look at a split is only to learn its watermark: it may be far ahead of the others.
        glance = bool(self._watermarks) and not split.last_turn and len(self._splits) > 1
        self._turns = split.last_turn = self._turns + 1
        batch = split.reader.read(small=glance)
        if batch is not None and batch.size:
            split.last_row_ms = now_ms
            if split.number in self._valve.idle:
                self._pass_on(split.number, Watermark(START_OF_TIME))
            for rows in batch.in_pieces():
                self._emit_rows(split, rows.with_columns(self._compute(rows)) if self._compute else rows)
        if isinstance(split.reader, SignallingReader):
            for signal in split.reader.signals():
                self._pass_on(split.number, signal)
        if split.reader.finished:
            split.reader.close()
            self._splits.remove(split)
            if self._look_at_ms != END_OF_TIME:  # While it waits for more, time stands where the furthest split ended.
                times = self._valve.times
                times[self._splits_to_come] = max(times[self._splits_to_come], times[split.number])
            self._pass_on(split.number, EndOfInput())

    def _emit_rows(self, split: _Split, batch: Batch) -> None:
        if not (self._scan and self._scan.watermark and self._watermarks):
            self.emit(batch)
            return
        rowtime = self._scan.watermark.rowtime
        if batch.columns[rowtime].null_count():
            raise DataError(
                f"A row of table `{self._scan.table.name}` has NULL in `{self.context.vertex.names[rowtime]}`, "
                "its event time.\n  Declare the watermark on a computed column that replaces NULL, with COALESCE."
            )
        times = arrays.integers(batch.columns[rowtime])
        if (delay_ms := self._scan.watermark.delay_ms) is None:
            marks = arrays.integers(self._watermarks(batch)[0].to_physical().fill_null(START_OF_TIME))
        else:
            marks = times - delay_ms
        stamps, watermark, any_late = _stamp(times, marks, self._valve.times[split.number])
        wanted = self.context.vertex.stamps
        stamped = any_late if wanted == "when late" else wanted != "never"
        if wanted == "merged":
            stamps = np.minimum(stamps, self._valve.beside(split.number))
        self.emit(Batch(batch.columns, batch.size, batch.kinds, stamps if stamped else None))
        self._pass_on(split.number, Watermark(watermark))

    def _idle_at_ms(self, split: _Split) -> int:
        watched = self._idle_timeout_ms and split.number not in self._valve.idle
        return split.last_row_ms + self._idle_timeout_ms if watched else END_OF_TIME

    def _pass_on(self, split: int, signal: Watermark | Idle | EndOfInput) -> None:
        for merged in self._valve.update(split, signal):
            self.emit(merged)


@kernel
def _stamp(times: Ints, marks: Ints, watermark: int) -> tuple[Ints, int, bool]:
    """The watermark before each row, the one after the last, and whether any row is so far behind that it matters.

    A row just one millisecond ahead matters too: it would have joined a session that has just closed.
    """
    stamps, any_late = np.empty(len(times), np.int64), False
    for row, time in enumerate(times):
        stamps[row] = watermark
        any_late |= time - 1 <= watermark
        watermark = max(watermark, marks[row])
    return stamps, watermark, any_late
