"""Publishing the files that the writers have prepared, and marking partitions as complete."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.batch import END_OF_TIME, Batch
from tailrace.common.config import Config
from tailrace.common.connectors import Commit, Sink, Subtask, Writer
from tailrace.common.connectors.filesystem import partitions, settings
from tailrace.common.connectors.filesystem.settings import FileTable
from tailrace.common.connectors.filesystem.writer import FileWriter, folders_of, hidden, sync
from tailrace.common.errors import DataError, SqlError
from tailrace.common.expressions import Column, text
from tailrace.common.functions import Program, call, cast
from tailrace.common.plan.tables import Write


class FileSink(Sink):
    def __init__(self, write: Write, config: Config) -> None:
        if write.overwrite:
            raise SqlError("INSERT OVERWRITE is not supported.", "Use INSERT INTO, with an empty folder.")
        self._table = write.table
        self._files = FileTable(write.table, config)
        self._marks_partitions = bool(write.table.partition_keys and settings.COMMIT_POLICY.read(self._files.options))
        self._unmarked: dict[str, int] = {}
        """The folders that have new files, and when the first of those was begun."""
        self.changes = self._files.codec.changes
        self.destination = str(self._files.path)

    def open(self, subtask: Subtask) -> Writer:
        try:
            self._files.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = (
                "it is a file, and a table is written as a folder of files"
                if isinstance(error, FileExistsError)
                else error.strerror
            )
            raise DataError(
                f"The table `{self._table.name}` cannot be written to {self._files.path}: {cause}."
            ) from None
        return FileWriter(self._files, self._table.partition_keys, subtask)

    def commit(self, commit: Commit) -> None:
        files = {name: opened_ms for prepared in commit.prepared for name, opened_ms in prepared["files"].items()}
        self._publish(list(files))
        if self._marks_partitions:
            for name, opened_ms in files.items():
                self._unmarked.setdefault(os.path.dirname(name), opened_ms)
            watermark = min(prepared["watermark"] for prepared in commit.prepared)
            self._mark([folder for folder in self._unmarked if commit.last or self._is_complete(folder, watermark)])

    def discard(self, prepared: Sequence[Any]) -> None:
        for name in (name for each in prepared for name in each["files"]):
            hidden(self._files.path / name).unlink(missing_ok=True)

    def _publish(self, names: Sequence[str]) -> None:
        """All of the files or none. One that has its final name already was published by an earlier try."""
        root = self._files.path
        waiting = [root / name for name in names if not (root / name).exists()]
        try:
            for path in waiting:
                hidden(path).rename(path)
        except OSError:
            for path in filter(os.path.exists, waiting):
                path.rename(hidden(path))
            raise
        sync(folders_of(root, names) if names else ())

    def _mark(self, folders: Sequence[str]) -> None:
        marks = [self._files.path / folder / settings.SUCCESS_FILE.read(self._files.options) for folder in folders]
        for folder, mark in zip(folders, marks, strict=True):
            mark.touch()
            del self._unmarked[folder]
        sync(mark.parent for mark in marks)

    def _is_complete(self, folder: str, watermark: int) -> bool:
        delay_ms = settings.COMMIT_DELAY.read(self._files.options)
        if settings.COMMIT_TRIGGER.read(self._files.options) == "process-time":
            return time.time() * 1000 >= self._unmarked[folder] + delay_ms
        return watermark > self._time_of(folder) + delay_ms

    def _time_of(self, folder: str) -> int:
        options = self._files.options
        values = partitions.values_in(PurePath(folder), settings.DEFAULT_PARTITION.read(options))
        if None in values.values():
            return END_OF_TIME
        pattern = settings.TIME_PATTERN.read(options) or f"${next(iter(values))}"
        placeholders = "|".join(re.escape(f"${key}") for key in sorted(values, key=len, reverse=True))
        spelling = re.sub(placeholders, lambda key: str(values[key[0][1:]]), pattern)
        value, layout = Column(0, t.STRING), settings.TIME_FORMAT.read(options)
        parse = call("TO_TIMESTAMP", value, text(layout)) if layout else cast(value, t.timestamp(), "TRY_CAST")
        local = Program([parse], ["partition"], {})(Batch([pl.Series([spelling])], 1))[0].to_physical().item()
        if local is None:
            raise DataError(
                f"The partition {folder} of `{self._table.name}` has the time '{spelling}', which is not a timestamp.\n"
                f"  Check '{settings.TIME_PATTERN.name}' and '{settings.TIME_FORMAT.name}'."
            )
        return int(settings.COMMIT_ZONE.read(options).to_instants(np.array([local]))[0])
