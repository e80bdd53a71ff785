"""The statements that write."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

from psycopg import errors

from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.connectors.jdbc import database
from tailrace.common.connectors.jdbc.database import quoted
from tailrace.common.connectors.jdbc.postgres import encoding, types
from tailrace.common.connectors.jdbc.postgres.connection import Connection, unnested
from tailrace.common.connectors.jdbc.settings import MARKER_TABLE
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError

_BULK_ROWS = 5000
_PARAMETER = re.compile(r"""'[^']*'|"[^"]*"|--.*|/\*[\s\S]*?\*/|(\$\w*\$)[\s\S]*?\1|\?\??""")


class Writing(Connection):
    _markers = ""
    _keys_recur = False

    def prepare_to_write(self) -> None:
        # A worker that has frozen in a transaction must not keep its successor out for ever.
        self._set({"idle_in_transaction_session_timeout": "2min"})
        is_keyed = bool(self.table.spec.primary_key) and not self.table.statement
        if not self.table.statement:
            insert = f"{self._insert()} {self.on_conflict() if is_keyed else ''}"
            self._connection.execute(f"EXPLAIN {insert}", ["{}"] * len(self.types))
        beside = () if self.table.statement else (self._relation.schema,)
        name = quoted(*(database.readings(own)[0] if (own := self.table.marker_table) else (*beside, database.MARKERS)))
        try:
            with self._connection.transaction():
                self._connection.execute("SELECT pg_advisory_xact_lock(hashtext($1))", [database.MARKERS])
                if self._connection.execute("SELECT to_regclass($1)", [name]).fetchone() == (None,):
                    self._connection.execute(database.marker_table(name))
                self._connection.execute(f"EXPLAIN {database.marking(name, '$1, $2')}", ["", 0])
            self._markers = name
        except errors.InsufficientPrivilege as error:
            if not is_keyed or self.table.marker_table:  # Upserts can be repeated, so they can do without.
                raise DataError(
                    f"Writing each row to {self.table} just once takes a table of markers, but: "
                    f"{error.diag.message_primary}.\n"
                    f"  Name another in '{MARKER_TABLE.name}', or have this run and grant SELECT, INSERT and UPDATE:\n"
                    f"  {database.marker_table(name)}"
                ) from None

    def transaction(self) -> contextlib.AbstractContextManager[object]:
        return self._connection.transaction()

    def mark(self, writer: str, number: int) -> bool:
        marking = database.marking(self._markers, "$1, $2")
        return not self._markers or self._connection.execute(marking, [writer, number]).rowcount > 0

    def append(self, rows: Batch) -> None:
        everything = range(len(self.types))
        # COPY would store an instant's time in UTC, where INSERT stores that in the session's zone.
        drops_zone = any(
            self._stored_type(column, writing=True).name == "timestamp"
            and Kind.TIMESTAMP_LTZ in (each.kind for each in (self.types[column], *self.types[column].children))
            for column in everything
        )
        if drops_zone or not self._relation.takes_copy:
            self._send(self._insert(), rows, self.types)
            return
        statement = f"COPY {self._relation.sql} ({', '.join(self.names(everything))}) FROM STDIN"
        with self._connection.cursor().copy(statement) as copy:
            copy.write(encoding.for_copy(rows, self.types))

    def upsert(self, rows: Batch) -> None:
        """COPY takes a third of the time, so a bulk load is taken to bring new keys, until one turns out not to."""
        if rows.size >= _BULK_ROWS and rows.kinds is None and not self._keys_recur:
            with contextlib.suppress(errors.UniqueViolation), self._connection.transaction():
                self.append(rows)
                return
            self._keys_recur = True
        self._send(f"{self._insert()} {self.on_conflict()}", rows, self.types)

    def delete(self, keys: Batch) -> None:
        key = self.table.spec.primary_key
        sent = [self.types[column] for column in key]
        same = " AND ".join(
            f"t.{name} = {value}" for name, value in zip(self.names(key), self._assigned(key), strict=True)
        )
        self._send(f"DELETE FROM {self._relation.sql} t USING {unnested(sent)} WHERE {same}", keys, sent)

    def run_statement(self, rows: Batch) -> None:
        casts = iter(enumerate(self.types, 1))

        def numbered(found: re.Match[str]) -> str:
            if found[0] != "?":
                return "?" if found[0] == "??" else found[0]
            number, declared = next(casts, (len(self.types) + 1, t.STRING))
            return (
                f"${number}" if declared.kind in t.TEXTS | {Kind.ARRAY} else f"${number}::{types.NAMES[declared.kind]}"
            )

        columns = (
            encoding.texts(column, each).to_list() for column, each in zip(rows.columns, self.types, strict=True)
        )
        self._connection.cursor().executemany(
            _PARAMETER.sub(numbered, self.table.statement), zip(*columns, strict=True)
        )

    def _send(self, statement: str, rows: Batch, sent: Sequence[DataType]) -> None:
        self._connection.execute(statement, list(map(encoding.as_array, rows.columns, sent)))

    def _assigned(self, columns: Sequence[int]) -> list[str]:
        return [
            types.assigned(f"u.c{place}", self._stored_type(column, writing=True), self.types[column])
            for place, column in enumerate(columns)
        ]

    def _insert(self) -> str:
        everything = range(len(self.types))
        names, values = ", ".join(self.names(everything)), ", ".join(self._assigned(everything))
        return f"INSERT INTO {self._relation.sql} ({names}) SELECT {values} FROM {unnested(self.types)}"
