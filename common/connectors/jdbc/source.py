"""Scans and lookups."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from tailrace.common.batch import END_OF_TIME, Batch
from tailrace.common.config import Config
from tailrace.common.connectors import Reader, Subtask
from tailrace.common.connectors._lookup import Lookup, LookupSource, Matches, caching_of
from tailrace.common.connectors.jdbc import settings
from tailrace.common.connectors.jdbc.database import Part
from tailrace.common.connectors.jdbc.paging import Page, Pager
from tailrace.common.connectors.jdbc.session import Session
from tailrace.common.connectors.jdbc.settings import JdbcTable
from tailrace.common.datatypes import DataType
from tailrace.common.errors import SqlError
from tailrace.common.plan.tables import TableSpec

_SCAN_RETRIES = 3


class JdbcSource(LookupSource):
    def __init__(self, spec: TableSpec, config: Config) -> None:
        settings.TABLE_NAME.require(spec.options)
        self._table = JdbcTable(spec, config)
        self.caching = caching_of(spec.options)
        self._splits = _partitions(spec.options)
        self._scanning: _Scanning | None = None

    def splits(self, parallelism: int) -> list[Any]:
        return self._splits

    def name_of(self, split: Any) -> str:
        return f"{self._table}, {split[0]} from {split[1]}" if split else str(self._table)

    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        self._scanning = self._scanning or _Scanning(Session(self._table, subtask, _SCAN_RETRIES))
        return _PageReader(Part([int(read) for read in reads], *split), position, self._scanning, subtask)

    def lookup(self, key: Sequence[int], types: Sequence[DataType], reads: Sequence[int], subtask: Subtask) -> Lookup:
        session = Session(self._table, subtask, settings.LOOKUP_RETRIES.read(self._table.settings))
        return _KeyLookup(session, key, types, reads)


class _Scanning:
    """The splits of a subtask share a connection, and take turns: one page is fetched while another is processed."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.readers: set[Reader] = set()
        self.turn: Reader | None = None


class _PageReader(Reader):
    def __init__(self, part: Part, position: Any, scanning: _Scanning, subtask: Subtask) -> None:
        self._pager, self._position = Pager(part, position), position
        self._scanning, self._wake = scanning, subtask.wake
        self._coming: Future[Page | None] | None = None
        scanning.readers.add(self)

    @property
    def ready_at_ms(self) -> int:  # type: ignore[override]
        return 0 if (self._coming.done() if self._coming else self._scanning.turn is None) else END_OF_TIME

    def position(self) -> Any:
        return self._position

    def read(self, small: bool) -> Batch | None:
        page = self._coming.result() if self._coming else None
        if self._coming and page is None:
            self.finished = True
            return None
        self._position = page.position if page else self._position
        self._scanning.turn, self._coming = self, self._scanning.session.submit(self._pager.next_page)
        self._coming.add_done_callback(lambda _: self._wake())
        return page.rows if page else None

    def close(self) -> None:
        self._scanning.readers.discard(self)
        if self._scanning.turn is self:
            self._scanning.turn = None
        if not self._scanning.readers:
            self._scanning.session.close()


class _KeyLookup(Lookup):
    def __init__(self, session: Session, key: Sequence[int], types: Sequence[DataType], reads: Sequence[int]) -> None:
        self._session, self._key, self._types, self._reads = session, key, types, reads

    def find(self, keys: Batch) -> Future[Matches]:
        return self._session.submit(lambda database: database.find(self._key, self._types, keys, self._reads))

    def close(self) -> None:
        self._session.close()


def _partitions(options: dict[str, str]) -> list[Any]:
    """Each ends where the next begins, so that no fraction falls between two."""
    given, missing = (
        [each for each in settings.PARTITIONING if (each.name in options) == has] for has in (True, False)
    )
    if not given:
        return [[]]
    if missing:
        raise SqlError(f"The option '{given[0].name}' also needs {', '.join(each.name for each in missing)}.")
    column, count, low, high = (option.read(options) for option in settings.PARTITIONING)
    if low > high:
        raise SqlError(f"The option '{settings.LOWER_BOUND.name}' is greater than '{settings.UPPER_BOUND.name}'.")
    count = min(count, high - low + 1)
    starts = [low + (high - low + 1) * part // count for part in range(count)]
    return [
        *([column, start, end, False] for start, end in itertools.pairwise(starts)),
        [column, starts[-1], high, True],
    ]
