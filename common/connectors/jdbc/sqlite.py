"""SQLite, through the standard library. Its columns hold values of any type, so each is checked as it is read."""

from __future__ import annotations

import contextlib
import itertools
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import datatypes as t
from tailrace.common import physical
from tailrace.common.batch import Batch
from tailrace.common.connectors._lookup import Matches
from tailrace.common.connectors.jdbc import database
from tailrace.common.connectors.jdbc.database import Database, Part, quoted
from tailrace.common.connectors.jdbc.settings import JdbcTable
from tailrace.common.connectors.jdbc.urls import SqliteFile
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError
from tailrace.common.formats._text_values import parse_values

_MOST_PARAMETERS = 30_000
_KEEPS_TEXT = re.compile("char|clob|text|blob|^$", re.IGNORECASE)
_TIMES = t.TIMESTAMPS | {Kind.TIME}
_SPELLINGS = {Kind.DATE: "%Y-%m-%d", Kind.TIME: "%H:%M:%S%.f", **dict.fromkeys(t.TIMESTAMPS, "%Y-%m-%d %H:%M:%S%.f")}
_NATIVE = {
    **dict.fromkeys(t.INTEGERS, int),
    **dict.fromkeys(t.FLOATS, float),
    **dict.fromkeys(t.TEXTS, str),
    **dict.fromkeys(t.BINARIES, bytes),
}


