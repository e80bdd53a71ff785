"""The task of a vertex that reads a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from tailrace.common.batch import END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.checkpoints.metadata import StoredSplit, TaskState
from tailrace.common.config import IDLE_TIMEOUT
from tailrace.common.connectors import Reader, Source, source_of
from tailrace.common.functions import Program
from tailrace.common.observations import Laggard, SourceSample, TaskSample
from tailrace.common.plan.streams import StreamSource
from tailrace.common.plan.tables import Scan, Values
from tailrace.taskmanager.elements import Barrier, EndOfInput, Idle, Watermark
from tailrace.taskmanager.operators import Context
from tailrace.taskmanager.operators.stamping import Stamper
from tailrace.taskmanager.tasks.base import Task
from tailrace.taskmanager.tasks.misread_times import refuse_misread_times
from tailrace.taskmanager.tasks.stream_sources import SignallingReader, stream_source
from tailrace.taskmanager.tasks.values import ValuesSource
from tailrace.taskmanager.watermarks import WatermarkValve


@dataclass(eq=False)
class _Split:
    number: int
    split: Any
    reader: Reader
    last_row_ms: int
    size: int
    last_turn: int = 0
    has_given_rows: bool = False


class SourceTask(Task):
    """Follows a watermark for each split, and reads the split that is furthest behind."""

    def __init__(self, context: Context, on_barrier: Callable[[Task, Barrier], None]) -> None:
        super().__init__(context, on_barrier)
        op, vertex, config = context.vertex.op, context.vertex, context.config
        self._scan = op if isinstance(op, Scan) else None
        self._compute = self._stamp = None
        if isinstance(op, Scan):
            self.source: Source = source_of(op.table, config)
            self._compute = Program(op.outputs, op.read_names, config)
            self._stamp = op.watermark and Stamper(op.watermark, context, f"A row of table `{op.table.name}`")
        elif isinstance(op, StreamSource):
            self.source = stream_source(op, context)
        else:
            assert isinstance(op, Values)
            self.source = ValuesSource(op, vertex.types, config)
        source = self.source
        idle_timeout_ms = IDLE_TIMEOUT.read(config) if source.idle_timeout_ms is None else source.idle_timeout_ms
        self._idle_timeout_ms = 0 if source.bounded else idle_timeout_ms
        self._splits: list[_Split] = []
        self._valve = WatermarkValve(0)
        self.size = 0
        self._size_finished = 0
        self._turns = 0
        self._stored: Sequence[TaskState] = ()
        self._in_order = bool(source.watch_interval_ms) and source.changes != "append" and not source.independent_splits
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
        sizes = [self.source.size_of(each.split) for each in splits]
        self.size = sum(sizes)
        for place in range(subtask.index, len(splits), width) if subtask.index < width else ():
            self._open(splits[place], sizes[place])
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

    def sample(self) -> TaskSample:
        size = self._size_finished + sum(split.size for split in self._splits)
        started = (split for split in self._splits if split.last_turn and self.source.bounded)
        read = self._size_finished + sum(split.size * split.reader.share_read() for split in started)
        leading = max(self._valve.times, default=START_OF_TIME)
        watermark = END_OF_TIME if self.ended else self.watermark
        return replace(super().sample(), watermark=watermark, source=SourceSample(size, read, self._laggard(), leading))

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
        # Among equals, bounded splits are read one after another, and endless ones in turn.
        ready = (split for split in self._splits if split.reader.ready_at_ms <= now_ms)
        if self._in_order or (self.source.bounded and self._scan and not self._stamp):
            behind = next(ready, None)  # Not comparing them matters once there are thousands of files.
        else:
            times, takes_turns = self._valve.times, not self.source.bounded
            behind = min(ready, key=lambda split: (times[split.number], takes_turns and split.last_turn), default=None)
        if behind:
            self._read(behind, now_ms)

    def close(self) -> None:
        for split in self._splits:
            split.reader.close()

    def _open(self, stored: StoredSplit, size: int = 0) -> int:
        subtask, number = self.context.subtask, self._valve.add(stored.watermark)
        reader = self.source.open(stored.split, stored.position, self._scan.reads if self._scan else (), subtask)
        self._splits.append(_Split(number, stored.split, reader, subtask.now_ms(), size or 1))
        return number

    def _read(self, split: _Split, now_ms: int) -> None:
        # A first look at a split is only to learn its watermark: it may be far ahead of the others.
        glance = bool(self._stamp) and not split.last_turn and len(self._splits) > 1
        self._turns = split.last_turn = self._turns + 1
        batch = split.reader.read(small=glance)
        if batch is not None and batch.size:
            split.last_row_ms, split.has_given_rows = now_ms, True
            if split.number in self._valve.idle:
                self._pass_on(split.number, Watermark(START_OF_TIME))
            for rows in batch.in_pieces():
                self._emit_rows(split, self._computed(rows))
        if isinstance(split.reader, SignallingReader):
            for signal in split.reader.signals():
                self._pass_on(split.number, signal)
        if split.reader.finished:
            split.reader.close()
            self._splits.remove(split)
            self._size_finished += split.size
            if self._look_at_ms != END_OF_TIME:  # While it waits for more, time stands where the furthest split ended.
                times = self._valve.times
                times[self._splits_to_come] = max(times[self._splits_to_come], times[split.number])
            self._pass_on(split.number, EndOfInput())

    def _computed(self, read: Batch) -> Batch:
        if not (self._scan and self._compute):
            return read
        computed = read.with_columns(self._compute(read))
        refuse_misread_times(self._scan, read, computed, self.context.config)
        return computed

    def _emit_rows(self, split: _Split, batch: Batch) -> None:
        if not self._stamp:
            self.emit(batch)
            return
        stamps, watermark, any_late = self._stamp(batch, self._valve.times[split.number])
        wanted = self.context.vertex.stamps
        stamped = any_late if wanted == "when late" else wanted != "never"
        if wanted == "merged":
            stamps = np.minimum(stamps, self._valve.beside(split.number))
        self.emit(Batch(batch.columns, batch.size, batch.kinds, stamps if stamped else None))
        self._pass_on(split.number, Watermark(watermark))

    def _laggard(self) -> Laggard | None:
        times, active = self._valve.times, (split for split in self._splits if split.number not in self._valve.idle)
        if split := min(active, key=lambda split: (times[split.number], split.last_row_ms), default=None):
            quiet_ms = self.context.subtask.now_ms() - split.last_row_ms
            name = self.source.name_of(split.split).encode(errors="backslashreplace").decode()  # A path may be no text.
            return Laggard(name, times[split.number], quiet_ms, split.has_given_rows)
        return None

    def _idle_at_ms(self, split: _Split) -> int:
        watched = self._idle_timeout_ms and split.number not in self._valve.idle and not split.reader.has_backlog
        return split.last_row_ms + self._idle_timeout_ms if watched else END_OF_TIME

    def _pass_on(self, split: int, signal: Watermark | Idle | EndOfInput) -> None:
        for merged in self._valve.update(split, signal):
            self.emit(merged)
