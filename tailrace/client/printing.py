"""Results as text, written as they come: Flink's table, CSV or JSON Lines."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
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
from tailrace.common.terminal import on_one_line, visible
from tailrace.jobmanager.binder.scope import unique_names

NULL = "<NULL>"
_KINDS = pl.Series([str(kind) for kind in RowKind])
_WIDTHS = {Kind.TINYINT: 4, Kind.SMALLINT: 6, Kind.INT: 11, Kind.BIGINT: 20, Kind.BOOLEAN: 5, Kind.DATE: 10}


def print_table(outcome: Outcome, config: Config, out: TextIO) -> None:
    """A query's columns are as wide as their types, since its rows are not known yet. A listing's fit their values."""
    tidy = on_one_line if out.isatty() else visible
    names = [tidy(field.name) for field in outcome.fields]
    if outcome.listing and names == ["result"]:
        print(visible(outcome.listing.rows[0][0]), file=out, flush=True)
    elif not outcome.is_query:
        rows = [
            row for each in map(texts_of(outcome.fields, config), outcome.batches()) for row in cells(each, "", tidy)
        ]
        _draw(names, [max(map(cell_len, column)) for column in zip(names, *rows, strict=True)], [rows], out)
    else:
        fields, batches = with_kinds(outcome, RUNTIME_MODE.read(config) != "batch")
        widths = [
            max(_width(field.type, COLUMN_WIDTH.read(config)), len(NULL), cell_len(name))
            for field, name in zip(outcome.fields, names, strict=True)
        ]
        rows_as_they_come = (cells(texts, NULL, tidy) for texts in map(texts_of(fields, config), batches))
        _draw(["op", *names][-len(fields) :], [2, *widths][-len(fields) :], rows_as_they_come, out)


def print_csv(outcome: Outcome, config: Config, out: TextIO) -> None:
    """With a header. A query that updates its rows gets a first column, `op`, for their kinds."""
    fields, batches = with_kinds(outcome, outcome.updates)
    out.write(pl.DataFrame([[field.name for field in fields]], orient="row").write_csv(include_header=False))
    for texts in map(texts_of(fields, config), batches):
        print(texts.write_csv(include_header=False), end="", file=out, flush=True)


def print_json(outcome: Outcome, config: Config, out: TextIO) -> None:
    """One object on each line, with `op` as in `print_csv`."""
    fields, batches = with_kinds(outcome, outcome.updates)
    options = {"encode.decimal-as-plain-number": "true", "map-null-key.mode": "LITERAL"}
    encoder = formats.format_named("json").codec(fields, options, config).encoder()
    for batch in batches:
        print("".join(encoder.encode(batch)), end="", file=out, flush=True)


def with_kinds(outcome: Outcome, wanted: bool) -> tuple[Sequence[Field], Iterator[Batch]]:
    if not wanted:
        return outcome.fields, outcome.batches()
    name = unique_names([*(field.name for field in outcome.fields), "op"])[-1]
    batches = (Batch([_KINDS.gather(batch.row_kinds()), *batch.columns], batch.size) for batch in outcome.batches())
    return [Field(name, t.STRING), *outcome.fields], batches


def texts_of(fields: Sequence[Field], config: Config) -> Callable[[Batch], pl.DataFrame]:
    casts = [
        Column(index, field.type) if field.type.kind in t.BINARIES else cast(Column(index, field.type), t.STRING)
        for index, field in enumerate(fields)
    ]
    program = Program(casts, [field.name for field in fields], {**config, LEGACY_CAST.name: "DISABLED"})
    return lambda batch: arrays.frame_of(
        ["x'" + each.bin.encode("hex") + "'" if each.dtype == pl.Binary else each for each in program(batch)]
    )


def cells(texts: pl.DataFrame, null: str, tidy: Callable[[str], str]) -> list[tuple[str, ...]]:
    """`tidy` is spared the columns that have no control character."""
    columns = (
        map(tidy, column) if column.str.contains(r"\p{C}").any() else column.to_list()
        for column in texts.fill_null(null)
    )
    return list(zip(*columns, strict=True))


def border(widths: Sequence[int]) -> str:
    return "+" + "+".join("-" * (width + 2) for width in widths) + "+"


def line(row: Sequence[str], widths: Sequence[int]) -> str:
    return "| " + " | ".join(map(_fitted, row, widths)) + " |"


def _width(column: DataType, otherwise: int) -> int:
    if column.kind is Kind.DECIMAL:
        return column.precision + 2
    if column.kind is Kind.TIME:
        return 9 + column.precision if column.precision else 8
    if column.kind in t.TIMESTAMPS:
        return 20 + -(-column.precision // 3) * 3 if column.precision else 19
    return _WIDTHS.get(column.kind, otherwise)


def _draw(names: Sequence[str], widths: Sequence[int], pages: Iterable[Sequence[Sequence[str]]], out: TextIO) -> None:
    edge, count = border(widths), 0
    for rows in filter(None, pages):
        print(
            *([] if count else [edge, line(names, widths), edge]),
            "\n".join(line(row, widths) for row in rows),
            sep="\n",
            file=out,
            flush=True,
        )
        count += len(rows)
    print(f"{edge}\n{count} row{'s' * (count > 1)} in set" if count else "Empty set", file=out, flush=True)


def _fitted(text: str, width: int) -> str:
    length = len(text) if text.isascii() else cell_len(text)
    return " " * (width - length) + text if length <= width else set_cell_size(text, width - 3) + "..."
