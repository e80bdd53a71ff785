"""Finding files. A split is the path of one, or those of all files of a changelog, in order and with NULs between."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.config import Config
from tailrace.common.connectors import Reader, Source, Subtask
from tailrace.common.connectors.filesystem import partitions
from tailrace.common.connectors.filesystem.reader import FileReader
from tailrace.common.connectors.filesystem.settings import DEFAULT_PARTITION, PATH_PATTERN, WATCH_INTERVAL, FileTable
from tailrace.common.datatypes import DataType
from tailrace.common.errors import DataError, suggest
from tailrace.common.formats._text_values import parse_values
from tailrace.common.plan.tables import TableSpec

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

    def splits(self, parallelism: int) -> list[Any]:
        """The files of a watched changelog all wait for the first look, so that one subtask reads them in order."""
        paths = self._paths()
        if self.watch_interval_ms:
            return self.new_splits(set()) if self.changes == "append" else []
        return list(paths) if self.changes == "append" else [b"\0".join(paths)] * bool(paths)

    def new_splits(self, seen: Set[Any]) -> list[Any]:
        """A file that has only just been changed may still be growing, and so waits, with all that follow it."""
        new = [path for path in self._paths() if path not in seen]
        settled_at = time.time() - min(self.watch_interval_ms / 1000, _SETTLING_S)
        return list(itertools.takewhile(lambda path: not settled_at < os.stat(path).st_mtime <= time.time(), new))

    def size_of(self, split: Any) -> int:
        return sum(map(os.path.getsize, split.split(b"\0")))

    def _paths(self) -> list[bytes]:
        root, pattern = self.files.path, PATH_PATTERN.read(self.files.options)
        if not root.exists():
            fix = suggest(root.name, os.listdir(root.parent)) if root.parent.is_dir() else ""
            raise DataError(
                f"The table `{self.table.name}` reads {root}, which does not exist.\n  {fix or 'Check its path.'}"
            )
        if not root.is_dir() and not root.is_file():
            raise DataError(f"The table `{self.table.name}` reads {root}, which is neither a file nor a folder.")
        found = _visible_files(root) if root.is_dir() else [root]
        return [os.fsencode(path) for path in found if pattern is None or pattern.fullmatch(str(path))]

    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        return FileReader(
            self.files,
            self.constant,
            [Path(os.fsdecode(path)) for path in split.split(b"\0")],
            position or (0, 0, 1),
            reads,
            subtask,
        )

    def constant(self, path: Path, read: int | str) -> pl.Series:
        """The one value that a partition key or a piece of metadata has in a file."""
        if isinstance(read, str):
            status = path.stat()
            values = (str(path), path.name, status.st_size, status.st_mtime_ns // 10**6)
            return pl.Series([values[list(self.metadata).index(read)]]).cast(physical.dtype(self.metadata[read]))
        field, values_by_key = (
            self.table.columns[read],
            partitions.values_in(path.parent, DEFAULT_PARTITION.read(self.files.options)),
        )
        if field.name not in values_by_key:
            raise DataError(f"{path}: The file is in no folder `{field.name}=...`, though that is a partition key.")
        value = parse_values(pl.Series([values_by_key[field.name]], dtype=pl.String), field.type)
        if value.null_count() and values_by_key[field.name] is not None:
            raise DataError(
                f"{path}: The partition `{field.name}={values_by_key[field.name]}` is not a valid {field.type.bare()}."
            )
        return value


def _visible_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "_")):
            yield from _visible_files(path) if path.is_dir() else [path]
