"""Reading CSV."""

from __future__ import annotations

import codecs
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import Bytes, Flags, Ints
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.formats import PADDING, BadRecord, Block, Decoded, Decoder, Head, MessageDecoder, _fields
from tailrace.common.formats._messages import pack
from tailrace.common.formats._utf8 import require_utf8
from tailrace.common.formats.csv.columns import ColumnReader
from tailrace.common.formats.csv.dialect import IGNORE, NO_BYTE, Dialect
from tailrace.common.formats.csv.head import SEPARATORS
from tailrace.common.formats.csv.layout import ABSENT, Layout, Survey
from tailrace.common.formats.csv.plain_lines import take_plain_lines
from tailrace.common.formats.csv.tokenizer import TEXT_AFTER_QUOTE, UNCLOSED_QUOTE, tokenize
from tailrace.common.plan.node import Field

_WORTH_A_SHORT_CUT_BYTES = 64 << 10


class _Records(NamedTuple):
    """As `tokenize` describes them. `spans` has a row for each wanted column."""

    data: Bytes
    spans: Ints
    bounds: Ints
    widths: Ints
    lines: Ints

    def texts(self, which: Flags) -> pl.Series:
        return _fields.texts(self.data, self.bounds[which.repeat(2)], None)


class CsvDecoder(Decoder, MessageDecoder):
    def __init__(
        self, fields: Sequence[Field], wanted: Sequence[int], dialect: Dialect, counters: Counter[str]
    ) -> None:
        super().__init__()
        self._fields = fields
        self._wanted = list(wanted)
        self._dialect = dialect
        self._counters = counters
        self._reader = ColumnReader(dialect, counters)
        self._plain = Layout.plain(len(fields), dialect)

    @property
    def _layout(self) -> Layout:
        return self._plain if self.state is None else Layout(*self.state)

    def begin(self, head: Head) -> tuple[int, int] | None:
        survey = Survey(head, self._fields, self._dialect, self.remark)
        if not survey.decide():
            return None
        self.state = None if survey.layout == self._plain else tuple(survey.layout)
        return survey.size, survey.lines

    def decode(self, block: Block) -> Decoded:
        capacity = min(BATCH_ROWS, block.size // max(len(self._fields), 1) + 1)
        pieces = np.array([0, block.size, block.first_line])
        records, size, next_line = self._tokenize(block.data, pieces, block.last, capacity)
        require_utf8(block, size)
        try:
            batch, _ = self._rows(records)
        except BadRecord as bad:
            if bad.line == 1 and "header" not in bad.fix:
                bad.fix += "\n  If the line is a header, set 'csv.header' = 'ignore'; if a title, 'csv.skip-lines'."
            raise
        if len(records.lines) and records.widths[-1] == UNCLOSED_QUOTE and next_line > records.lines[-1] + 2:
            raise self._broken_record(records, len(records.lines) - 1)  # Skipping it would lose all later records.
        return Decoded(batch, size, next_line - block.first_line)

    def decode_messages(self, messages: pl.Series) -> tuple[Batch, Ints]:
        data, bounds, indices = pack(messages, self._dialect.ignore_errors, self._counters)
        starts, ends = bounds[::2], np.maximum(bounds[1::2], bounds[::2] + 1)  # An empty message is a blank line.
        pieces = np.column_stack([starts, ends, starts]).ravel()  # Lines are numbered from the message's place.
        capacity = int(np.count_nonzero(data <= ord("\r"))) - len(indices) - PADDING + 1
        records, _, _ = self._tokenize(data, pieces, True, capacity)
        return self._rows(records._replace(lines=indices[np.searchsorted(starts, records.lines, "right") - 1]))

    def _tokenize(self, data: Bytes, pieces: Ints, last: bool, capacity: int) -> tuple[_Records, int, int]:
        dialect, layout = self._dialect, self._layout
        places = np.full(layout.width + 1, -1)  # The spare one is where ABSENT points.
        places[[layout.places[index] for index in self._wanted]] = 2 * capacity * np.arange(len(self._wanted))
        spans, bounds = np.empty((len(self._wanted), 2 * capacity), np.int64), np.empty(2 * capacity, np.int64)
        widths, lines = np.empty((2, capacity), np.int64)
        symbols = (layout.delimiter, dialect.quote, dialect.escape, dialect.comments, layout.padded)
        arrays_to_fill, count = (places[:-1], spans.ravel(), bounds, widths, lines), 0
        usual = layout.width > 1 and dialect.escape == NO_BYTE and not (dialect.comments or layout.padded)
        if usual and len(pieces) == 3 and pieces[0] == 0 and pieces[1] >= _WORTH_A_SHORT_CUT_BYTES:
            quote = ord("\r") if dialect.quote == NO_BYTE else dialect.quote
            count, start = take_plain_lines(data, pieces[1], pieces[2], layout.delimiter, quote, *arrays_to_fill)
            pieces = np.array([start, pieces[1], pieces[2] + count])
        count, size, line = tokenize(data, pieces, count, last, *symbols, *arrays_to_fill)
        return _Records(data, spans[:, : 2 * count], bounds[: 2 * count], widths[:count], lines[:count]), size, line

    def _rows(self, records: _Records) -> tuple[Batch, Ints]:
        layout, (data, spans, _, widths, lines) = self._layout, records
        keep = self._usable(records, layout)
        if not keep.all():
            spans, widths, lines = spans.compress(keep.repeat(2), axis=1), widths[keep], lines[keep]
        short = bool((widths < layout.width).any())
        columns = []
        for index, field_spans in zip(self._wanted, spans, strict=True):
            field, place = self._fields[index], layout.places[index]
            if place == ABSENT:
                columns.append(physical.nulls(field.type, len(lines)))
                continue
            present = widths > place if short and layout.width > 1 else np.ones(len(lines), np.bool_)
            field_spans = np.where(present.repeat(2), field_spans, 0) if short else field_spans
            columns.append(self._reader.column(data, field_spans, present, field, lines))
        return Batch(columns, len(lines)), lines

    def _usable(self, records: _Records, layout: Layout) -> Flags:
        """Which records give rows. A clean block costs a few comparisons for each."""
        widths, lengths = records.widths, records.bounds[1::2] - records.bounds[::2]
        one_text = layout.width == 1 and self._fields[0].type.kind in t.TEXTS
        fits: Flags = (widths == layout.width) | ((widths == 0) & one_text)
        keep = ~self._repeated_headers(records, layout) if layout.header and not one_text else np.ones_like(fits)
        if layout.open_ended:
            fits &= records.data[records.bounds[1::2] - 1] == layout.delimiter
        if (empty := ~fits | (lengths < layout.width * (1 + layout.padded))).any():
            empty[empty] = arrays.truths(records.texts(empty).str.strip_chars(f" \t{chr(layout.delimiter)}") == "")
            keep &= ~(empty & ~fits) & ~self._skipped_empty_rows(empty & fits, layout)
            self._counters["blank lines skipped"] += int((empty & ~fits).sum()) * (layout.width == 1)
        if (faulty := keep & ~fits).any():
            if not self._dialect.ignore_errors:
                raise self._broken_record(records, int(faulty.argmax()))
            short = faulty & (widths > 0) & (widths < layout.width)
            self._counters["short records padded with NULL"] += int(short.sum())
            self._counters["broken records skipped"] += int((faulty & ~short).sum())
            keep &= fits | short
        return keep

    def _repeated_headers(self, records: _Records, layout: Layout) -> Flags:
        """Files that were joined end to end have them."""
        first, second = (
            _fields.differ_from(records.data, records.bounds, np.frombuffer(mark + layout.header, np.uint8))
            for mark in (b"", codecs.BOM_UTF8)
        )
        if (repeated := ~(first & second)).any():
            self.remark("Lines that repeat the header are passed over.")
        return repeated

    def _skipped_empty_rows(self, empty: Flags, layout: Layout) -> Flags:
        """Flink writes a row of NULLs so, in files without a header. A spreadsheet writes its unused rows so."""
        choice = self._dialect.empty_rows
        skips = bool(layout.header) if choice == "auto" else choice == "skip"
        if choice == "auto" and empty.any() and (skips or layout.width > 1):
            self.remark(f"Lines without any value are {'skipped' if skips else 'read as rows'} ('csv.empty-rows').")
        self._counters["empty rows skipped"] += int(empty.sum()) * skips
        return empty & skips

    def _broken_record(self, records: _Records, row: int) -> BadRecord:
        layout, width, line = self._layout, int(records.widths[row]), int(records.lines[row])
        quoting = "Write a quote inside a field twice, or set 'csv.disable-quote-character' = 'true'."
        if width == UNCLOSED_QUOTE:
            return BadRecord(line, "A quote is never closed.", quoting)
        if width == TEXT_AFTER_QUOTE:
            return BadRecord(
                line, "A field goes on after its closing quote.", f"Check 'csv.field-delimiter'. {quoting}"
            )
        expected = layout.width - layout.open_ended
        missing = [field.name for field, place in zip(self._fields, layout.places, strict=True) if place >= width]
        detail = (
            f"`{missing[0]}` is missing" if missing else f"there are too {'few' if width < layout.width else 'many'}"
        )
        owner = "header" if layout.header else "table"
        cause = f"The record has {width} field{'s' * (width != 1)}, but the {owner} has {expected} columns"
        cause += f"{' and a last separator' * layout.open_ended}: {detail}."
        fix = f"Check the columns and 'csv.field-delimiter', which is {chr(layout.delimiter)!r}"
        text = records.data[slice(*records.bounds[2 * row : 2 * row + 2])].tobytes()
        if others := [each for each in SEPARATORS if each != layout.delimiter and text.count(each) == expected - 1 > 0]:
            fix = f"If {chr(others[0])!r} is the separator, set 'csv.field-delimiter' = {chr(others[0])!r}"
        elif b'%c "' % layout.delimiter in text and not layout.padded:
            fix = "A quote counts only at the start of a field: set 'csv.ignore-leading-spaces' = 'true'"
        return BadRecord(line, cause, f"{fix}; or {IGNORE}.")
