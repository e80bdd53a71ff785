"""`tailrace inspect`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator

import click
import polars as pl

from tailrace.common import storage
from tailrace.common.checkpoints import files
from tailrace.common.checkpoints.metadata import VertexState
from tailrace.common.checkpoints.tables import read_table
from tailrace.common.config import Config
from tailrace.common.errors import DataError
from tailrace.common.storage import Location


def show(path: str, operator: int | None, output: str, settings: Config | None = None) -> None:
    folder, checkpoint, _ = files.locate(storage.at(path, settings))
    holding = {number: vertex for number, vertex in enumerate(checkpoint.vertices) if vertex.holds_anything()}
    if operator is not None and operator not in holding:
        raise DataError(f"No operator {operator} holds state.\n  Choose from: {', '.join(map(str, holding))}.")
    for stored in checkpoint.files() if operator is None else ():
        files.read_data(folder, stored)
    click.echo(f"Checkpoint {checkpoint.number} of job {checkpoint.job}, in {folder}", err=True)
    _print([_overview(holding)] if operator is None else _contents(folder, holding[operator]), output)


def _overview(vertices: dict[int, VertexState]) -> pl.DataFrame:
    rows = []
    for number, vertex in vertices.items():
        tables = [table for subtask in vertex.subtasks for table in subtask.tables]
        size = sum(
            file.size for table in tables for files_of_store in ([table.file], *table.stores) for file in files_of_store
        )
        splits = sum(len(subtask.splits) for subtask in vertex.subtasks)
        rows.append((number, vertex.identity.description, sum(table.keys for table in tables), size, splits))
    return pl.DataFrame(rows, schema=["operator", "computes", "keys", "bytes", "unfinished splits"], orient="row")


def _contents(folder: Location, vertex: VertexState) -> Iterator[pl.DataFrame]:
    """A table for each state, with its keys first; or, for a source, its splits."""
    tables = [table for subtask in vertex.subtasks for table in subtask.tables]
    for name in dict.fromkeys(table.name for table in tables):
        frame = pl.concat([piece for table in tables if table.name == name for piece in read_table(folder, table)])
        yield frame.select(pl.col(r"^k\d+$"), pl.exclude(r"^k\d+$"))
    if splits := [split for subtask in vertex.subtasks for split in subtask.splits]:
        yield pl.DataFrame(
            [{"split": str(each.split), "position": str(each.position), "watermark": each.watermark} for each in splits]
        )
    if vertex.pending:
        yield pl.DataFrame({"pending": list(map(str, vertex.pending))})


def _print(frames: Iterable[pl.DataFrame], output: str) -> None:
    for frame in frames:
        as_text = (
            column.name
            for column in frame
            if column.dtype == pl.Binary
            or (column.dtype.is_nested() and (output != "json" or "Binary" in str(column.dtype)))
        )
        frame = frame.with_columns(pl.Series(name, list(map(str, frame[name].to_list()))) for name in list(as_text))
        if output == "table":
            with pl.Config(
                tbl_formatting="ASCII_FULL_CONDENSED",
                tbl_rows=-1,
                tbl_cols=-1,
                fmt_str_lengths=200,
                tbl_width_chars=-1,
                tbl_hide_column_data_types=True,
                tbl_hide_dataframe_shape=True,
            ):
                click.echo(frame)
        else:
            sys.stdout.write(frame.write_csv() if output == "csv" else frame.write_ndjson())
