"""A source of random values and of sequences, at a steady rate."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tailrace.common import options
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.config import Config
from tailrace.common.connectors import CONNECTOR_NAME, Connector, Reader, Source, Subtask
from tailrace.common.connectors.datagen.generators import FIELD_OPTIONS, Draw, Generator
from tailrace.common.options import Option
from tailrace.common.plan.tables import TableSpec

RATE = Option("rows-per-second", options.integer(1), 10_000, "How many rows all subtasks give together.")
ROW_COUNT: Option[int | None] = Option("number-of-rows", options.integer(0), None, "By default only a sequence ends.")
SPLITS = Option("scan.parallelism", options.integer(1, 32_768), 0, "How many subtasks give rows. By default all.")
_TABLE_OPTIONS: list[Option[Any]] = [CONNECTOR_NAME, RATE, ROW_COUNT, SPLITS]
_SHORTEST_PAUSE_MS = 2


class Datagen(Source):
    """Rows are numbered, and dealt to the splits in turn, so the sequences are the same at any parallelism."""

    def __init__(self, table: TableSpec, config: Config) -> None:
        settings = table.options
        self.generators = [Generator(f"fields.{column.name}", column.type, settings) for column in table.columns]
        known = [option for generator in self.generators for option in generator.options]
        options.check(settings, [*_TABLE_OPTIONS, *known], "The datagen connector")
        limits = (ROW_COUNT.read(settings), *(generator.count for generator in self.generators))
        self.count = min((limit for limit in limits if limit is not None), default=None)
        self.bounded = self.count is not None
        self.rate = RATE.read(settings)
        self._splits = SPLITS.read(settings)

    def splits(self, parallelism: int) -> list[Any]:
        count = self._splits or parallelism
        return [(first, count) for first in range(count)]

    def name_of(self, split: Any) -> str:
        return f"generator {split[0]}"

    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        first, stride = split
        return _Rows(self, [self.generators[int(read)] for read in reads], first, position or first, stride, subtask)


class _Rows(Reader):
    def __init__(
        self, source: Datagen, generators: list[Generator], first: int, start: int, stride: int, subtask: Subtask
    ) -> None:
        self._source = source
        self._generators = generators
        self._next = start
        self._stride = stride
        self._now_ms = subtask.now_ms
        self._zero_ms = subtask.now_ms() - (start - first) * 1000 // source.rate
        self._random = np.random.default_rng()

    def position(self) -> int:
        return self._next

    def share_read(self) -> float:
        return min(self._next / self._source.count, 1.0) if self._source.count else 0.0

    def read(self, small: bool) -> Batch | None:
        source, now_ms = self._source, self._now_ms()
        end = min((now_ms + 1 - self._zero_ms) * source.rate // 1000 + 1, self._next + BATCH_ROWS * self._stride)
        numbers = np.arange(self._next, end if source.count is None else min(end, source.count), self._stride)
        self._next += len(numbers) * self._stride
        self.finished = source.count is not None and self._next >= source.count
        due_ms = self._zero_ms + self._next * 1000 // source.rate
        self.ready_at_ms = 0 if len(numbers) == BATCH_ROWS else max(due_ms, now_ms + _SHORTEST_PAUSE_MS)
        draw = Draw(self._random, numbers, now_ms)
        return Batch([generator.values(draw) for generator in self._generators], len(numbers)) if len(numbers) else None


CONNECTOR = Connector("Random values and sequences, at a steady rate.", [*_TABLE_OPTIONS, *FIELD_OPTIONS], Datagen)
