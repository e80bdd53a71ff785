"""One subtask's files. Each has a hidden name until `sink.py` commits it."""

from __future__ import annotations

import os
import secrets
import sys
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Bytes, Ints
from tailrace.common.batch import Batch
from tailrace.common.checkpoints.files import sync
from tailrace.common.config import TIME_ZONE
from tailrace.common.connectors import Subtask, Writer
from tailrace.common.connectors.filesystem import partitions, settings
from tailrace.common.connectors.filesystem.settings import FileTable
from tailrace.common.datatypes import BIGINT
from tailrace.common.expressions import Column, text
from tailrace.common.formats._written_text import java_text
from tailrace.common.functions import Program, call

_WORTH_FLUSHING_BYTES = 1 << 20


def hidden(path: Path) -> Path:
    return path.with_name(f".{path.name}.inprogress")


def id_prefix(job: str) -> str:
    """A file's id has the form of a UUID. It starts as its job's does, and its end is each writer's own."""
    return str(uuid.UUID(job))[:24]


def _clock_folder(files: FileTable) -> Program | None:
    pattern, zone = settings.CLOCK_FOLDER.read(files.options), settings.CLOCK_ZONE.read(files.options)
    config = {**files.config, TIME_ZONE.name: zone} if zone else files.config
    return Program([call("FROM_UNIXTIME", Column(0, BIGINT), text(pattern))], ["now"], config) if pattern else None


@dataclass
class _Part:
    name: str
    """Its final path under the table's folder."""
    opened_ms: int
    written_ms: int
    size: int = 0


class FileWriter(Writer):
    """Opens a file for each write, so that thousands of partitions need no handles."""

    def __init__(self, files: FileTable, partition_keys: tuple[int, ...], subtask: Subtask) -> None:
        self._files = files
        self._partition_keys = partition_keys
        self._encoder = files.codec.encoder()
        self._now_ms = subtask.now_ms
        self._prefix = (
            f"{settings.PART_PREFIX.read(files.options)}-{id_prefix(subtask.job)}{secrets.token_hex(6)}-{subtask.index}"
        )
        self._clock_folder = _clock_folder(files)
        self._count = 0
        self._open: dict[str, _Part] = {}
        self._unprepared: list[_Part] = []
        self._largest = max(settings.FILE_SIZE.read(files.options), 1)
        self._oldest_ms = settings.ROLLOVER.read(files.options)
        self._idlest_ms = settings.INACTIVITY.read(files.options)

    def write(self, batch: Batch) -> None:
        records = batch.with_columns(batch.pick(self._files.record_columns))
        folders, sizes = [""], [batch.size]
        if self._partition_keys:
            folders, sizes, order = self._by_partition(batch)
            records = records if len(folders) == 1 else records.take(order)
        offsets, data = arrays.text_bytes(self._encoder.encode(records))
        if self._clock_folder:
            now = self._clock_folder(Batch([pl.Series([self._now_ms() // 1000])], 1))[0].item()
            folders = [os.path.join(folder, now) for folder in folders]
        first = 0
        for folder, size in zip(folders, sizes, strict=True):
            self._append(folder, data, offsets[first : first + size + 1])
            first += size

    def prepare(self, last: bool) -> Callable[[], Any]:
        parts, self._unprepared, self._open = self._unprepared, [], {}
        root = self._files.path

        def make_durable() -> Any:
            # A new name lasts only once its folder is synced, and so on up to the table's own.
            folders = {root / folder for part in parts for folder in Path(part.name).parents}
            sync([*(hidden(root / part.name) for part in parts), *folders, root.parent])
            return {"files": {str(root / part.name): part.opened_ms for part in parts}}

        return make_durable if parts else lambda: None

    def close(self) -> None:
        for part in self._unprepared:
            hidden(self._files.path / part.name).unlink(missing_ok=True)

    def _by_partition(self, batch: Batch) -> tuple[list[str], list[int], Ints]:
        """The folders, how many rows go to each, and the rows in that order."""
        keys = arrays.frame_of(batch.pick(self._partition_keys))
        if not any(arrays.differ(key, key.head(1)).any() for key in keys):
            return list(self._folders(keys.head(1).get_columns())), [batch.size], np.arange(batch.size)
        *values, rows = (
            keys.with_row_index("rows").group_by(keys.columns, maintain_order=True).agg("rows").get_columns()
        )
        order, sizes = arrays.elements_of(rows)
        return list(self._folders(values)), sizes.tolist(), arrays.integers(order)

    def _folders(self, values: list[pl.Series]) -> Iterator[str]:
        fields, default = self._files.partition_fields, settings.DEFAULT_PARTITION.read(self._files.options)
        texts = (java_text(column, field.type) for column, field in zip(values, fields, strict=True))
        for partition in zip(*texts, strict=True):
            yield partitions.folder_of([field.name for field in fields], partition, default)

    def _append(self, folder: str, data: Bytes, offsets: Ints) -> None:
        """As in Flink, a file takes the record that fills it, and then a new one is begun."""
        now_ms = self._now_ms()
        while len(offsets) > 1:
            part = self._open.get(folder)
            if part is None or self._is_done(part, now_ms):
                part = self._open[folder] = self._new_part(folder, now_ms)
            count = min(int(np.searchsorted(offsets, offsets[0] + self._largest - part.size)), len(offsets) - 1)
            # Without O_CREAT: a file that someone has removed must fail the job, not start again with half its rows.
            with open(os.open(hidden(self._files.path / part.name), os.O_WRONLY | os.O_APPEND), "wb") as file:
                written = file.write(data[offsets[0] : offsets[count]].data)
                if written >= _WORTH_FLUSHING_BYTES and sys.platform == "linux":
                    # The disk starts on it now, which leaves less for the commit to wait for.
                    os.posix_fadvise(file.fileno(), part.size, written, os.POSIX_FADV_DONTNEED)
            part.size += written
            part.written_ms, offsets = now_ms, offsets[count:]

    def _is_done(self, part: _Part, now_ms: int) -> bool:
        return (
            part.size >= self._largest
            or now_ms - part.opened_ms > self._oldest_ms
            or now_ms - part.written_ms > self._idlest_ms
        )

    def _new_part(self, folder: str, now_ms: int) -> _Part:
        part = _Part(
            os.path.join(folder, f"{self._prefix}-{self._count}{settings.PART_SUFFIX.read(self._files.options)}"),
            now_ms,
            now_ms,
        )
        self._count += 1
        (self._files.path / folder).mkdir(parents=True, exist_ok=True)
        hidden(self._files.path / part.name).touch(exist_ok=False)
        self._unprepared.append(part)
        return part
