"""Splitting the first lines of a file in plain Python, and telling names from values there."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tailrace.common.formats.csv.dialect import NO_BYTE, Dialect

SEPARATORS = b",;\t|"
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t -~])"?[\r\n]', re.IGNORECASE)
_SPACING = re.compile(r"[\s_\-\ufeff]+")
_VALUE = re.compile(r"[-+.]*\d[-+.,:/\d\sTZE]*|true|false|nan|[-+]?inf(inity)?", re.IGNORECASE)


class Record(NamedTuple):
    cells: list[str]
    start: int
    """The index of its first line."""
    end: int


def announced_separator(text: bytes) -> int | None:
    """The one that a first line such as `sep=;` names for Excel."""
    match = _SEPARATOR_LINE.match(text)
    return match[1][0] if match and match[1] != b'"' else None


def records(lines: Sequence[bytes], first: int, delimiter: int, dialect: Dialect) -> Iterator[Record]:
    """Those from the line `first` on that are not blank, without the spaces that follow separators."""
    start = end = first

    def source() -> Iterator[str]:
        nonlocal start, end
        for line in lines[first:]:
            end += 1
            if dialect.comments and start + 1 == end and line.startswith(b"#"):
                start = end
            else:
                yield line.decode(errors="replace")

    try:
        for cells in _split(source(), delimiter, dialect, strict=False):
            if any(cell.strip() for cell in cells):
                yield Record(cells, start, end)
            start = end
    except csv.Error:  # A field past that module's limit, which no header has.
        return


def quotes_are_sound(record: bytes, delimiter: int, dialect: Dialect) -> bool:
    """Whether its line breaks are meant. `records` lets a field with a stray quote run on to the next."""
    lines = record.splitlines(keepends=True)
    try:
        list(_split((line.decode(errors="replace") for line in lines), delimiter, dialect, strict=len(lines) > 1))
    except csv.Error:
        return False
    return True


def _split(lines: Iterator[str], delimiter: int, dialect: Dialect, strict: bool) -> Iterator[list[str]]:
    return csv.reader(
        lines,
        delimiter=chr(delimiter),
        quotechar=None if dialect.quote == NO_BYTE else chr(dialect.quote),
        quoting=csv.QUOTE_NONE if dialect.quote == NO_BYTE else csv.QUOTE_MINIMAL,
        escapechar=None if dialect.escape == NO_BYTE else chr(dialect.escape),
        skipinitialspace=ord(" ") not in (delimiter, dialect.quote, dialect.escape),
        strict=strict,
    )


def squeezed(name: str) -> str:
    """What two spellings of a name have in common, whatever their case and spacing."""
    return _SPACING.sub("", unicodedata.normalize("NFC", name).casefold())


def looks_like_a_value(cell: str) -> bool:
    """Whether it may be a number, a time or a truth value."""
    return bool(_VALUE.fullmatch(cell.strip()))


def places_of(names: Sequence[str], cells: Sequence[str]) -> list[list[int]]:
    """For each name, the cells that spell it. Only the closest spellings count."""
    places: list[list[int]] = [[] for _ in names]
    free = set(range(len(cells)))
    for spelling in (str.strip, lambda text: text.strip().casefold(), squeezed):
        found: dict[str, list[int]] = {}
        for place in sorted(free):
            found.setdefault(spelling(cells[place]), []).append(place)
        found.pop("", None)
        for index, name in enumerate(names):
            if not places[index]:
                places[index] = found.pop(spelling(name), [])
                free.difference_update(places[index])
    return places
