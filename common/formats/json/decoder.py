"""Reading lines of JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from tailrace.common.arrays import Flags, Ints
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.formats import BadRecord, Block, Decoded, Decoder, MessageDecoder
from tailrace.common.formats._messages import pack
from tailrace.common.formats._utf8 import require_utf8
from tailrace.common.formats.json.columns import ColumnReader
from tailrace.common.formats.json.settings import IGNORE_ERRORS, Settings
from tailrace.common.json_text import scanner
from tailrace.common.json_text.fragments import Fragments
from tailrace.common.json_text.tokens import ARRAY, BROKEN, OBJECT


class JsonDecoder(Decoder, MessageDecoder):
    def __init__(self, settings: Settings, wanted: Sequence[int], counters: Counter[str]) -> None:
        self.settings = settings
        self.fields = [settings.fields[index] for index in wanted]
        self.names = [field.name for field in self.fields]
        self.reader = ColumnReader(settings, counters)
        self._counters = counters

    def decode(self, block: Block) -> Decoded:
        most = min(BATCH_ROWS, block.size)
        spans, kinds, lines, size, line_count = scanner.lines(block.data, block.size, block.last, most)
        require_utf8(block, size)
        return Decoded(self.rows(Fragments(block.data, spans, kinds), lines + block.first_line)[0], size, line_count)

    def decode_messages(self, messages: pl.Series) -> tuple[Batch, Ints]:
        data, spans, indices = pack(messages, self.settings.ignore_errors, self._counters)
        spans, kinds, kept = scanner.not_blank(data, spans)
        return self.rows(Fragments(data, spans, kinds), indices[kept])

    def rows(self, records: Fragments, lines: Ints) -> tuple[Batch, Ints]:
        """The rows that some records stand for, and their lines. Nothing but their first bytes has been checked."""
        if (records.kinds == ARRAY).any():
            records, lines = _spread_arrays(records, lines)
        records, members, lines = self.objects(records, self.names, lines)
        return Batch(self.reader.fields(records, members, self.fields, lines), len(lines)), lines

    def objects(self, records: Fragments, names: Sequence[str], lines: Ints) -> tuple[Fragments, list[Fragments], Ints]:
        """The records that are sound objects, their values for these keys, and their lines."""
        members, sound = records.members(names)
        if sound.all():
            return records, members, lines
        self.skip(~sound, lines, lambda row: _fault(records.take(np.array([row]))))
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
    lines = np.append(lines[others], lines.repeat(counts))
    order = np.argsort(lines, kind="stable")
    return records.take(others).followed_by(elements).take(order), lines[order]


def _fault(record: Fragments) -> tuple[str, str]:
    checked, fix = record.checked(), "Write one JSON object on each line"
    if checked.kinds[0] != BROKEN or record.kinds[0] < OBJECT:
        return f"The record is not a JSON object: {record.source(0)}", fix
    fault, end = checked.spans[1], record.spans[1]
    rest = record.data[fault : min(fault + 30, end)].tobytes().decode(errors="ignore").rstrip("\r")
    problem = f"goes wrong at {rest!r}" if rest else "ends too soon"
    return f"The JSON of the record {problem}: {record.source(0)}", fix
