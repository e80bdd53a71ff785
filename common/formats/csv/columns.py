"""Typed columns from the fields of CSV records."""

from __future__ import annotations

from collections import Counter

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Bytes, Flags, Ints
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.formats import BadRecord, _fields
from tailrace.common.formats._spelling import advice
from tailrace.common.formats._text_values import parse_values
from tailrace.common.formats.csv.dialect import IGNORE, Dialect
from tailrace.common.formats.csv.head import squeezed
from tailrace.common.plan.node import Field


class ColumnReader:
    """`lines` always holds the line of each value."""

    def __init__(self, dialect: Dialect, counters: Counter[str]) -> None:
        self._dialect = dialect
        self._counters = counters

    def column(self, data: Bytes, spans: Ints, valid: Flags, field: Field, lines: Ints) -> pl.Series:
        if self._dialect.null_literal is not None:
            valid = valid & _fields.differ_from(
                data, spans, np.frombuffer(self._dialect.null_literal.encode(), np.uint8)
            )
        if field.type.kind in t.TEXTS:
            return _fields.texts(data, spans, valid)
        if not field.type.children and field.type.kind not in t.BINARIES:
            valid = valid & (spans[1::2] != spans[::2])
        if (plain := _fields.plain_values(data, spans, valid, field.type)) is not None:
            return plain
        text = _fields.texts(data, spans, valid)
        if not field.type.children:
            return self._scalars(text, field.type, field, lines)
        parts = text.str.split(self._dialect.element_delimiter)
        if field.type.kind is Kind.ROW:
            return self._structs(text, parts, field, lines)
        elements, lengths = arrays.elements_of(parts.set(text == "", None) if (text == "").any() else parts)
        values = self._scalars(self._without_nulls(elements), field.type.children[0], field, lines.repeat(lengths))
        return arrays.lists_of(values, lengths, valid)

    def _structs(self, text: pl.Series, parts: pl.Series, field: Field, lines: Ints) -> pl.Series:
        empty = arrays.truths(text == "")
        misfit = arrays.truths(parts.list.len() != len(field.type.children)) & ~empty
        self._reject(misfit, text, field.type, field, lines)
        rows = np.where(arrays.validity(text) & ~misfit & ~empty, np.arange(len(text)), -1)
        (parts,) = arrays.gather([parts], rows)
        children = (
            self._scalars(self._without_nulls(parts.list.get(index)), child, field, lines)
            for index, child in enumerate(field.type.children)
        )
        return arrays.gather([arrays.struct_of(list(children))], rows)[0]

    def _without_nulls(self, text: pl.Series) -> pl.Series:
        return text if self._dialect.null_literal is None else text.replace(self._dialect.null_literal, None)

    def _scalars(self, text: pl.Series, target: DataType, field: Field, lines: Ints) -> pl.Series:
        values = parse_values(self._dialect.spelling.usual(text, target), target)
        if values.null_count() > text.null_count():
            self._reject(arrays.truths(values.is_null() & (text.str.strip_chars() != "")), text, target, field, lines)
        return values

    def _reject(self, bad: Flags, text: pl.Series, target: DataType, field: Field, lines: Ints) -> None:
        if self._dialect.ignore_errors:
            self._counters["bad fields read as NULL"] += int(bad.sum())
        elif bad.any():
            row = int(bad.argmax())
            fix = f"{advice(text[row], target, 'csv')}; or {IGNORE} to read it as NULL."
            if squeezed(text[row]) == squeezed(field.name):
                fix = "The line looks like a header. Check 'csv.header', and pass over a title with 'csv.skip-lines'."
            raise BadRecord(
                int(lines[row]),
                f"The column `{field.name}` has {text[row][:200]!r}, which is not a valid {target.bare()}.",
                fix,
            )
