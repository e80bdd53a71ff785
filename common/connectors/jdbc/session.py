"""A thread that talks to the database, so that the worker's need not, and that rides out a restart of the server."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tailrace.common.connectors import Subtask
from tailrace.common.connectors.jdbc.database import Database
from tailrace.common.connectors.jdbc.settings import JdbcTable
from tailrace.common.connectors.jdbc.sqlite import Sqlite
from tailrace.common.connectors.jdbc.urls import SqliteFile
from tailrace.common.errors import DataError, TailraceError

_Result = TypeVar("_Result")

_FIRST_CONTACT_S = 3.0
"""A server that a new job cannot reach is more likely misspelt than restarting."""
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 1.0


class Session:
    def __init__(self, table: JdbcTable, subtask: Subtask, retries: int) -> None:
        self._table, self._retries = table, retries
        self._kind = _kind_of(table)
        self._database: Database | None = None
        self._is_known_to_exist = subtask.is_restart
        self._remark = subtask.remark
        self._closed = threading.Event()
        self._thread = ThreadPoolExecutor(1, "database")
        self._first_contact = self._thread.submit(self._run, lambda _: None)

    def submit(self, work: Callable[[Database], _Result]) -> Future[_Result]:
        """`work` is done again, on a new connection, if it fails for a reason that may pass."""

        def in_turn() -> _Result:
            self._first_contact.result()
            return self._run(work)

        return self._thread.submit(in_turn)

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            self._thread.submit(self._disconnect)
            self._thread.shutdown(wait=False)

    def _run(self, work: Callable[[Database], _Result]) -> _Result:
        failures = 0
        while not self._closed.is_set():
            try:
                return work(self._database or self._connect())
            except self._kind.Error as error:
                self._disconnect()
                cause = f"`{self._table.spec.name}`, in {self._table.address}: {_told(error)}"
                if not self._kind.may_pass(error):
                    raise DataError(cause) from None
                if (failures := failures + 1) > self._retries:
                    raise TailraceError(cause) from None
                self._closed.wait(_pause_s(failures))
        raise TailraceError(f"The connection to {self._table.address} has been closed.")

    def _connect(self) -> Database:
        patience_s = self._table.patience_s if self._is_known_to_exist else _FIRST_CONTACT_S
        deadline, failures = time.monotonic() + patience_s, 0
        while True:
            try:
                self._database = self._kind(self._table)
            except self._kind.Error as error:
                if not self._kind.may_pass(error):
                    raise
                if time.monotonic() >= deadline or self._closed.wait(_pause_s(failures := failures + 1)):
                    raise self._unreachable(error) from None
                if self._is_known_to_exist:
                    self._remark(f"{self._table.address} cannot be reached. The job keeps trying.")
            else:
                self._is_known_to_exist = True
                return self._database

    def _unreachable(self, error: Exception) -> TailraceError:
        cause = f"Cannot connect to {self._table.address}: {_told(error).splitlines()[0]}"
        if self._is_known_to_exist:
            return TailraceError(f"{cause}\n  It has been tried for {self._table.patience_s:g} s.")
        return DataError(f"{cause}\n  Check that it runs, and the options 'url', 'username' and 'password'.")

    def _disconnect(self) -> None:
        database, self._database = self._database, None
        if database:
            database.close()


def _kind_of(table: JdbcTable) -> type[Database]:
    if isinstance(table.address, SqliteFile):
        return Sqlite
    from tailrace.common.connectors.jdbc.postgres import Postgres  # It needs psycopg, and Numba.

    return Postgres


def _told(error: Exception) -> str:
    return str(error).strip()[:1000].replace("\n", "\n  ")


def _pause_s(failures: int) -> float:
    return min(_SHORTEST_PAUSE_S * 2.0 ** min(failures, 10), _LONGEST_PAUSE_S)
