"""The tables of keyed state.

A large row store is not copied into its table. A struct of the fields in REFERENCE stands for each of its rows instead,
and its chunks are files of their own, which later checkpoints share.
"""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays
from tailrace.common.batch import BATCH_ROWS, Pieces
from tailrace.common.checkpoints import files
from tailrace.common.checkpoints.metadata import StoredFile, StoredTable
from tailrace.common.storage import Location

KEY_GROUP = "key_group"
REFERENCE = ["stored_in", "stored_row"]


def write_frame(folder: Location, checkpoint: int, frame: pl.DataFrame) -> StoredFile:
    content = io.BytesIO()
    frame.write_ipc(content, compat_level=pl.CompatLevel.newest())
    return files.write_data(folder, checkpoint, content.getbuffer())


def write_compact_frame(folder: Location, checkpoint: int, frame: pl.DataFrame) -> StoredFile:
    """Straight from its buffers, which must hold the bytes of no other rows."""
    table, pieces = frame.to_arrow(compat_level=pl.CompatLevel.newest()), Pieces()
    with pa.ipc.new_file(pieces, table.schema) as file:
        file.write_table(table)
    return files.write_data(folder, checkpoint, *(memoryview(piece) for piece in pieces))


def mapped_frame(content: pa.Buffer | pa.MemoryMappedFile) -> pl.DataFrame:
    """Polars' own reader would load the whole file."""
    return pl.DataFrame(pl.from_arrow(pa.ipc.open_file(content).read_all(), rechunk=False))


def read_table(folder: Location, table: StoredTable, groups: range | None = None) -> Iterator[pl.DataFrame]:
    """The rows of these key groups, in pieces. Every file is checked before the first is given."""
    frame = pl.read_ipc(bytes(files.read_data(folder, table.file)))
    stores = [
        pl.concat([mapped_frame(pa.py_buffer(files.read_data(folder, chunk))) for chunk in chunks], rechunk=False)
        for chunks in table.stores
    ]
    if groups is not None:
        frame = frame.filter(pl.col(KEY_GROUP).is_between(groups.start, groups.stop, closed="left"))
    for piece in frame.iter_slices(BATCH_ROWS):
        yield pl.DataFrame([_resolved(column, stores).alias(column.name) for column in piece]) if stores else piece


def _resolved(column: pl.Series, stores: Sequence[pl.DataFrame]) -> pl.Series:
    if isinstance(column.dtype, pl.List) and REFERENCE[0] in str(column.dtype):
        elements, lengths = arrays.elements_of(column)
        return arrays.lists_of(_resolved(elements, stores), lengths, arrays.validity(column))
    if not isinstance(column.dtype, pl.Struct) or REFERENCE[0] not in str(column.dtype):
        return column
    fields = arrays.fields_of(column)
    if [field.name for field in fields] != REFERENCE:
        return pl.DataFrame([_resolved(field, stores).alias(field.name) for field in fields]).to_struct()
    store = stores[fields[0][0] if len(column) else 0]
    return arrays.struct_of(arrays.gather(store.get_columns(), np.asarray(arrays.integers(fields[1]))))
