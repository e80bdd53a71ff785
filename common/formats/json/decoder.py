"""Reading lines of JSON."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from tailrace.common.arrays import Flags, Ints
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.formats import BadRecord, Block, Decoded, Decoder, Head, MessageDecoder, _fields
from tailrace.common.formats._messages import pack
from tailrace.common.formats._utf8 import require_utf8
from tailrace.common.formats.json import document
from tailrace.common.formats.json.columns import ColumnReader
from tailrace.common.formats.json.settings import IGNORE_ERRORS, LAYOUT, Settings
from tailrace.common.json_text import scanner
from tailrace.common.json_text.fragments import Fragments
from tailrace.common.json_text.tokens import ARRAY, BROKEN, LF, OBJECT


class JsonDecoder(Decoder, MessageDecoder):
    def __init__(self, settings: Settings, wanted: Sequence[int], counters: Counter[str]) -> None:
        super().__init__()
        self.settings = settings
        self.fields = [settings.fields[index] for index in wanted]
        self.names = [field.name for field in self.fields]
        self.reader = ColumnReader(settings, counters, self.remark)
        self._counters = counters

    def begin(self, head: Head) -> tuple[int, int] | None:
        if not head.longest and head.text.strip().count(b"\n") < 4:
            return None
        layout = LAYOUT.read(self.settings.options)
        self.state = None
        if layout == "document" or (layout == "auto" and document.is_document(head)):
            self.state = document.OUTSIDE
            if layout == "auto":
                self.remark(f"A file is read as one JSON document, not line by line ({self.settings.spelt(LAYOUT)}).")
        self.reader.begin()
        return 0, 0

    def decode(self, block: Block) -> Decoded:
        most = min(BATCH_ROWS, block.size)
        if self.state is not None:
            return self._decode_document(block, most)
        every, size = _fields.line_spans(block.data, block.size, block.last, LF, most)
        (spans, kinds, lines), line_count = scanner.not_blank(block.data, every), len(every) // 2
        require_utf8(block, size)
        return Decoded(self.rows(Fragments(block.data, spans, kinds), lines + block.first_line)[0], size, line_count)

    def _decode_document(self, block: Block, most: int) -> Decoded:
        found = document.records(block.data, block.size, block.last, most, self.state)
        spans, kinds, lines, size, line_count, state, fault = found
        require_utf8(block, block.size if fault and block.last else size)
        batch, _ = self.rows(Fragments(block.data, spans, kinds), lines + block.first_line)
        if fault:  # Nothing tells where the next record starts.
            rest = block.data[size : min(size + 40, block.size)].tobytes().decode(errors="ignore")
            cause = document.FAULTS[fault] + (f" at {rest!r}." if rest else ".")
            fix = f"Correct it; or set {self.settings.spelt(LAYOUT)} = 'lines' if each line is a record."
            if not self.settings.ignore_errors:
                raise BadRecord(block.first_line + line_count, cause, fix)
            self._counters["JSON documents read only up to a fault"] += 1
            size, state = block.size, document.ABANDONED
        self.state = state
        return Decoded(batch, size, line_count)

    def decode_messages(self, messages: pl.Series) -> tuple[Batch, Ints]:
        data, spans, indices = pack(messages, self.settings.ignore_errors, self._counters)
        spans, kinds, kept = scanner.not_blank(data, spans)
        return self.rows(Fragments(data, spans, kinds), indices[kept])

    def rows(self, records: Fragments, lines: Ints) -> tuple[Batch, Ints]:
        """The rows that some records stand for, and their lines. Nothing but their first bytes has been checked."""
        records, members, lines = self.plain_records(records, lines)
        return Batch(self.reader.fields(records, members, self.fields, lines), len(lines)), lines

    def plain_records(self, records: Fragments, lines: Ints) -> tuple[Fragments, list[Fragments], Ints]:
        if (records.kinds == ARRAY).any():
            records, lines = _spread_arrays(records, lines)
        return self.objects(records, self.names, lines)

    def objects(self, records: Fragments, names: Sequence[str], lines: Ints) -> tuple[Fragments, list[Fragments], Ints]:
        """The records that are sound objects, their values for these keys, and their lines."""
        members, sound = records.members(names)
        if sound.all():
            return records, members, lines
        fix = "Correct it"
        if self.state is None:
            fix += f"; or set {self.settings.spelt(LAYOUT)} = 'document' if a file's records take several lines"
        self.skip(~sound, lines, lambda row: _fault(records.take(np.array([row])), fix))
        rows = np.flatnonzero(sound)
        return records.take(rows), [member.take(rows) for member in members], lines[rows]

    def skip(self, broken: Flags, lines: Ints, explain: Callable[[int], tuple[str, str]]) -> None:
        """Count the broken records if errors are ignored. Else fail with the cause and the fix for the first."""
        if not broken.any():
            return
        if not self.settings.ignore_errors:
            row = int(broken.argmax())
            cause, fix = explain(row)
            ignore = f"set {self.settings.spelt(IGNORE_ERRORS)} = 'true' to skip such records"
            raise BadRecord(int(lines[row]), cause, f"{fix}; or {ignore}.")
        self._counters["broken records skipped"] += int(broken.sum())


def _spread_arrays(records: Fragments, lines: Ints) -> tuple[Fragments, Ints]:
    """A line that holds an array stands for its elements."""
    checked = records.checked()
    elements, counts = checked.elements()
    others = np.flatnonzero(checked.kinds != ARRAY)
    owners = np.append(others, np.arange(len(lines)).repeat(counts))
    order = np.argsort(owners, kind="stable")
    return records.take(others).followed_by(elements).take(order), lines[owners[order]]


def _fault(record: Fragments, fix: str) -> tuple[str, str]:
    checked = record.checked()
    if checked.kinds[0] != BROKEN or record.kinds[0] < OBJECT:
        return f"The record is not a JSON object: {record.source(0)}", fix
    fault, end = checked.spans[1], record.spans[1]
    rest = record.data[fault : min(fault + 30, end)].tobytes().decode(errors="ignore").rstrip("\r")
    start = re.sub(r"\s*[\r\n]\s*", " ", record.source(0))
    problem = f"goes wrong at {rest!r}" if rest else "ends too soon"
    return f"The JSON of the record {problem}: {start}", fix
