"""Taking a task's state at a barrier, and giving stored state to a task, at any parallelism."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import polars as pl
from msgspec.structs import replace

from tailrace.common.checkpoints.metadata import StoredTable, TaskState, VertexState
from tailrace.common.checkpoints.tables import KEY_GROUP, read_table, write_frame
from tailrace.common.config import KEY_GROUPS
from tailrace.common.storage import Location
from tailrace.taskmanager.exchange.routing import key_groups, owners_of_groups
from tailrace.taskmanager.operators import Context
from tailrace.taskmanager.state.row_store import Chunk, referenced_stores
from tailrace.taskmanager.state.words import encode
from tailrace.taskmanager.tasks.base import Task


class Snapshot:
    """It is taken on the worker's thread and shares nothing that can change, so another thread can write it."""

    def __init__(self, task: Task, with_tables: bool) -> None:
        self.progress = task.progress()
        self._tables: list[tuple[str, pl.DataFrame, list[list[Chunk]]]] = []
        for name, state in task.context.states.items() if with_tables else ():
            if name in task.context.replicated and task.context.subtask.index:
                continue
            with referenced_stores() as stores:
                table = state.snapshot()
            if table.height:
                self._tables.append((name, _with_key_groups(table, name, task.context), stores))

    def chunks(self) -> list[Chunk]:
        """The stored rows that its tables refer to."""
        return [chunk for _, _, stores in self._tables for chunks in stores for chunk in chunks]

    def write(self, folder: Location, checkpoint: int) -> TaskState:
        """Each of its `chunks` must have its file by now."""
        tables = []
        for name, table, stores in self._tables:
            groups = table[KEY_GROUP].to_numpy()
            files = [[chunk.file for chunk in chunks if chunk.file] for chunks in stores]
            assert list(map(len, files)) == list(map(len, stores))
            tables.append(
                StoredTable(
                    name,
                    write_frame(folder, checkpoint, table),
                    table.height,
                    int(groups.min()),
                    int(groups.max()),
                    files,
                )
            )
        return replace(self.progress, tables=tables)


def _with_key_groups(table: pl.DataFrame, name: str, context: Context) -> pl.DataFrame:
    edge = context.vertex.inputs[0]
    types = [edge.fields[key].type for key in edge.keys or () if name not in context.replicated]
    keys = encode([table[f"k{index}"] for index in range(len(types))], types, table.height)
    groups = key_groups(keys, KEY_GROUPS.read(context.config)) if types else np.zeros(table.height, np.int64)
    return table.with_columns(pl.Series(KEY_GROUP, groups.astype(np.int32)))


def restore(task: Task, stored: VertexState, folder: Location, between_pieces: Callable[[], None]) -> None:
    context = task.context
    owners = owners_of_groups(KEY_GROUPS.read(context.config), context.subtask.parallelism)
    own_groups = range(*np.searchsorted(owners, [context.subtask.index, context.subtask.index + 1]).tolist())
    for table in (table for subtask in stored.subtasks for table in subtask.tables):
        owned = range(len(owners)) if table.name in context.replicated else own_groups
        if table.first_group < owned.stop and table.last_group >= owned.start:
            for piece in read_table(folder, table, owned):
                context.states[table.name].restore(piece)
                between_pieces()
    task.resume(stored.subtasks)
