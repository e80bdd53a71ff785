"""Publishing the files that the writers have prepared, and marking partitions as complete."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.batch import END_OF_TIME, Batch
from tailrace.common.checkpoints.files import sync
from tailrace.common.config import Config
from tailrace.common.connectors import Commit, Sink, Subtask, Writer
from tailrace.common.connectors.filesystem import partitions, settings
from tailrace.common.connectors.filesystem.settings import FileTable
from tailrace.common.connectors.filesystem.writer import FileWriter, hidden, id_prefix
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

    def commit(self, commit: Commit) -> Any:
        """Leaves over the partitions that are not complete yet, each with the time when its first file was begun."""
        files = {name: opened_ms for each in commit.prepared for name, opened_ms in each.get("files", {}).items()}
        _publish([Path(name) for name in files])
        if not self._marks_partitions:
            return None
        unmarked = {os.path.dirname(name): opened_ms for name, opened_ms in reversed(files.items())}
        unmarked |= {
            folder: begun_ms for each in commit.prepared for folder, begun_ms in each.get("unmarked", {}).items()
        }
        for folder, begun_ms in list(unmarked.items()):
            if commit.last or self._is_complete(folder, begun_ms, commit.watermark):
                Path(folder, settings.SUCCESS_FILE.read(self._files.options)).touch()
                sync([Path(folder)])
                del unmarked[folder]
        return {"unmarked": unmarked} if unmarked else None

    def sweep(self, job: str, pending: Sequence[Any]) -> None:
        needed = {hidden(Path(name)) for each in pending if isinstance(each, dict) for name in each.get("files", ())}
        for path in set(self._files.path.rglob(f".*-{id_prefix(job)}*.inprogress")) - needed:
            path.unlink(missing_ok=True)

    def _is_complete(self, folder: str, begun_ms: int, watermark: int) -> bool:
        delay_ms = settings.COMMIT_DELAY.read(self._files.options)
        if settings.COMMIT_TRIGGER.read(self._files.options) == "process-time":
            return time.time() * 1000 >= begun_ms + delay_ms
        return watermark > self._time_of(folder) + delay_ms

    def _time_of(self, folder: str) -> int:
        options = self._files.options
        values = partitions.values_in(
            Path(*Path(folder).parts[-len(self._table.partition_keys) :]), settings.DEFAULT_PARTITION.read(options)
        )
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


def _publish(paths: Sequence[Path]) -> None:
    """All of the files or none. One that has its final name already was published by an earlier try."""
    with ExitStack() as undo:
        for path in paths:
            try:
                hidden(path).rename(path)
            except FileNotFoundError:
                if not path.exists():
                    raise DataError(
                        f"{hidden(path)} held rows that were never committed, but it has been removed."
                    ) from None
            else:
                undo.callback(path.rename, hidden(path))
        undo.pop_all()
    sync({path.parent for path in paths})
