"""Writing CSV, byte for byte as Flink does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError
from tailrace.common.formats import Encoder
from tailrace.common.formats._spelling import FRACTIONS
from tailrace.common.formats._written_text import short_decimals, written_text
from tailrace.common.formats.csv.dialect import NO_BYTE, NO_QUOTES, Dialect
from tailrace.common.json_text.writer import Pieces, joined
from tailrace.common.plan.node import Field

_LONGEST_UNQUOTED = 24


class CsvEncoder(Encoder):
    def __init__(self, fields: Sequence[Field], dialect: Dialect, line_end: str) -> None:
        self._fields = fields
        self._dialect = dialect
        self._line_end = line_end
        self._null = dialect.null_literal or ""
        self.header = line_end * (dialect.skip_lines or 0)  # So that the table can read what it has written.
        if line_end and dialect.header in ("true", "ignore"):
            names = CsvEncoder(
                [Field(field.name, t.STRING) for field in fields], replace(dialect, header="false"), "\n"
            )
            self.header += names.encode(Batch([pl.Series([field.name]) for field in fields], 1)).item()

    def encode(self, batch: Batch) -> pl.Series:
        parts: Pieces = []
        for index, (column, field) in enumerate(zip(batch.columns, self._fields, strict=True)):
            text = self._text(column, field.type)
            pieces: Pieces = [text] if self._is_bare(field.type) else self._quoted(text, field)
            if text.null_count():
                pieces = [joined(pieces, batch.size).fill_null(self._null)]
            parts += [*pieces, chr(self._dialect.delimiter) if index + 1 < len(self._fields) else self._line_end]
        records = joined(parts, batch.size)
        if (
            self.header.strip() and self._dialect.quote != NO_BYTE
        ):  # Below a header, a line of only separators is no row.
            empty = chr(self._dialect.delimiter) * (len(self._fields) - 1) + self._line_end
            return records.replace(empty, 2 * chr(self._dialect.quote) + empty)
        return records

    def _is_bare(self, source: DataType) -> bool:
        """Whether its values never need quotes."""
        if source.kind in FRACTIONS:
            return self._dialect.spelling.point != chr(self._dialect.delimiter)
        return source.kind in t.INTEGERS | {Kind.BOOLEAN}

    def _text(self, column: pl.Series, source: DataType) -> pl.Series:
        separator = self._dialect.element_delimiter
        if source.kind is Kind.ARRAY:
            elements, lengths = arrays.elements_of(column)
            texts = self._text(elements, source.children[0]).fill_null(self._null)
            return arrays.lists_of(texts, lengths, arrays.validity(column)).list.join(separator)
        if source.kind is Kind.ROW:
            fields = arrays.frame_of(list(map(self._text, arrays.fields_of(column), source.children)))
            together = pl.concat_str(pl.all().fill_null(self._null), separator=separator)
            return fields.select(pl.when(column.is_not_null()).then(together)).to_series()
        text = written_text(column, source)
        text = short_decimals(text, self._dialect.scientific) if source.kind is Kind.DECIMAL else text
        point = self._dialect.spelling.point
        return text.str.replace(".", point, literal=True) if point != "." and source.kind in FRACTIONS else text

    def _quoted(self, text: pl.Series, field: Field) -> Pieces:
        """Flink's writer quotes every long text, and every text with a character that sorts before the special ones
        or with a backslash."""
        dialect = self._dialect
        if dialect.quote == NO_BYTE:
            return [self._unquoted(text, field)]
        quote = chr(dialect.quote)
        if field.type.kind in t.TIMESTAMPS:
            return [quote, text, quote]
        offsets, data = arrays.text_bytes(text)
        special = [chr(byte) for byte in (dialect.quote, dialect.escape) if byte != NO_BYTE and (data == byte).any()]
        value = text.str.replace_many(special, [2 * character for character in special]) if special else text
        highest, lengths = max(dialect.delimiter, dialect.quote, 13), np.diff(offsets)
        if lengths.min(initial=_LONGEST_UNQUOTED + 1) > _LONGEST_UNQUOTED and data.max(initial=0) < 0x80:
            return [quote, value, quote]
        unsafe = (data <= highest) | (data == ord("\\")) | (data == max(dialect.escape, 0))
        if lengths.max(initial=0) <= _LONGEST_UNQUOTED and not unsafe.any():
            return [value]
        pattern = f"[\\x00-\\x{highest:02x}\\x{max(dialect.escape, 0):02x}\\\\]|.{{{_LONGEST_UNQUOTED + 1}}}"
        quotes = pl.Series(["", quote]).gather(text.str.contains(pattern).cast(pl.UInt32))
        return [quotes, value, quotes]

    def _unquoted(self, text: pl.Series, field: Field) -> pl.Series:
        special = [chr(self._dialect.delimiter), "\n", "\r"]
        if self._dialect.escape != NO_BYTE:
            special.append(escape := chr(self._dialect.escape))
            return text.str.replace_many(special, [escape + character for character in special])
        if len(unreadable := text.filter(text.str.contains_any(special))):
            raise DataError(
                f"The column `{field.name}` has {unreadable[0][:200]!r}, which could not be read back without quotes.\n"
                f"  Remove 'csv.{NO_QUOTES.name}', or set 'csv.escape-character'."
            )
        return text
