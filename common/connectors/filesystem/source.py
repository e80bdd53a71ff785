"""Finding files. A split is the path of one, or those of all files of a changelog, in order and with NULs between.

Where asking for a size would take a request, the split of a bounded table is a pair of that and its size.
"""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Sequence, Set
from concurrent.futures import Future
from typing import Any, ClassVar

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical, storage
from tailrace.common.config import Config
from tailrace.common.connectors import Reader, Source, Subtask
from tailrace.common.connectors.filesystem import partitions
from tailrace.common.connectors.filesystem.read_ahead import Fetchers, ReadAhead
from tailrace.common.connectors.filesystem.reader import FileReader
from tailrace.common.connectors.filesystem.settings import DEFAULT_PARTITION, PATH_PATTERN, WATCH_INTERVAL, FileTable
from tailrace.common.connectors.filesystem.whole_files import OpenFiles, WholeFileReader
from tailrace.common.datatypes import DataType
from tailrace.common.errors import DataError, suggest
from tailrace.common.formats._text_values import parse_values
from tailrace.common.formats._whole_files import FileCodec
from tailrace.common.plan.tables import TableSpec
from tailrace.common.storage import Location

_SETTLING_S = 1.0


class FileSource(Source):
    metadata: ClassVar[dict[str, DataType]] = {  # type: ignore[misc]
        "file.path": t.STRING.not_null(),
        "file.name": t.STRING.not_null(),
        "file.size": t.BIGINT.not_null(),
        "file.modification-time": t.timestamp_ltz().not_null(),
    }

    def __init__(self, table: TableSpec, config: Config) -> None:
        self.table = table
        self.files = FileTable(table, config)
        self.changes = self.files.codec.changes
        self.watch_interval_ms = WATCH_INTERVAL.read(self.files.options)
        self.bounded = not self.watch_interval_ms
        self._open_files, self._fetchers = OpenFiles(), Fetchers(in_order=self.changes != "append")
        self._listing: Future[list[Location]] | None = None

    def splits(self, parallelism: int) -> list[Any]:
        """The files of a watched changelog all wait for the first look, so that one subtask reads them in order."""
        paths = self._paths()
        if self.watch_interval_ms:
            return self._settled(paths, set()) if self.changes == "append" else []
        groups = [[path] for path in paths] if self.changes == "append" else [paths] * bool(paths)
        if self.files.path.remote:
            return [[_split_of(group), sum(path.status().size for path in group)] for group in groups]
        return list(map(_split_of, groups))

    def new_splits(self, seen: Set[Any]) -> list[Any]:
        """A remote folder is listed on a helper thread, and what that finds is taken at a later look."""
        if not self.files.path.remote:
            return self._settled(self._paths(), seen)
        if self._listing and not self._listing.done():
            return []
        listed, self._listing = self._listing, self._fetchers.threads.submit(self._paths)
        return self._settled(listed.result() if listed else [], seen)

    def name_of(self, split: Any) -> str:
        first, *others = self._paths_in(split)
        return f"the files in {self.files.path}" if others else f"the file {first}"

    def size_of(self, split: Any) -> int:
        if not isinstance(split, bytes):
            return int(split[1])
        return sum(path.status().size for path in self._paths_in(split) if not path.remote)

    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        paths = self._paths_in(split)

        def open_reader(subtask: Subtask) -> Reader:
            if isinstance(self.files.codec, FileCodec):
                return WholeFileReader(self.files, self.constant, paths[0], position, reads, self._open_files)
            return FileReader(self.files, self.constant, paths, position or (0, 0, 1), reads, subtask)

        return ReadAhead(open_reader, self._fetchers, subtask) if paths[0].remote else open_reader(subtask)

    def constant(self, path: Location, read: int | str) -> pl.Series:
        """The one value that a partition key or a piece of metadata has in a file."""
        if isinstance(read, str):
            status = path.status()
            values = (str(path), path.name, status.size, status.modified_ns // 10**6)
            return pl.Series([values[list(self.metadata).index(read)]]).cast(physical.dtype(self.metadata[read]))
        field = self.table.columns[read]
        values_by_key = partitions.values_in(str(path.parent).split("/"), DEFAULT_PARTITION.read(self.files.options))
        if field.name not in values_by_key:
            raise DataError(f"{path}: The file is in no folder `{field.name}=...`, though that is a partition key.")
        value = parse_values(pl.Series([values_by_key[field.name]], dtype=pl.String), field.type)
        if value.null_count() and values_by_key[field.name] is not None:
            raise DataError(
                f"{path}: The partition `{field.name}={values_by_key[field.name]}` is not a valid {field.type.bare()}."
            )
        return value

    def _paths(self) -> list[Location]:
        """Object stores have no empty folders, so there a watched one need not exist yet."""
        root, pattern = self.files.path, PATH_PATTERN.read(self.files.options)
        found = [root] if root.is_file() else list(root.files(self.files.is_visible))
        if not found and not (root.remote and self.watch_interval_ms) and not root.is_folder():
            siblings = [path.name for path in root.parent.children()]
            fault = "is neither a file nor a folder" if root.name in siblings else "does not exist"
            fix = suggest(root.name, [name for name in siblings if name != root.name]) or "Check its path."
            raise DataError(f"The table `{self.table.name}` reads {root}, which {fault}.\n  {fix}")
        return [path for path in found if pattern is None or pattern.fullmatch(str(path))]

    def _settled(self, paths: Sequence[Location], seen: Set[Any]) -> list[Any]:
        """A local file that has only just been changed may still be growing, and so waits, with all that follow it."""
        settling_s = min(self.watch_interval_ms / 1000, _SETTLING_S)
        new = (path for path in paths if _split_of([path]) not in seen)
        settled = itertools.takewhile(
            lambda path: path.remote or not 0 <= time.time() - path.status().modified_ns / 1e9 < settling_s, new
        )
        return [_split_of([path]) for path in settled]

    def _paths_in(self, split: Any) -> list[Location]:
        joined = split if isinstance(split, bytes) else split[0]
        return [storage.at(os.fsdecode(path), self.files.config) for path in joined.split(b"\0")]


def _split_of(paths: Sequence[Location]) -> bytes:
    return b"\0".join(os.fsencode(str(path)) for path in paths)
