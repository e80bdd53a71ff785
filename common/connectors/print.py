"""A sink whose rows the client prints, in the form of Java's `Row.toString`."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from tailrace.common import arrays, options
from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.connectors import CONNECTOR_NAME, Connector, Sink, Subtask, Writer
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.formats._written_text import java_text
from tailrace.common.options import Option
from tailrace.common.plan.tables import Write
from tailrace.common.row import RowKind

IDENTIFIER = Option("print-identifier", str, "", "A text to put before each row.")
STANDARD_ERROR = Option("standard-error", options.boolean, False, "Print to standard error.")
_PARALLELISM = Option(
    "sink.parallelism", options.integer(1), 0, "Without effect: every vertex has the job's parallelism."
)
_KINDS = [str(kind) for kind in RowKind]


class PrintSink(Sink):
    destination = "the console"

    def __init__(self, write: Write, config: Config) -> None:
        options.check(write.table.options, CONNECTOR.options, "The print connector")
        self._table = write.table
        self.changes = "upsert" if write.table.primary_key else "retract"

    def open(self, subtask: Subtask) -> Writer:
        settings = self._table.options
        labels = filter(None, [IDENTIFIER.read(settings), str(subtask.index + 1) if subtask.parallelism > 1 else ""])
        label = ":".join(labels)
        return _Printer(
            label and f"{label}> ", [column.type for column in self._table.columns], STANDARD_ERROR.read(settings)
        )


class _Printer(Writer):
    def __init__(self, prefix: str, types: Sequence[DataType], to_stderr: bool) -> None:
        self._heads = pl.Series([prefix + kind for kind in _KINDS])
        self._types = types
        self._to_stderr = to_stderr

    def write(self, batch: Batch) -> Batch:
        lines = self._heads.gather(batch.row_kinds()) + "[" + _joined(batch.columns, self._types, ", ") + "]"
        return Batch([lines, pl.repeat(self._to_stderr, batch.size, eager=True)], batch.size)


def _joined(columns: Sequence[pl.Series], types: Sequence[DataType], separator: str) -> pl.Series:
    texts = arrays.frame_of(
        [_shown(column, each).fill_null("null") for column, each in zip(columns, types, strict=True)]
    )
    return texts.select(pl.concat_str(pl.all(), separator=separator)).to_series()


def _shown(column: pl.Series, source: DataType) -> pl.Series:
    kind = source.kind
    if kind is Kind.ROW:
        return ("+I[" + _joined(arrays.fields_of(column), source.children, ", ") + "]").set(column.is_null(), None)
    if kind in t.BINARIES:
        offsets, data = arrays.text_bytes(column)
        signed = pl.Series(data[offsets[0] : offsets[-1]].view("int8"))
        return _shown(arrays.lists_of(signed, offsets[1:] - offsets[:-1], arrays.validity(column)), t.array(t.TINYINT))
    if kind is Kind.ARRAY or kind in t.MAPS:
        elements, lengths = arrays.elements_of(column)
        parts, brackets = ([elements], "[]") if kind is Kind.ARRAY else (arrays.fields_of(elements), "{}")
        lists = arrays.lists_of(_joined(parts, source.children, "="), lengths, arrays.validity(column))
        return brackets[0] + lists.list.join(", ") + brackets[1]
    return java_text(column, source)


CONNECTOR = Connector(
    "Prints each change on the client's console.",
    [CONNECTOR_NAME, IDENTIFIER, STANDARD_ERROR, _PARALLELISM],
    sink=PrintSink,
)
