"""A table in the making, and its CREATE TABLE."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.connectors import Subtask
from tailrace.common.connectors.filesystem.source import FileSource
from tailrace.common.datatypes import DataType
from tailrace.common.errors import DataError
from tailrace.common.formats import Codec
from tailrace.common.plan.node import Field
from tailrace.common.plan.tables import TableSpec

UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
MOST_COLUMNS = 10_000


class Column(NamedTuple):
    name: str
    type: DataType
    note: str = ""


@dataclass
class Draft:
    name: str
    options: dict[str, str]
    most_rows: int | None
    columns: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """They become comments, so any text from the file is in them as its `repr`."""

    def can_name(self, name: str) -> bool:
        """A control character would reach the terminal, and SQL has no escape for one in a name."""
        if name and not UNPRINTABLE.search(name):
            return True
        self.notes.append(f"The field {name!r} is left out: SQL cannot name it.")
        return False

    def read(self, names: list[str], codec: Codec | None = None) -> Iterator[Batch]:
        """The file, as columns of text; or as another codec decodes it."""
        fields = tuple(Field(name, t.STRING) for name in names)
        source = FileSource(TableSpec(self.name, fields, tuple(self.options.items())), {})
        source.files.codec = codec or source.files.codec
        (split,), rows = source.splits(1), 0
        reader = source.open(split, None, () if codec else range(len(names)), Subtask("", 0, 0, 0, 1, lambda: 0))
        while not reader.finished:
            if self.most_rows and rows >= self.most_rows:
                self.notes.append(f"The types fit the first {rows:,} rows; later ones were not looked at.")
                return
            if batch := reader.read(small=bool(self.most_rows) and not rows):
                rows += batch.size
                yield batch

    def statement(self) -> str:
        if not self.columns:
            raise DataError(f"{self.options['path']}: The file has nothing to take columns from.")
        lines = [*(f"-- {note}" for note in self.notes), f"CREATE TABLE {t.quoted(self.name)} ("]
        for number, (name, sql_type, note) in enumerate(self.columns, 1):
            comma = "," * (number < len(self.columns))
            lines.append(f"  {t.quoted(name)} {sql_type}{comma}" + (f"  -- {note}" if note else ""))
        options = ",\n".join(f"  '{key}' = {_literal(value)}" for key, value in self.options.items())
        # A script would take ${NAME} for a variable.
        return re.sub(r"\$\{[A-Za-z_][A-Za-z0-9_]*\}", r"$\g<0>", "\n".join([*lines, ") WITH (", options, ");"]))


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