class Sqlite(Database):
    Error = sqlite3.Error

    def __init__(self, table: JdbcTable) -> None:
        super().__init__(table)
        assert isinstance(table.address, SqliteFile)
        if not (path := Path(table.address.path).absolute()).is_file():
            raise DataError(f"There is no SQLite file {path}.\n  Check the option 'url', or create it first.")
        self._connection = sqlite3.connect(f"{path.as_uri()}?mode=rw", table.patience_s, isolation_level=None, uri=True)
        self._cursors: list[sqlite3.Cursor] = []
        self._markers = quoted(table.marker_table or database.MARKERS)
        self._name = "" if table.statement else self._look_at_table()

    @staticmethod
    def may_pass(error: Exception) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))

    def page_after(self, part: Part, after: Sequence[Any] | None, size: int) -> tuple[Batch, list[Any]]:
        """No transaction spans the pages: it would lock writers out, the job's own among them."""
        order = [f"t.{quoted(name)}" for name in self.order]
        later = f" AND ({', '.join(order)}) > ({_places(len(order))})" if after else ""
        query = (
            f"{self._select(part.reads, order)} WHERE {self.within(part)}{later} ORDER BY {', '.join(order)} LIMIT ?"
        )
        rows = self._connection.execute(query, [*(after or ()), size]).fetchall()
        return self._batch(rows, part.reads), list(rows[-1][-len(order) :]) if rows else []

    def pages(self, part: Part, size: Callable[[], int]) -> Iterator[Batch]:
        cursor = self._connection.execute(f"{self._select(part.reads, ['0'])} WHERE {self.within(part)}")
        self._cursors.append(cursor)
        while rows := cursor.fetchmany(size()):
            yield self._batch(rows, part.reads)

    def find(self, key: Sequence[int], types: Sequence[DataType], keys: Batch, reads: Sequence[int]) -> Matches:
        # One time has many spellings.
        on = " AND ".join(
            f"julianday(t.{name}) = julianday(k.column{at})" if each.kind in _TIMES else f"t.{name} = k.column{at}"
            for at, (name, each) in enumerate(zip(self.names(key), types, strict=True), 2)
        )
        numbered = zip(itertools.count(), *map(_stored, keys.columns, types))
        rows: list[Any] = []
        while some := list(itertools.islice(numbered, _MOST_PARAMETERS // (len(key) + 1))):
            listed = ", ".join([f"({_places(len(key) + 1)})"] * len(some))
            query = f"{self._select(reads, ['k.column1'])} JOIN (VALUES {listed}) AS k ON {on}"
            rows += self._connection.execute(query, list(itertools.chain.from_iterable(some)))
        return Matches(self._batch(rows, reads), np.array([row[-1] for row in rows], np.int64))

    def prepare_to_write(self) -> None:
        if self.table.spec.primary_key and not self.table.statement:
            self._connection.executemany(f"{self._insert()} {self.on_conflict()}", [])
        self._connection.execute(database.marker_table(self._markers))

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def mark(self, writer: str, number: int) -> bool:
        return self._connection.execute(database.marking(self._markers, "?, ?"), (writer, number)).rowcount > 0

    def append(self, rows: Batch) -> None:
        self._check_digits(rows)
        self._for_each(self._insert(), rows, self.types)

    def upsert(self, rows: Batch) -> None:
        self._check_digits(rows)
        self._for_each(f"{self._insert()} {self.on_conflict()}", rows, self.types)

    def delete(self, keys: Batch) -> None:
        key = self.table.spec.primary_key
        where = " AND ".join(f"{name} = ?" for name in self.names(key))
        self._for_each(f"DELETE FROM {self._name} WHERE {where}", keys, [self.types[column] for column in key])

    def run_statement(self, rows: Batch) -> None:
        self._for_each(self.table.statement, rows, self.types)

    def close(self) -> None:
        for cursor in self._cursors:  # One that is half read would keep the file locked.
            cursor.close()
        self._connection.close()

    def _look_at_table(self) -> str:
        listing = "SELECT name, type, wr FROM pragma_table_list WHERE schema = 'main' AND name NOT GLOB 'sqlite_*'"
        known = {row[0].lower(): row for row in self._connection.execute(listing)}
        names = [each[-1].lower() for each in database.readings(self.table.name) if each[:-1] in ((), ("main",))]
        if not (found := next((known[name] for name in names if name in known), None)):
            raise self.no_table([row[0] for row in known.values()])
        name, kind, without_rowid = found
        columns = self._connection.execute(
            "SELECT name, pk, type FROM pragma_table_xinfo(?) ORDER BY pk", [name]
        ).fetchall()
        self.stored = [column for column, _, _ in columns]
        self._keeping_text = {column for column, _, stored_type in columns if _KEEPS_TEXT.search(stored_type)}
        if without_rowid:
            self.order = [column for column, place_in_key, _ in columns if place_in_key]
        elif kind == "table":
            self.order = [each for each in ("rowid", "_rowid_", "oid") if each not in map(str.lower, self.stored)][:1]
        return quoted(name)

    def _check_digits(self, rows: Batch) -> None:
        """Any other column turns a number with a fraction into a double, without a word."""
        for field, column in zip(self.table.spec.columns, rows.columns, strict=True):
            exact_digits = 15 if field.type.scale else 18
            if field.type.kind is Kind.DECIMAL and self.stored_name(field.name) not in self._keeping_text:
                digits = column.cast(pl.String).str.replace(".", "", literal=True).str.strip_chars("-0").str.len_bytes()
                if len(long := column.filter(digits > exact_digits)):
                    raise DataError(
                        f"The column `{field.name}` of {self.table} would round {long[0]}.\n  Create it as text."
                    )

    def _select(self, reads: Sequence[int], more: Sequence[str]) -> str:
        return f"SELECT {', '.join([*(f't.{name}' for name in self.names(reads)), *more])} FROM {self._name} AS t"

    def _insert(self) -> str:
        names = self.names(range(len(self.types)))
        return f"INSERT INTO {self._name} ({', '.join(names)}) VALUES ({_places(len(names))})"

    def _for_each(self, statement: str, rows: Batch, types: Sequence[DataType]) -> None:
        self._connection.executemany(statement, zip(*map(_stored, rows.columns, types), strict=True))

    def _batch(self, rows: Sequence[Sequence[Any]], reads: Sequence[int]) -> Batch:
        columns = zip(*rows, strict=True) if rows else itertools.repeat(())
        return Batch(list(map(self._column, reads, columns)), len(rows))

    def _column(self, column: int, values: Sequence[Any]) -> pl.Series:
        declared, found = self.types[column], set(map(type, values)) - {type(None)}
        if found <= {_NATIVE.get(declared.kind)}:
            typed = pl.Series(values=values, dtype=physical.dtype(declared), strict=False)
        elif declared.kind in t.BINARIES or bytes in found:
            raise self.bad_value(
                column, next(v for v in values if v is not None and type(v) is not _NATIVE.get(declared.kind))
            )
        else:
            text = pl.Series(values=values if found == {str} else [v if v is None else str(v) for v in values])
            text = text.replace({"0": "false", "1": "true"}) if declared.kind is Kind.BOOLEAN else text
            typed = parse_values(text, declared)
        if typed.null_count() != values.count(None):
            pairs = zip(values, typed.is_null(), strict=True)
            raise self.bad_value(column, next(value for value, is_null in pairs if is_null and value is not None))
        return typed


def _stored(column: pl.Series, declared: DataType) -> list[Any]:
    """Times are text, as SQLite's own functions write them."""
    if declared.kind in _SPELLINGS:
        column = column.dt.to_string(_SPELLINGS[declared.kind])
    return (column.cast(pl.String) if declared.kind is Kind.DECIMAL else column).to_list()


def _places(count: int) -> str:
    return ", ".join("?" * count)
