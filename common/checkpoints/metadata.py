"""What a checkpoint holds, in format version 1. A field may be added with a default; any other change needs a new
version and a migration in `files.py`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec


class StoredFile(msgspec.Struct, frozen=True):
    name: str
    """In the folder `data`. It starts with the number of the checkpoint that wrote it."""
    size: int
    crc32: int


class StoredTable(msgspec.Struct, frozen=True):
    """One subtask's part of a keyed state: an Arrow file with a row for each key, and a column for its key group."""

    name: str
    file: StoredFile
    keys: int
    first_group: int
    last_group: int
    stores: list[list[StoredFile]]
    """The chunks of each row store that the table refers to. Checkpoints share those that have not changed."""


class Parcel(msgspec.Struct, frozen=True):
    """Rows that a sink has stored with a checkpoint, and that are written out in one transaction once it completes."""

    writer: str
    """Names the job, the sink and the subtask. No two attempts use the same name."""
    number: int
    """It rises with each of the writer's parcels, and they are published in this order."""
    subtask: int
    parallelism: int
    files: list[StoredFile]


def parcels_in(prepared: Iterable[Any]) -> list[Parcel]:
    """Those among what a sink's writers have prepared, which is plain data."""
    lists = [each["parcels"] for each in prepared if isinstance(each, dict) and "parcels" in each]
    return [parcel for each in lists for parcel in msgspec.convert(each, list[Parcel])]


class StoredSplit(msgspec.Struct, frozen=True):
    split: Any
    position: Any
    watermark: int


class Metrics(msgspec.Struct):
    rows_in: int = 0
    rows_out: int = 0
    counters: dict[str, int] = {}


class TaskState(msgspec.Struct, frozen=True):
    watermark: int
    ended: bool
    metrics: Metrics
    tables: list[StoredTable] = []
    splits: list[StoredSplit] = []
    """Those that are not finished."""
    seen: list[Any] = []
    """For a source that looks for new splits: the ones it has found."""


class Identity(msgspec.Struct, frozen=True):
    """What a vertex computes, as hashes that no alias, connector option or unrelated edit changes."""

    rows: str
    columns: dict[str, str]
    """The hash of each output column, and its name."""
    layout: str
    """Equal for two vertices only if one can take over the other's state."""
    description: str
    is_source: bool


class VertexState(msgspec.Struct, frozen=True):
    identity: Identity
    subtasks: list[TaskState]
    pending: list[Any] = []
    """For a sink: what it has prepared, and may not have committed."""

    def holds_anything(self) -> bool:
        return self.identity.is_source or bool(self.pending) or any(subtask.tables for subtask in self.subtasks)


class Checkpoint(msgspec.Struct, frozen=True):
    job: str
    number: int
    key_groups: int
    vertices: list[VertexState]
    last: bool
    """The job has read all of its input, and only the commit may be left to do."""
    is_query: bool = False
    place_in_script: int = 0
    """How many queries, or how many other jobs, its process had started before it."""

    def files(self) -> Iterator[StoredFile]:
        for table in (table for vertex in self.vertices for task in vertex.subtasks for table in task.tables):
            yield table.file
            for chunks in table.stores:
                yield from chunks
        for parcel in parcels_in(each for vertex in self.vertices for each in vertex.pending):
            yield from parcel.files
