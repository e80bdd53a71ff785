"""Reading CSV."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Bytes, Flags, Ints
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.formats import PADDING, BadRecord, Block, Decoded, Decoder, MessageDecoder, _fields
from tailrace.common.formats._messages import pack
from tailrace.common.formats._text_values import EXAMPLES, parse_values
from tailrace.common.formats._utf8 import require_utf8
from tailrace.common.formats.csv.dialect import IGNORE_ERRORS, Dialect
from tailrace.common.formats.csv.tokenizer import TEXT_AFTER_QUOTE, UNCLOSED_QUOTE, tokenize
from tailrace.common.plan.node import Field

_IGNORE = f"set 'csv.{IGNORE_ERRORS.name}' = 'true'"


class CsvDecoder(Decoder, MessageDecoder):
    def __init__(
        self, fields: Sequence[Field], wanted: Sequence[int], dialect: Dialect, counters: Counter[str]
    ) -> None:
        self._fields = fields
        self._wanted = list(wanted)
        self._dialect = dialect
        self._counters = counters

    def decode(self, block: Block) -> Decoded:
        capacity = min(BATCH_ROWS, block.size // max(len(self._fields), 1) + 1)
        pieces = np.array([0, block.size, block.first_line])
        spans, widths, lines, size, next_line = self._tokenize(block.data, pieces, block.last, capacity)
        require_utf8(block, size)
        return Decoded(self._rows(block.data, spans, widths, lines)[0], size, next_line - block.first_line)

    def decode_messages(self, messages: pl.Series) -> tuple[Batch, Ints]:
        data, bounds, indices = pack(messages, self._dialect.ignore_errors, self._counters)
        starts, ends = bounds[::2], np.maximum(bounds[1::2], bounds[::2] + 1)  # An empty message is a blank line.
        pieces = np.column_stack([starts, ends, starts]).ravel()  # Lines are numbered from the message's place.
        capacity = int(np.count_nonzero(data <= ord("\r"))) - len(indices) - PADDING + 1
        spans, widths, lines, _, _ = self._tokenize(data, pieces, True, capacity)
        return self._rows(data, spans, widths, indices[np.searchsorted(starts, lines, "right") - 1])

    def _tokenize(self, data: Bytes, pieces: Ints, last: bool, capacity: int) -> tuple[Ints, Ints, Ints, int, int]:
        dialect = self._dialect
        places = np.full(len(self._fields), -1)
        places[self._wanted] = 2 * capacity * np.arange(len(self._wanted))
        spans, widths, lines = np.empty((len(self._wanted), 2 * capacity), np.int64), *np.empty((2, capacity), np.int64)
        symbols = (dialect.delimiter, dialect.quote, dialect.escape, dialect.comments)
        count, size, next_line = tokenize(data, pieces, last, *symbols, places, spans.ravel(), widths, lines)
        return spans[:, : 2 * count], widths[:count], lines[:count], size, next_line

    def _rows(self, data: Bytes, spans: Ints, widths: Ints, lines: Ints) -> tuple[Batch, Ints]:
        width = len(self._fields)
        short = bool((widths != width).any())
        if short:
            keep = self._usable_records(widths, lines)
            spans, widths, lines = spans[:, keep.repeat(2)], widths[keep], lines[keep]
        columns = []
        for index, field_spans in zip(self._wanted, spans, strict=True):
            present = widths > index if short and width > 1 else np.ones(len(lines), np.bool_)
            field_spans = np.where(present.repeat(2), field_spans, 0) if short else field_spans
            columns.append(self._column(data, field_spans, present, self._fields[index], lines))
        return Batch(columns, len(lines)), lines

    def _usable_records(self, widths: Ints, lines: Ints) -> Flags:
        """A blank line is passed over, unless it can be a table's only field, an empty text."""
        expected = len(self._fields)
        blank_is_text = expected == 1 and self._fields[0].type.kind in t.TEXTS
        whole: Flags = (widths == expected) | ((widths == 0) & blank_is_text)
        short, broken = (widths > 0) & (widths < expected), (widths < 0) | (widths > expected)
        if not self._dialect.ignore_errors and (faulty := np.flatnonzero(short | broken)).size:
            raise self._broken_record(int(widths[faulty[0]]), int(lines[faulty[0]]))
        self._counters["blank lines skipped"] += int((~whole & (widths == 0)).sum()) * (expected == 1)
        self._counters["short records padded with NULL"] += int(short.sum())
        self._counters["broken records skipped"] += int(broken.sum())
        return whole | short

    def _broken_record(self, width: int, line: int) -> BadRecord:
        quoting = "Write a quote inside a field twice, or set 'csv.disable-quote-character' = 'true'."
        if width == UNCLOSED_QUOTE:
            return BadRecord(line, "A quote is never closed.", quoting)
        if width == TEXT_AFTER_QUOTE:
            return BadRecord(line, "A field goes on after its closing quote.", quoting)
        expected = len(self._fields)
        detail = f"`{self._fields[width].name}` is missing" if width < expected else "there are too many"
        return BadRecord(
            line,
            f"The record has {width} field{'s' * (width != 1)}, but the table has {expected} columns: {detail}.",
            f"Check the columns and 'csv.field-delimiter', which is {chr(self._dialect.delimiter)!r}; or {_IGNORE}.",
        )

    def _column(self, data: Bytes, spans: Ints, valid: Flags, field: Field, lines: Ints) -> pl.Series:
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
        values = parse_values(text, target)
        if values.null_count() > text.null_count():
            self._reject(arrays.truths(values.is_null() & (text.str.strip_chars() != "")), text, target, field, lines)
        return values

    def _reject(self, bad: Flags, text: pl.Series, target: DataType, field: Field, lines: Ints) -> None:
        if self._dialect.ignore_errors:
            self._counters["bad fields read as NULL"] += int(bad.sum())
        elif bad.any():
            row = int(bad.argmax())
            example = (
                f"Write it as {EXAMPLES[target.kind]}" if target.kind in EXAMPLES else "Correct the value or the type"
            )
            fix = f"{example}; or {_IGNORE} to read it as NULL."
            if lines[row] == 1 and text[row].strip().lower() == field.name.lower():
                fix = "The first line looks like a header, which this format does not have. Remove it."
            raise BadRecord(
                int(lines[row]),
                f"The column `{field.name}` has {text[row][:200]!r}, which is not a valid {target.bare()}.",
                fix,
            )
