"""Connecting, and what reading and writing share."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Sequence

import psycopg

from tailrace.common.connectors.jdbc.database import Database
from tailrace.common.connectors.jdbc.postgres import catalog, types
from tailrace.common.connectors.jdbc.postgres.types import StoredType
from tailrace.common.connectors.jdbc.settings import JdbcTable
from tailrace.common.connectors.jdbc.urls import PostgresServer
from tailrace.common.datatypes import DataType
from tailrace.common.errors import DataError

_PASSING = ("08", "25006", "25P03", "40001", "40P01", "53", "55P03", "57", "58")
"""SQLSTATEs: a lost connection, a server that has become a standby, conflicts, lack of resources, and shutdowns."""


class Connection(Database):
    Error = psycopg.Error

    def __init__(self, table: JdbcTable) -> None:
        super().__init__(table)
        assert isinstance(table.address, PostgresServer)
        # Statements are not prepared, since the best plan depends on how long their arrays are.
        self._connection = psycopg.connect(
            psycopg.conninfo.make_conninfo(**table.address.parameters),
            autocommit=True,
            prepare_threshold=None,
            cursor_factory=psycopg.RawCursor,
        )
        with contextlib.ExitStack() as unless_ready:
            unless_ready.callback(self.close)
            path = {"search_path": table.address.search_path} if table.address.search_path else {}
            self._set({"TimeZone": _zone_name(table), "DateStyle": "ISO", "jit": "off", **path})
            if not table.statement:
                if not (found := catalog.relation_named(self._connection, table.name)):
                    raise self.no_table(catalog.visible_names(self._connection))
                self._relation, self.stored, self.order = found, found.columns, found.key
            unless_ready.pop_all()

    @staticmethod
    def may_pass(error: Exception) -> bool:
        state = getattr(error, "sqlstate", None)
        return state.startswith(_PASSING) if state else isinstance(error, psycopg.OperationalError)

    def close(self) -> None:
        self._connection.close()

    def _set(self, settings: dict[str, str], for_transaction: bool = False) -> None:
        self._connection.execute(
            "SELECT set_config(name, value, $3) FROM unnest($1::text[], $2::text[]) AS s (name, value)",
            [list(settings), list(settings.values()), for_transaction],
        )

    def _stored_type(self, column: int, writing: bool = False) -> StoredType:
        declared = self.table.spec.columns[column]
        stored = self._relation.columns[self.stored_name(declared.name)]
        if not types.goes_with(stored, declared.type, writing):
            raise DataError(
                f"The column `{declared.name}` is declared as {declared.type.bare()}, "
                f"but is {stored} in {self.table}.\n  Declare it with a type of that kind, or as STRING."
            )
        return stored


def unnested(sent: Sequence[DataType]) -> str:
    """The parameters, which are arrays, as a table `u`."""
    parameters = ", ".join(f"${number}::{types.sent_as(each)}" for number, each in enumerate(sent, 1))
    return f"unnest({parameters}) WITH ORDINALITY AS u ({', '.join(f'c{place}' for place in range(len(sent)))}, number)"


def _zone_name(table: JdbcTable) -> str:
    """PostgreSQL would read GMT+08:00 as west of Greenwich. A plain number of hours it takes to be east."""
    rules = table.zone.rules
    return (
        str(rules.utcoffset(None).total_seconds() / 3600) if isinstance(rules, datetime.timezone) else table.zone.name
    )
