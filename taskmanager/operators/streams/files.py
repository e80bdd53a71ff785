"""A FileSink: the filesystem connector's writer and commit, with other names for files and folders."""

from __future__ import annotations

import os

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.arrays import Bytes, Ints
from tailrace.common.batch import Batch
from tailrace.common.config import TIME_ZONE
from tailrace.common.connectors.filesystem.settings import FileTable
from tailrace.common.connectors.filesystem.writer import FileWriter, _Part, hidden
from tailrace.common.expressions import Column, text
from tailrace.common.functions import Program, call
from tailrace.common.plan.streams import WriteFiles
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.sink import WriteRows


@runs(WriteFiles)
class WriteNamedFiles(WriteRows):
    def __init__(self, op: WriteFiles, context: Context) -> None:
        super().__init__(op, context)
        self.writer = _NamingWriter(op, context)


class _NamingWriter(FileWriter):
    def __init__(self, op: WriteFiles, context: Context) -> None:
        super().__init__(FileTable(op.table, context.config), (), context.subtask)
        self._prefix = op.prefix + self._prefix.removeprefix("part")
        self._suffix = op.suffix
        self._folder_at = None
        if op.folder_pattern:
            config = {**context.config, TIME_ZONE.name: op.folder_zone} if op.folder_zone else context.config
            folder = call("FROM_UNIXTIME", Column(0, t.BIGINT), text(op.folder_pattern))
            self._folder_at = Program([folder], ["now"], config)

    def _append(self, folder: str, data: Bytes, offsets: Ints) -> None:
        if self._folder_at:
            folder = self._folder_at(Batch([pl.Series([self._now_ms() // 1000])], 1))[0].item()
        super()._append(folder, data, offsets)

    def _new_part(self, folder: str, now_ms: int) -> _Part:
        part = super()._new_part(folder, now_ms)
        path = self._files.path / part.name
        part.name += self._suffix
        os.rename(hidden(path), hidden(self._files.path / part.name))
        return part
