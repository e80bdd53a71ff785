"""Deciding from its first lines how a file is laid out: its title, its header and its separator."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tailrace.common import datatypes as t
from tailrace.common.errors import nearest
from tailrace.common.formats import BadRecord, Head
from tailrace.common.formats.csv import head
from tailrace.common.formats.csv.dialect import Dialect
from tailrace.common.formats.csv.head import Record
from tailrace.common.plan.node import Field

ABSENT = -1
_RECORDS_SEARCHED = 30
_UNTYPED = t.TEXTS | t.BINARIES | {t.Kind.VARIANT}
_BY_POSITION = "set 'csv.header' = 'ignore' to take the columns by position, or 'false' if the line is data"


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


class _Candidate(NamedTuple):
    """A record that may be the header."""

    record: Record
    above: list[Record]
    delimiter: int
    places: list[list[int]]


class Survey:
    """Once it has decided, it gives a file's `layout`, and how many `lines` and bytes come before the data."""

    def __init__(self, start: Head, fields: Sequence[Field], dialect: Dialect, remark: Callable[[str], None]) -> None:
        self._start, self._fields, self._dialect, self._remark = start, fields, dialect, remark
        self._names = [field.name for field in fields]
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
        self._find_delimiters()
        if self._dialect.header != "false":
            self._find_header()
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
        return absent and any(map(head.looks_like_a_value, self._typed_cells(first[0])))

    def _sees_enough(self) -> bool:
        found = len(self._records(self.layout.delimiter))
        promised = self._dialect.header in ("true", "ignore") or self.lines > len(self._text_lines)
        if self._start.longest and not self._start.whole and not found and promised:
            raise BadRecord(1, f"The title and the header take more than {len(self._start.text) >> 20} MB.")
        return self._start.longest or found == _RECORDS_SEARCHED

    def _find_delimiters(self) -> None:
        start, dialect = self._start, self._dialect
        self._delimiters = [dialect.delimiter]
        if separator := head.announced_separator(start.text):
            self.lines = max(self.lines, 1)
            if not dialect.delimiter_is_set:
                self._delimiters = [separator]
                self._use_delimiter(separator, "A line `sep=`")
        elif not dialect.delimiter_is_set:
            others = set(head.SEPARATORS[1:]) - {dialect.quote, dialect.escape}
            self._delimiters += sorted(other for other in others if other in start.text)

    def _records(self, delimiter: int, most: int = _RECORDS_SEARCHED) -> list[Record]:
        return list(itertools.islice(head.records(self._text_lines, self.lines, delimiter, self._dialect), most))

    def _find_header(self) -> None:
        mode = self._dialect.header
        found = self._best_candidate(_RECORDS_SEARCHED if self._dialect.skip_lines is None and mode != "ignore" else 1)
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
        if not whole and mode == "auto" and not self._resembles_a_header(found):
            return
        if fault := self._fault(found, whole or (bool(matched) and self._dialect.missing_columns)):
            if mode == "true" or not self._dialect.ignore_errors:
                raise fault
            self._remark(
                "A line that looks like a header, but does not fit the columns, is read as data. See 'csv.header'."
            )
            return
        self._use_header(found, [places[0] if places else ABSENT for places in found.places], len(found.record.cells))
        self._report(found)

    def _best_candidate(self, most: int) -> _Candidate | None:
        """The first record with the most names of columns; without any, the first record."""
        best, best_score = None, (-1, False)
        names = set(map(head.squeezed, self._names))
        for delimiter in self._delimiters:
            records = self._records(delimiter, most)
            for index, record in enumerate(records):
                spellings = head.squeezed("\0".join(record.cells)).split("\0")
                score = (sum(name in names for name in set(spellings)), len(record.cells) == len(self._fields))
                if score > best_score and (score[0] or not index):
                    found = _Candidate(record, records[:index], delimiter, head.places_of(self._names, record.cells))
                    if not self._is_among_data(found):
                        best, best_score = found, score
                    elif all(found.places):
                        self._remark(
                            "The column's name is read as data, as it is not on the first line ('csv.skip-lines')."
                        )
        return best

    def _is_among_data(self, found: _Candidate) -> bool:
        """Below data, some of the names are just values. So is the name of an only column of text."""
        if self._dialect.header == "true" or not found.above:
            return False
        if len(self._fields) == 1 and not self._typed_cells(found.record):
            return True
        return not all(found.places) and any(self._is_data(each, found) for each in found.above)

    def _typed_cells(self, record: Record) -> list[str]:
        """The cells that would go to columns of numbers, times and truth values, by position."""
        pairs = zip(record.cells, self._fields, strict=False)
        return [cell for cell, field in pairs if field.type.kind not in _UNTYPED and not field.type.children]

    def _is_data(self, record: Record, header: _Candidate) -> bool:
        """As against a title, which a spreadsheet pads with empty cells."""
        if len(record.cells) not in (len(self._fields), len(header.record.cells)):
            return False
        filled = sum(bool(cell.strip()) for cell in record.cells)
        typed = self._typed_cells(record)
        if any(map(head.looks_like_a_value, typed)):
            return True
        words = [cell for cell in typed if cell.strip() not in ("", self._dialect.null_literal)]
        return not words and (filled > len(record.cells) / 2 or (filled > 1 and not typed))

    def _resembles_a_header(self, found: _Candidate) -> bool:
        """For a record that lacks the names of some columns. Where there is little to go by, it is data."""
        cells, typed = found.record.cells, self._typed_cells(found.record)
        if any(map(head.looks_like_a_value, typed)):
            return False
        words = {cell for cell in typed if re.fullmatch(r"\D*[^\W\d]\D*", cell)} - {self._dialect.null_literal}
        named = sum(bool(places) for places in found.places)
        if words and (named or (len(words) == len(typed) > 1 and len(cells) == len(self._fields))):
            return True
        # Single letters are too likely to be values.
        pairs = [(name, places) for name, places in zip(self._names, found.places, strict=True) if len(name) > 1]
        exact = sum(bool(places) for _, places in pairs)
        close = sum(not places and bool(nearest(name, cells[:100], 0.75)) for name, places in pairs[:100] if exact)
        if exact + close > len(self._fields) / 2 or exact == len(cells) or (named and self._dialect.missing_columns):
            return True
        if (exact and not found.above) or words:
            self._remark("A first line that may be a header is read as data, as it lacks columns. See 'csv.header'.")
        return False

    def _fault(self, found: _Candidate, enough: bool) -> BadRecord | None:
        line, cells = found.record.start + 1, found.record.cells
        if not enough:
            missing = [name for name, places in zip(self._names, found.places, strict=True) if not places]
            used = set(itertools.chain(*found.places))
            spare = [cell for place, cell in enumerate(cells) if place not in used]
            cause = f"The line looks like a header, but lacks {_listed(missing)}."
            cause += f" It has {_listed(spare)}." if spare else ""
            as_null = "; or 'csv.allow-missing-columns' = 'true' to read them as NULL" if used else ""
            return BadRecord(line, cause, f"Name the columns as the file does; or {_BY_POSITION}{as_null}.")
        if twice := [name for name, places in zip(self._names, found.places, strict=True) if len(places) > 1]:
            return BadRecord(
                line, f"The header has {_listed(twice)} more than once.", f"Correct it; or {_BY_POSITION}."
            )
        if data := [each for each in found.above if self._is_data(each, found)]:
            cause = f"The line looks like a header, but line {data[0].start + 1} above it looks like data."
            fix = f"Set 'csv.skip-lines' = '{line - 1}' if that is a title, or 'csv.header' = 'false' if all is data."
            return BadRecord(line, cause, fix)
        return None

    def _use_header(self, found: _Candidate, places: Sequence[int], width: int) -> None:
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

    def _report(self, found: _Candidate) -> None:
        if self._dialect.header == "auto":
            self._remark("A header names the columns, and is not read as data ('csv.header').")
        if found.above:
            self._remark("The lines above the header are passed over ('csv.skip-lines').")
        used = set(self.layout.places)
        if spare := [cell for place, cell in enumerate(found.record.cells) if place not in used and cell.strip()]:
            self._remark(f"The header also has {_listed(spare)}, which the table does not read.")
        if missing := [name for name, places in zip(self._names, found.places, strict=True) if not places]:
            self._remark(f"The header lacks {_listed(missing)}, read as NULL.")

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


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(f"`{repr(name.strip()[:60])[1:-1]}`" for name in names[:5]) + more
