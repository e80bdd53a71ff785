"""Judging whether a record is the header of a table's file."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tailrace.common import datatypes as t
from tailrace.common.errors import nearest
from tailrace.common.formats import BadRecord
from tailrace.common.formats.csv import head
from tailrace.common.formats.csv.dialect import Dialect
from tailrace.common.formats.csv.head import Record
from tailrace.common.plan.node import Field

_UNTYPED = t.TEXTS | t.BINARIES | {t.Kind.VARIANT}
_BY_POSITION = "set 'csv.header' = 'ignore' to take the columns by position, or 'false' if the line is data"


class Candidate(NamedTuple):
    """A record that may be the header."""

    record: Record
    above: list[Record]
    delimiter: int
    places: list[list[int]]


class Judge:
    def __init__(self, fields: Sequence[Field], dialect: Dialect, remark: Callable[[str], None]) -> None:
        self._fields, self._dialect, self._remark = fields, dialect, remark
        self._names = [field.name for field in fields]

    def best(self, by_delimiter: Mapping[int, list[Record]]) -> Candidate | None:
        """The first record with the most names of columns; without any, the first record."""
        best, best_score = None, (-1, False)
        names = set(map(head.squeezed, self._names))
        for delimiter, records in by_delimiter.items():
            for index, record in enumerate(records):
                spellings = head.squeezed("\0".join(record.cells)).split("\0")
                score = (sum(name in names for name in set(spellings)), len(record.cells) == len(self._fields))
                if score > best_score and (score[0] or not index):
                    found = Candidate(record, records[:index], delimiter, head.places_of(self._names, record.cells))
                    if not self._is_among_data(found):
                        best, best_score = found, score
                    elif all(found.places):
                        self._remark(
                            "The column's name is read as data, as it is not on the first line ('csv.skip-lines')."
                        )
        return best

    def _is_among_data(self, found: Candidate) -> bool:
        """Below data, some of the names are just values. So is the name of an only column of text."""
        if self._dialect.header == "true" or not found.above:
            return False
        if len(self._fields) == 1 and not self.typed_cells(found.record):
            return True
        return not all(found.places) and any(self._is_data(each, found) for each in found.above)

    def typed_cells(self, record: Record) -> list[str]:
        """The cells that would go to columns of numbers, times and truth values, by position."""
        pairs = zip(record.cells, self._fields, strict=False)
        return [cell for cell, field in pairs if field.type.kind not in _UNTYPED and not field.type.children]

    def _is_data(self, record: Record, header: Candidate) -> bool:
        """As against a title, which a spreadsheet pads with empty cells."""
        if len(record.cells) not in (len(self._fields), len(header.record.cells)):
            return False
        filled = sum(bool(cell.strip()) for cell in record.cells)
        typed = self.typed_cells(record)
        if any(map(head.looks_like_a_value, typed)):
            return True
        words = [cell for cell in typed if cell.strip() not in ("", self._dialect.null_literal)]
        return not words and (filled > len(record.cells) / 2 or (filled > 1 and not typed))

    def resembles_a_header(self, found: Candidate) -> bool:
        """For a record that lacks the names of some columns. Where there is little to go by, it is data."""
        cells, typed = found.record.cells, self.typed_cells(found.record)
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

    def fault(self, found: Candidate, enough: bool) -> BadRecord | None:
        line, cells = found.record.start + 1, found.record.cells
        if not enough:
            missing = [name for name, places in zip(self._names, found.places, strict=True) if not places]
            used = set(itertools.chain(*found.places))
            spare = [cell for place, cell in enumerate(cells) if place not in used]
            cause = f"The line looks like a header, but lacks {listed(missing)}."
            cause += f" It has {listed(spare)}." if spare else ""
            as_null = "; or 'csv.allow-missing-columns' = 'true' to read them as NULL" if used else ""
            return BadRecord(line, cause, f"Name the columns as the file does; or {_BY_POSITION}{as_null}.")
        if twice := [name for name, places in zip(self._names, found.places, strict=True) if len(places) > 1]:
            return BadRecord(line, f"The header has {listed(twice)} more than once.", f"Correct it; or {_BY_POSITION}.")
        if data := [each for each in found.above if self._is_data(each, found)]:
            cause = f"The line looks like a header, but line {data[0].start + 1} above it looks like data."
            fix = f"Set 'csv.skip-lines' = '{line - 1}' if that is a title, or 'csv.header' = 'false' if all is data."
            return BadRecord(line, cause, fix)
        return None


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(f"`{repr(name.strip()[:60])[1:-1]}`" for name in names[:5]) + more
