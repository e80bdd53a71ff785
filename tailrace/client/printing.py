"""Results as text, written as they come: Flink's table, CSV or JSON Lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

import polars as pl
from rich.cells import cell_len, set_cell_size

from tailrace.client.session import Outcome
from tailrace.common import arrays, formats
from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.config import COLUMN_WIDTH, LEGACY_CAST, RUNTIME_MODE, Config
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Column
from tailrace.common.functions import Program, cast
from tailrace.common.plan.node import Field
from tailrace.common.row import RowKind
from tailrace.jobmanager.binder.scope import unique_names

_NULL = "<NULL>"
_KINDS = pl.Series([str(kind) for kind in RowKind])
_WIDTHS = {Kind.TINYINT: 4, Kind.SMALLINT: 6, Kind.INT: 11, Kind.BIGINT: 20, Kind.BOOLEAN: 5, Kind.DATE: 10}


def print_table(outcome: Outcome, config: Config, out: TextIO) -> None:
    """A query's columns are as wide as their types, since its rows are not known yet. A listing's fit their values."""
    names = [field.name for field in outcome.fields]
    if outcome.listing and names == ["result"]:
        print(outcome.listing.rows[0][0], file=out, flush=True)
    elif not outcome.is_query:
        rows = [
            row for texts in _texts(outcome.fields, outcome.batches(), config) for row in texts.fill_null("").rows()
        ]
        _draw(names, [max(map(cell_len, column)) for column in zip(names, *rows, strict=True)], [rows], out)
    else:
        fields, batches = _with_kinds(outcome, RUNTIME_MODE.read(config) != "batch")
        widths = [
            max(_width(field.type, COLUMN_WIDTH.read(config)), len(_NULL), cell_len(field.name))
            for field in outcome.fields
        ]
        rows_as_they_come = (texts.fill_null(_NULL).rows() for texts in _texts(fields, batches, config))
        _draw(["op", *names][-len(fields) :], [2, *widths][-len(fields) :], rows_as_they_come, out)


def print_csv(outcome: Outcome, config: Config, out: TextIO) -> None:
    """With a header. A query that updates its rows gets a first column, `op`, for their kinds."""
    fields, batches = _with_kinds(outcome, outcome.updates)
    out.write(pl.DataFrame([[field.name for field in fields]], orient="row").write_csv(include_header=False))
    for texts in _texts(fields, batches, config):
        print(texts.write_csv(include_header=False), end="", file=out, flush=True)


def print_json(outcome: Outcome, config: Config, out: TextIO) -> None:
    """One object on each line, with `op` as in `print_csv`."""
    fields, batches = _with_kinds(outcome, outcome.updates)
    options = {"encode.decimal-as-plain-number": "true", "map-null-key.mode": "LITERAL"}
    encoder = formats.format_named("json").codec(fields, options, config).encoder()
    for batch in batches:
        print("".join(encoder.encode(batch)), end="", file=out, flush=True)


def _with_kinds(outcome: Outcome, wanted: bool) -> tuple[Sequence[Field], Iterator[Batch]]:
    if not wanted:
        return outcome.fields, outcome.batches()
    name = unique_names([*(field.name for field in outcome.fields), "op"])[-1]
    batches = (Batch([_KINDS.gather(batch.row_kinds()), *batch.columns], batch.size) for batch in outcome.batches())
    return [Field(name, t.STRING), *outcome.fields], batches


def _texts(fields: Sequence[Field], batches: Iterable[Batch], config: Config) -> Iterator[pl.DataFrame]:
    casts = [
        Column(index, field.type) if field.type.kind in t.BINARIES else cast(Column(index, field.type), t.STRING)
        for index, field in enumerate(fields)
    ]
    program = Program(casts, [field.name for field in fields], {**config, LEGACY_CAST.name: "DISABLED"})
    for batch in batches:
        yield arrays.frame_of(
            ["x'" + each.bin.encode("hex") + "'" if each.dtype == pl.Binary else each for each in program(batch)]
        )


def _width(column: DataType, otherwise: int) -> int:
    if column.kind is Kind.DECIMAL:
        return column.precision + 2
    if column.kind is Kind.TIME:
        return 9 + column.precision if column.precision else 8
    if column.kind in t.TIMESTAMPS:
        return 20 + -(-column.precision // 3) * 3 if column.precision else 19
    return _WIDTHS.get(column.kind, otherwise)


def _draw(names: Sequence[str], widths: Sequence[int], pages: Iterable[Sequence[Sequence[str]]], out: TextIO) -> None:
    border, count = "+" + "+".join("-" * (width + 2) for width in widths) + "+", 0

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(map(_fitted, cells, widths)) + " |"

    for rows in filter(None, pages):
        print(
            *([] if count else [border, line(names), border]),
            "\n".join(map(line, rows)),
            sep="\n",
            file=out,
            flush=True,
        )
        count += len(rows)
    print(f"{border}\n{count} row{'s' * (count > 1)} in set" if count else "Empty set", file=out, flush=True)


def _fitted(text: str, width: int) -> str:
    length = len(text) if text.isascii() else cell_len(text)
    return " " * (width - length) + text if length <= width else set_cell_size(text, width - 3) + "..."
