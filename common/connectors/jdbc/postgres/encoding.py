"""From columns to the text that PostgreSQL reads. It is sent as data, never as part of a statement."""

from __future__ import annotations

import io
from collections.abc import Sequence

import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType, Kind

_FREE_FORM = t.TEXTS | t.BINARIES | {Kind.ARRAY}
_IN_ARRAYS = {"\\": "\\\\", '"': '\\"'}
_IN_COPY = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def texts(column: pl.Series, declared: DataType) -> pl.Series:
    if declared.kind is Kind.ARRAY:
        elements, lengths = arrays.elements_of(column)
        lists = arrays.lists_of(_as_elements(elements, declared.children[0]), lengths, arrays.validity(column))
        return "{" + lists.list.join(",") + "}"
    if declared.kind in t.BINARIES:
        return "\\x" + column.bin.encode("hex")
    if declared.kind in t.TIMESTAMPS:
        return column.dt.to_string(f"%Y-%m-%d %H:%M:%S%.6f{'Z' * (declared.kind is Kind.TIMESTAMP_LTZ)}")
    return column.dt.to_string("%H:%M:%S%.6f") if declared.kind is Kind.TIME else column.cast(pl.String)


def as_array(column: pl.Series, declared: DataType) -> str:
    return f"{{{_as_elements(column, declared).str.join(',').item()}}}"


def for_copy(rows: Batch, types: Sequence[DataType]) -> memoryview:
    """In COPY's text format, since in its CSV a lone backslash and dot would end the data."""
    columns = [
        column
        if each.kind in t.INTEGERS
        else _escaped(texts(column, each), _IN_COPY if each.kind in _FREE_FORM else {})
        for column, each in zip(rows.columns, types, strict=True)
    ]
    data = io.BytesIO()
    arrays.frame_of(columns).write_csv(
        data, include_header=False, separator="\t", null_value="\\N", quote_style="never"
    )
    return data.getbuffer()


def _as_elements(column: pl.Series, declared: DataType) -> pl.Series:
    text = texts(column, declared)
    return ('"' + _escaped(text, _IN_ARRAYS) + '"' if declared.kind in _FREE_FORM else text).fill_null("NULL")


def _escaped(text: pl.Series, escapes: dict[str, str]) -> pl.Series:
    """Looking is much quicker than replacing, and most columns have nothing to replace. Regular expressions
    have the same escapes."""
    needed = escapes and text.str.contains(f"[{''.join(escapes.values())}]").any()
    return text.str.replace_many(escapes) if needed else text
