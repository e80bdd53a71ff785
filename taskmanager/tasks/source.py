"""The task of a vertex that reads a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Ints
from tailrace.common.batch import END_OF_TIME, START_OF_TIME, Batch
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
        self._turns = 0

    @property
    def watermark(self) -> int:
        return self._valve.watermark

    def start(self, splits: Sequence[Any]) -> None:
        subtask, reads = self.context.subtask, self._scan.reads if self._scan else ()
        for number, split in enumerate(splits):
            self._splits.append(_Split(number, self.source.open(split, None, reads, subtask), subtask.now_ms()))
        self._valve = WatermarkValve(len(splits))
        if not splits:
            self.emit(EndOfInput())

    def ready_at_ms(self) -> int:
        earliest = END_OF_TIME
        for split in self._splits:
            earliest = min(earliest, split.reader.ready_at_ms, self._idle_at_ms(split))
            if not earliest:
                break
        return earliest

    def step(self, now_ms: int) -> None:
        if self._idle_timeout_ms:
            for split in self._splits:
                if self._idle_at_ms(split) <= now_ms < split.reader.ready_at_ms:
                    self._signal(split, Idle())
        ready = [split for split in self._splits if split.reader.ready_at_ms <= now_ms]
        if ready:
            # Among equals, bounded splits are read one after another, and endless ones in turn.
            times, takes_turns = self._valve.times, not self.source.bounded
            self._read(min(ready, key=lambda split: (times[split.number], takes_turns and split.last_turn)), now_ms)

    def close(self) -> None:
        for split in self._splits:
            split.reader.close()

    def _read(self, split: _Split, now_ms: int) -> None:
        # A first look at a split is only to learn its watermark: it may be far ahead of the others.
        glance = bool(self._watermarks) and not split.last_turn and len(self._splits) > 1
        self._turns = split.last_turn = self._turns + 1
        batch = split.reader.read(small=glance)
        if batch is not None and batch.size:
            split.last_row_ms = now_ms
            if split.number in self._valve.idle:
                self._signal(split, Watermark(START_OF_TIME))
            self._emit_rows(split, batch.with_columns(self._compute(batch)) if self._compute else batch)
        if isinstance(split.reader, SignallingReader):
            for signal in split.reader.signals():
                self._signal(split, signal)
        if split.reader.finished:
            split.reader.close()
            self._splits.remove(split)
            self._signal(split, EndOfInput())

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
        (marks,) = self._watermarks(batch)
        marks = marks.to_physical().fill_null(START_OF_TIME) if marks.null_count() else marks
        times = arrays.integers(batch.columns[rowtime])
        stamps, watermark, any_late = _stamp(times, arrays.integers(marks), self._valve.times[split.number])
        wanted = self.context.vertex.stamps
        stamped = any_late if wanted == "when late" else wanted != "never"
        if wanted == "merged":
            stamps = np.minimum(stamps, self._valve.beside(split.number))
        self.emit(Batch(batch.columns, batch.size, batch.kinds, stamps if stamped else None))
        self._signal(split, Watermark(watermark))

    def _idle_at_ms(self, split: _Split) -> int:
        watched = self._idle_timeout_ms and split.number not in self._valve.idle
        return split.last_row_ms + self._idle_timeout_ms if watched else END_OF_TIME

    def _signal(self, split: _Split, signal: Watermark | Idle | EndOfInput) -> None:
        for merged in self._valve.update(split.number, signal):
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
