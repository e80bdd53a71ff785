"""The separator, the header and the columns of a CSV file."""

from __future__ import annotations

import re
from collections import Counter

from tailrace.cli.inference.draft import UNPRINTABLE, Column, Draft
from tailrace.cli.inference.texts import Texts
from tailrace.common.formats import Head
from tailrace.common.formats.csv import head
from tailrace.common.formats.csv.dialect import Dialect
from tailrace.common.formats.csv.head import Record

_COMMA, _TAB = b",\t"


def describe_csv(draft: Draft, start: Head, header: bool | None) -> None:
    lines = start.text.splitlines(keepends=True)[: None if start.whole else -1][:1000]
    announced = head.announced_separator(start.text)
    delimiters = [announced] if announced else head.SEPARATORS
    by_delimiter = {each: list(head.records(lines, int(bool(announced)), each, Dialect.of({}))) for each in delimiters}
    delimiter = _best_delimiter(by_delimiter)
    if not (records := by_delimiter[delimiter]):
        return
    first = _first_of_the_table(records)
    if header is None:
        header = _is_header(first)
        if header and not any(head.looks_like_a_value(cell) for record in records for cell in record.cells):
            draft.notes.append("The first line is taken to be a header. If it is data, give --no-header.")
        elif not header:
            draft.notes.append("The first line is taken to be data. If it is a header, give --header.")

    if delimiter != _COMMA:
        draft.options["csv.field-delimiter"] = r"\t" if delimiter == _TAB else chr(delimiter)
    if first is not records[0]:
        draft.options["csv.skip-lines"] = str(first.start)
        draft.notes.append(f"What is above line {first.start + 1} is taken to be a title.")
    if not header and len(first.cells) > 1 and lines[first.start].count(b"%c " % delimiter) >= len(first.cells) - 1:
        draft.options["csv.ignore-leading-spaces"] = "true"
    cells = first.cells if header else [""] * len(first.cells)
    names = _names(cells)
    draft.options["csv.header"] = "false" if not header else "true" if _are_named(names, cells) else "ignore"

    columns = [Texts.of_cells() for _ in names]
    for batch in draft.read(names):
        for texts, column in zip(columns, batch.columns, strict=True):
            values = column.str.strip_chars()
            texts.add(values.filter(values != ""))
    for name, texts in zip(names, columns, strict=True):
        draft.columns.append(Column(name, *texts.type("csv", points_may_group=delimiter == ord(";"))))
    if header and len(cells) > 1 and not cells[-1].strip() and not columns[-1].seen and _are_named(names[:-1], cells):
        draft.options["csv.header"] = "true"  # Each line just ends with a separator.
        draft.columns.pop()


def _are_named(names: list[str], cells: list[str]) -> bool:
    return head.places_of(names, cells) == [[place] for place in range(len(names))]


def _width(records: list[Record]) -> int:
    """The commonest number of fields, and the larger of two such."""
    counts = Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _best_delimiter(by_delimiter: dict[int, list[Record]]) -> int:
    """The one that cuts the most records alike. Among equals the comma loses, as values hold it most often."""

    def merit(delimiter: int) -> tuple[int, bool]:
        records = by_delimiter[delimiter]
        width = _width(records)
        if width < 2 or (len(records[0].cells) == 1 and _may_be_one_column(records, delimiter)):
            return 0, False
        return sum(len(record.cells) == width for record in records), delimiter != _COMMA

    uncut = [each for each, records in by_delimiter.items() if all(len(record.cells) == 1 for record in records)]
    best = max(by_delimiter, key=merit)
    return best if merit(best)[0] or not uncut else uncut[0]


def _may_be_one_column(records: list[Record], delimiter: int) -> bool:
    """As when a name stands above numbers with decimal commas."""
    texts = (chr(delimiter).join(record.cells) for record in records[1:])
    return all(re.fullmatch(r"-?[0-9.]+(,[0-9]+)?", text) for text in texts)


def _first_of_the_table(records: list[Record]) -> Record:
    """A title has fewer cells than the table, or few that are filled. It is passed over only above a header."""
    width = _width(records)
    if (
        all(len(each.cells) == width and not each.cells[-1] for each in records[1:])
        and len(records[0].cells) == width - 1
    ):
        return records[0]  # The records end with a separator, and the header does not.
    for record in records:
        if len(record.cells) == width and _is_header(record):
            return record
        if len(record.cells) >= width and _filled(record) > max(width / 2, 1):
            break
        if len(record.cells) >= width and head.looks_like_a_value(record.cells[0]):
            break
    return records[0]


def _filled(record: Record) -> int:
    return sum(bool(cell.strip()) for cell in record.cells)


def _is_header(record: Record) -> bool:
    """The first name may be empty: pandas writes its index so."""
    cells = record.cells
    mostly_named = _filled(record) > len(cells) / 2 or all(cells[1:])
    return mostly_named and not any(map(head.looks_like_a_value, cells))


def _names(cells: list[str]) -> list[str]:
    """Distinct, printable and not empty."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = " ".join(UNPRINTABLE.sub(" ", cell).split()) or f"column{number}"
        while name in names:
            name += f"_{number}"
        names[name] = None
    return list(names)
