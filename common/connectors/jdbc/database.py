"""What the connector asks of a database, and how names are found in one.

Names from a table's definition are only ever compared with those in the database's catalog. It is the catalog's that go
into statements, quoted, and values go as parameters.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple

from tailrace.common.batch import Batch
from tailrace.common.connectors._lookup import Matches
from tailrace.common.connectors.jdbc.settings import JdbcTable
from tailrace.common.datatypes import DataType
from tailrace.common.errors import DataError, suggest

MARKERS = "tailrace_commits"
_NAME = r'"(?:[^"]|"")+"|[^".]+'


class Part(NamedTuple):
    """What a split reads: these columns of the rows in which `column`, if any, is from `low` to `high`."""

    reads: Sequence[int]
    column: str = ""
    low: int = 0
    high: int = 0
    includes_high: bool = True


class Database(ABC):
    """One connection, for one table. It serves scans, or lookups, or writes, on one thread."""

    Error: ClassVar[type[Exception]]
    order: Sequence[str] = ()
    """Columns that tell all rows apart, and by which the database can go through them."""

    def __init__(self, table: JdbcTable) -> None:
        self.table = table
        self.types = [column.type for column in table.spec.columns]
        self.stored: Collection[str] = ()
        """The names of the columns that the database has."""

    @staticmethod
    @abstractmethod
    def may_pass(error: Exception) -> bool:
        """Whether the same could succeed a little later."""

    @abstractmethod
    def page_after(self, part: Part, after: Sequence[Any] | None, size: int) -> tuple[Batch, list[Any]]:
        """The next rows by `order`, and its values in the last one."""

    @abstractmethod
    def pages(self, part: Part, size: Callable[[], int]) -> Iterator[Batch]:
        """All rows, in the order in which they are stored, in pages of roughly the size asked for."""

    @abstractmethod
    def find(self, key: Sequence[int], types: Sequence[DataType], keys: Batch, reads: Sequence[int]) -> Matches: ...

    @abstractmethod
    def prepare_to_write(self) -> None:
        """Find or make the table of markers, and refuse what could not be written."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[object]: ...

    @abstractmethod
    def mark(self, writer: str, number: int) -> bool:
        """Note a parcel as written, unless it or a later one is. Others who try wait for this transaction's end."""

    @abstractmethod
    def append(self, rows: Batch) -> None: ...

    @abstractmethod
    def upsert(self, rows: Batch) -> None:
        """No two have the same key."""

    @abstractmethod
    def delete(self, keys: Batch) -> None: ...

    @abstractmethod
    def run_statement(self, rows: Batch) -> None:
        """Run the user's own statement for each row."""

    @abstractmethod
    def close(self) -> None: ...

    def stored_name(self, name: str) -> str:
        """Flink leaves names unquoted, so `userId` finds a column userid. Here it also finds one called userId."""
        alike = [each for each in self.stored if each.lower() == name.lower()]
        for found in (name, name.lower(), *alike * (len(alike) == 1)):
            if found in self.stored:
                return found
        raise DataError(f"There is no column `{name}` in {self.table}.\n  {suggest(name, self.stored)}".rstrip())

    def names(self, columns: Sequence[int]) -> list[str]:
        """Declared columns, quoted."""
        return [quoted(self.stored_name(self.table.spec.columns[column].name)) for column in columns]

    def on_conflict(self) -> str:
        key = self.names(self.table.spec.primary_key)
        changes = [f"{name} = excluded.{name}" for name in self.names(range(len(self.types))) if name not in key]
        return f"ON CONFLICT ({', '.join(key)}) DO " + (f"UPDATE SET {', '.join(changes)}" if changes else "NOTHING")

    def within(self, part: Part) -> str:
        if not part.column:
            return "TRUE"
        column = f"t.{quoted(self.stored_name(part.column))}"
        return f"{column} >= {part.low:d} AND {column} {'<=' if part.includes_high else '<'} {part.high:d}"

    def no_table(self, known: Collection[str]) -> DataError:
        fix = suggest(self.table.name, known) or "Create it first."
        if self.table.name.lstrip().startswith("("):
            fix = "A query cannot stand for a table here. Create a view of it."
        return DataError(f"There is no table or view '{self.table.name}' in {self.table.address}.\n  {fix}")

    def bad_value(self, column: int, value: object) -> DataError:
        declared = self.table.spec.columns[column]
        return DataError(
            f"The column `{declared.name}` of {self.table} holds {str(value)[:80]!r}, "
            f"which is not a {declared.type.bare()}.\n  Declare it as STRING, and convert it in the query."
        )


def quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def readings(name: str) -> list[tuple[str, ...]]:
    """What a table's name may mean, the likeliest first: as SQL reads it, in the letters given, or dots and all."""
    parts = re.findall(_NAME, name) if re.fullmatch(rf"(?:{_NAME})(?:\.(?:{_NAME}))?", name) else []
    found = [
        tuple(part[1:-1].replace('""', '"') if part[0] == '"' else fold(part) for part in parts)
        for fold in (str.lower, str)
    ]
    return [each for each in dict.fromkeys([*found, (name,)]) if each]


def marker_table(name: str) -> str:
    return (
        f"CREATE TABLE IF NOT EXISTS {name} "
        "(writer text PRIMARY KEY, parcel bigint NOT NULL, written_at timestamptz NOT NULL)"
    )


def marking(name: str, parameters: str) -> str:
    return (
        f"INSERT INTO {name} AS known (writer, parcel, written_at) VALUES ({parameters}, CURRENT_TIMESTAMP) "
        "ON CONFLICT (writer) DO UPDATE SET parcel = excluded.parcel, written_at = excluded.written_at "
        "WHERE known.parcel < excluded.parcel"
    )
