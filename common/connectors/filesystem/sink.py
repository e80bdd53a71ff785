"""Publishing the files that the writers have prepared, and marking partitions as complete."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import storage
from tailrace.common.batch import END_OF_TIME, Batch
from tailrace.common.config import Config
from tailrace.common.connectors import Commit, Sink, Subtask, Writer
from tailrace.common.connectors.filesystem import partitions, settings
from tailrace.common.connectors.filesystem.settings import FileTable
from tailrace.common.connectors.filesystem.writer import FileWriter, id_prefix
from tailrace.common.errors import DataError
from tailrace.common.expressions import Column, text
from tailrace.common.functions import Program, call, cast
from tailrace.common.plan.tables import Write
from tailrace.common.storage import Drafts, Location


class FileSink(Sink):
    def __init__(self, write: Write, config: Config) -> None:
        self._write, self._table = write, write.table
        self._files = FileTable(write.table, config)
        self._marks_partitions = bool(write.table.partition_keys and settings.COMMIT_POLICY.read(self._files.options))
        self.changes = self._files.codec.changes
        self.destination = str(self._files.path)

    def open(self, subtask: Subtask) -> Writer:
        try:
            self._files.path.make_folder()
        except OSError as error:
            cause = (
                "it is a file, and a table is written as a folder of files"
                if isinstance(error, FileExistsError)
                else error.strerror
            )
            raise DataError(
                f"The table `{self._table.name}` cannot be written to {self._files.path}: {cause}."
            ) from None
        return FileWriter(self._files, self._write, subtask)

    def commit(self, commit: Commit) -> Any:
        """Leaves over the partitions that are not complete yet, each with the time when its first file was begun.

        An overwrite leaves over everything until the job ends. Old files go only once all new ones are in place.
        """
        files, seals, unmarked = (_merged(commit.prepared, key) for key in ("files", "seals", "unmarked"))
        job = next(filter(None, (each.get("overwriting_job") for each in commit.prepared)), "")
        if self._write.overwrite and not job:
            return {"files": files, "seals": seals}
        self._drafts().publish({self._at(name): seals.get(name) for name in files})
        begun = {os.path.dirname(name): opened_ms for name, opened_ms in reversed(files.items())}
        if job:
            begun = dict.fromkeys(self._named_folder(), 0) | begun
            for folder in begun if self._table.partition_keys else [str(self._files.path)]:
                self._at(folder).clear(self._files.is_visible, lambda path: str(path) in files or job in path.name)
        return self._mark_complete(begun | unmarked, commit) if self._marks_partitions else None

    def sweep(self, job: str, pending: Sequence[Any]) -> None:
        needed = _merged([each for each in pending if isinstance(each, dict)], "files")
        self._drafts().sweep(f"-{id_prefix(job)}", set(map(self._at, needed)))

    def _at(self, path: str) -> Location:
        return storage.at(path, self._files.config)

    def _drafts(self) -> Drafts:
        return self._files.path.drafts(self._files.config)

    def _named_folder(self) -> list[str]:
        """The partition that the statement names in full, if it does. As in Flink, it is replaced even by no rows."""
        fixed, keys = dict(self._write.static_partition), self._table.partition_keys
        if not keys or fixed.keys() != set(keys):
            return []
        values = Program([fixed[key] for key in keys], [], self._files.config)(Batch([], 1))
        folder = self._files.path / self._files.folders_of(values)[0]
        folder.make_folder()
        return [str(folder)]

    def _mark_complete(self, unmarked: dict[str, int], commit: Commit) -> Any:
        for folder, begun_ms in list(unmarked.items()):
            if commit.last or self._is_complete(folder, begun_ms, commit.watermark):
                (self._at(folder) / settings.SUCCESS_FILE.read(self._files.options)).touch()
                del unmarked[folder]
        return {"unmarked": unmarked} if unmarked else None

    def _is_complete(self, folder: str, begun_ms: int, watermark: int) -> bool:
        delay_ms = settings.COMMIT_DELAY.read(self._files.options)
        if settings.COMMIT_TRIGGER.read(self._files.options) == "process-time":
            return time.time() * 1000 >= begun_ms + delay_ms
        return watermark > self._time_of(folder) + delay_ms

    def _time_of(self, folder: str) -> int:
        options = self._files.options
        values = partitions.values_in(
            folder.split("/")[-len(self._table.partition_keys) :], settings.DEFAULT_PARTITION.read(options)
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


def _merged(prepared: Sequence[Any], key: str) -> dict[str, Any]:
    return {name: value for each in prepared for name, value in each.get(key, {}).items()}
