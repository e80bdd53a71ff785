"""One subtask's files. Each is a draft until `sink.py` commits it."""

from __future__ import annotations

import os
import secrets
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from tailrace.common.batch import Batch
from tailrace.common.config import TIME_ZONE
from tailrace.common.connectors import Subtask, Writer
from tailrace.common.connectors.filesystem import partitions, settings
from tailrace.common.connectors.filesystem.lines import LineEncoder
from tailrace.common.connectors.filesystem.settings import FileTable
from tailrace.common.datatypes import BIGINT
from tailrace.common.expressions import Column, text
from tailrace.common.formats._whole_files import FileCodec, FileEncoder, OpenFile
from tailrace.common.functions import Program, call
from tailrace.common.plan.tables import Write
from tailrace.common.storage import Draft

_MOST_HELD_BYTES = 128 << 20


def id_prefix(job: str) -> str:
    """A file's id has the form of a UUID. It starts as its job's does, and its end is each writer's own."""
    return str(uuid.UUID(job))[:24]


def _clock_folder(files: FileTable) -> Program | None:
    pattern, zone = settings.CLOCK_FOLDER.read(files.options), settings.CLOCK_ZONE.read(files.options)
    config = {**files.config, TIME_ZONE.name: zone} if zone else files.config
    return Program([call("FROM_UNIXTIME", Column(0, BIGINT), text(pattern))], ["now"], config) if pattern else None


@dataclass
class _Part:
    draft: Draft
    file: OpenFile[Any]
    opened_ms: int
    written_ms: int


class FileWriter(Writer):
    """Its open files hold no handles, and a bounded amount of memory between them."""

    def __init__(self, files: FileTable, write: Write, subtask: Subtask) -> None:
        self._files = files
        self._partition_keys = write.table.partition_keys
        self._overwrites = write.overwrite
        self._encoder: FileEncoder[Any] = (
            files.codec.file_encoder() if isinstance(files.codec, FileCodec) else LineEncoder(files)
        )
        self._drafts = files.path.drafts(files.config, subtask.wake)
        self._now_ms = subtask.now_ms
        self._job_id = id_prefix(subtask.job)
        self._prefix = (
            f"{settings.PART_PREFIX.read(files.options)}-{self._job_id}{secrets.token_hex(6)}-{subtask.index}"
        )
        self._clock_folder = _clock_folder(files)
        self._count = 0
        self._open: dict[str, _Part] = {}
        self._unprepared: list[tuple[Draft, int]] = []
        self._largest = max(settings.FILE_SIZE.read(files.options), 1)
        self._oldest_ms = settings.ROLLOVER.read(files.options)
        self._idlest_ms = settings.INACTIVITY.read(files.options)

    def write(self, batch: Batch) -> None:
        records = batch.with_columns(batch.pick(self._files.record_columns))
        folders, sizes = [""], [batch.size]
        if self._partition_keys:
            values, sizes, order = partitions.group(batch.pick(self._partition_keys))
            folders = self._files.folders_of(values)
            records = records if len(folders) == 1 else records.take(order)
        rows = self._encoder.convert(records)
        if self._clock_folder:
            now = self._clock_folder(Batch([pl.Series([self._now_ms() // 1000])], 1))[0].item()
            folders = [os.path.join(folder, now) for folder in folders]
        first = 0
        for folder, size in zip(folders, sizes, strict=True):
            self._append(folder, rows[first : first + size])
            first += size
        self._limit_memory()

    def is_full(self) -> bool:
        return self._drafts.is_full()

    def prepare(self, last: bool) -> Callable[[], Any]:
        self._finish_all()
        parts, self._unprepared = self._unprepared, []

        def make_durable() -> Any:
            prepared = {
                "seals": self._drafts.seal([draft for draft, _ in parts]),
                "files": {str(draft.path): opened_ms for draft, opened_ms in parts},
                "overwriting_job": self._job_id if self._overwrites and last else "",
            }
            return {key: value for key, value in prepared.items() if value} or None

        return make_durable

    def close(self) -> None:
        for draft, _ in self._unprepared:
            draft.discard()

    def _append(self, folder: str, rows: Any) -> None:
        now_ms = self._now_ms()
        while len(rows):
            part = self._open.get(folder)
            if part is None or self._is_done(part, now_ms):
                if part:
                    part.file.finish()
                part = self._open[folder] = self._new_part(folder, now_ms)
            count = min(part.file.fitting(rows, self._largest - part.draft.size) or len(rows), len(rows))
            part.file.add(rows[0:count])
            part.written_ms, rows = now_ms, rows[count : len(rows)]

    def _is_done(self, part: _Part, now_ms: int) -> bool:
        return (
            part.draft.size + part.file.held >= self._largest
            or now_ms - part.opened_ms > self._oldest_ms
            or now_ms - part.written_ms > self._idlest_ms
        )

    def _new_part(self, folder: str, now_ms: int) -> _Part:
        name = f"{self._prefix}-{self._count}{self._files.part_suffix}"
        self._count += 1
        draft = self._drafts.begin(self._files.path / os.path.join(folder, name))
        self._unprepared.append((draft, now_ms))
        return _Part(draft, self._encoder.begin(draft.append), now_ms, now_ms)

    def _limit_memory(self) -> None:
        """All files are flushed at once, since the slices of a batch keep the whole of it in memory.

        A file needs some memory even then, so only so many can stay open.
        """
        if sum(part.file.held for part in self._open.values()) > _MOST_HELD_BYTES:
            held = 0
            for folder, part in list(self._open.items()):
                part.file.flush()
                held += part.file.held
                if held > _MOST_HELD_BYTES // 4:
                    self._open.pop(folder).file.finish()

    def _finish_all(self) -> None:
        while self._open:
            self._open.popitem()[1].file.finish()
