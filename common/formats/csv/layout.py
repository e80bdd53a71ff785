"""Deciding from its first lines how a file is laid out: its title, its header and its separator."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tailrace.common.formats import BadRecord, Head
from tailrace.common.formats.csv import head
from tailrace.common.formats.csv.dialect import Dialect
from tailrace.common.formats.csv.head import Record
from tailrace.common.formats.csv.header import Candidate, Judge, listed
from tailrace.common.plan.node import Field

ABSENT = -1
_RECORDS_SEARCHED = 30


class Layout(NamedTuple):
    """Checkpoints hold this as a list, so a new field goes last and has a default."""

    delimiter: int
    width: int
    places: Sequence[int]
    """Which field of a record holds each column, or ABSENT."""
    header: bytes = b""
    padded: bool = False
    """Spaces follow the separators."""
    open_ended: bool = False
    """A separator ends each record, and so `width` counts an empty field."""

    @staticmethod
    def plain(width: int, dialect: Dialect) -> Layout:
        return Layout(dialect.delimiter, width, list(range(width)), padded=bool(dialect.padded))


class Survey:
    """Once it has decided, it gives a file's `layout`, and how many `lines` and bytes come before the data."""

    def __init__(self, start: Head, fields: Sequence[Field], dialect: Dialect, remark: Callable[[str], None]) -> None:
        self._start, self._fields, self._dialect, self._remark = start, fields, dialect, remark
        self._names = [field.name for field in fields]
        self._judge = Judge(fields, dialect, remark)
        self._text_lines = start.text.splitlines(keepends=True)[: None if start.whole else -1]
        self.layout, self.lines = Layout.plain(len(fields), dialect), dialect.skip_lines or 0

    @property
    def size(self) -> int:
        return sum(map(len, self._text_lines[: self.lines]))

    def decide(self) -> bool:
        """False if it needs a longer head."""
        if self._is_plain():
            return True
        if not self._sees_enough():
            return False
        delimiters = self._possible_delimiters()
        if self._dialect.header != "false":
            self._find_header(delimiters)
        self._look_at_the_data()
        return True

    def _is_plain(self) -> bool:
        """A quick way out, for tables of thousands of small files: data comes first, and no header can follow."""
        first = self._records(self.layout.delimiter, 1) if self._dialect.header == "auto" else []
        if not first or len(first[0].cells) != len(self._fields):
            return False
        if b"%c " % self.layout.delimiter in self._text_lines[first[0].start]:
            return False
        text = b"".join(self._text_lines[: 2 * _RECORDS_SEARCHED]).lower().translate(None, b" _-")
        absent = any(name.isascii() and head.squeezed(name).encode() not in text for name in self._names)
        return absent and any(map(head.looks_like_a_value, self._judge.typed_cells(first[0])))

    def _sees_enough(self) -> bool:
        found = len(self._records(self.layout.delimiter))
        promised = self._dialect.header in ("true", "ignore") or self.lines > len(self._text_lines)
        if self._start.longest and not self._start.whole and not found and promised:
            raise BadRecord(1, f"The title and the header take more than {len(self._start.text) >> 20} MB.")
        return self._start.longest or found == _RECORDS_SEARCHED

    def _possible_delimiters(self) -> list[int]:
        text, dialect = self._start.text, self._dialect
        if announced := head.announced_separator(text):
            self.lines = max(self.lines, 1)
            if not dialect.delimiter_is_set:
                self._use_delimiter(announced, "A line `sep=`")
        if announced or dialect.delimiter_is_set:
            return [self.layout.delimiter]
        others = set(head.SEPARATORS) - {dialect.delimiter, dialect.quote, dialect.escape}
        return [dialect.delimiter, *sorted(other for other in others if other in text)]

    def _records(self, delimiter: int, most: int = _RECORDS_SEARCHED) -> list[Record]:
        return list(itertools.islice(head.records(self._text_lines, self.lines, delimiter, self._dialect), most))

    def _find_header(self, delimiters: list[int]) -> None:
        mode = self._dialect.header
        most = _RECORDS_SEARCHED if self._dialect.skip_lines is None and mode != "ignore" else 1
        found = self._judge.best({delimiter: self._records(delimiter, most) for delimiter in delimiters})
        if found is None:
            return
        matched = [places[0] for places in found.places if places]
        if mode == "ignore":
            self._use_header(found, range(len(self._fields)), len(self._fields))
            if any(places and index not in places for index, places in enumerate(found.places)):
                self._remark(
                    "The header has the columns in another order, but 'csv.header' = 'ignore' goes by position."
                )
            return
        whole = len(matched) == len(self._fields)
        if not whole and mode == "auto" and not self._judge.resembles_a_header(found):
            return
        if fault := self._judge.fault(found, whole or (bool(matched) and self._dialect.missing_columns)):
            if mode == "true" or not self._dialect.ignore_errors:
                raise fault
            self._remark(
                "A line that looks like a header, but does not fit the columns, is read as data. See 'csv.header'."
            )
            return
        self._use_header(found, [places[0] if places else ABSENT for places in found.places], len(found.record.cells))
        self._report(found)

    def _use_header(self, found: Candidate, places: Sequence[int], width: int) -> None:
        text = b"".join(self._text_lines[found.record.start : found.record.end]).rstrip(b"\r\n")
        if not head.quotes_are_sound(text, found.delimiter, self._dialect):  # Else it might swallow records.
            raise BadRecord(found.record.start + 1, "A quote in the header is never closed.", "Close it, or remove it.")
        separator = bytes([found.delimiter])
        spaced = separator != b" " and text.count(separator + b" ") == len(found.record.cells) - 1 > 0
        if spaced and self._dialect.padded is None:
            self._remark(
                "The header has spaces after its separators, so those are dropped ('csv.ignore-leading-spaces')."
            )
        padded = spaced if self._dialect.padded is None else self._dialect.padded
        self._use_delimiter(found.delimiter, "The header")
        self.layout, self.lines = Layout(found.delimiter, width, list(places), text, padded), found.record.end

    def _use_delimiter(self, delimiter: int, witness: str) -> None:
        if delimiter != self.layout.delimiter:
            self._remark(f"{witness} shows {chr(delimiter)!r} as the separator ('csv.field-delimiter').")
            self.layout = self.layout._replace(delimiter=delimiter)

    def _report(self, found: Candidate) -> None:
        if self._dialect.header == "auto":
            self._remark("A header names the columns, and is not read as data ('csv.header').")
        if found.above:
            self._remark("The lines above the header are passed over ('csv.skip-lines').")
        used = set(self.layout.places)
        if spare := [cell for place, cell in enumerate(found.record.cells) if place not in used and cell.strip()]:
            self._remark(f"The header also has {listed(spare)}, which the table does not read.")
        if missing := [name for name, places in zip(self._names, found.places, strict=True) if not places]:
            self._remark(f"The header lacks {listed(missing)}, read as NULL.")

    def _look_at_the_data(self) -> None:
        records, width = self._records(self.layout.delimiter, 5), self.layout.width
        enough = len(records) > 1 or (records and self.layout.header)  # One record alone may just be broken.
        if enough and all(len(each.cells) == width + 1 and not each.cells[-1] for each in records):
            self.layout = self.layout._replace(width=width + 1, open_ended=True)
            self._remark("A separator at the end of each record is passed over.")
        lines = (self._text_lines[each.start] for each in records)
        unasked = records and self._dialect.padded is None and not self.layout.padded
        if unasked and all(line.count(b"%c " % self.layout.delimiter) >= width - 1 > 0 for line in lines):
            self._remark("The spaces after separators are read as part of each text ('csv.ignore-leading-spaces').")
