"""Going through a table a page at a time, from a position that holds on any connection.

A table with a unique key is read in the order of that key, and the position is the last one. Of anything else, it is
how many rows were read and a digest of them: to go on, those are read again, and must be the same.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from tailrace.common import arrays
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.connectors.jdbc.database import Database, Part
from tailrace.common.errors import DataError

_FIRST_ROWS = 64
_PAGE_BYTES = 8 << 20


class Page(NamedTuple):
    rows: Batch
    position: dict[str, Any]
    """After these rows."""


class Pager:
    def __init__(self, part: Part, position: dict[str, Any] | None) -> None:
        self._part, self._position = part, position
        self._size = _FIRST_ROWS
        self._database: Database | None = None
        self._pages: Iterator[Page] = iter(())

    def next_page(self, database: Database) -> Page | None:
        if database is not self._database:
            by_key = "after" in self._position if self._position else bool(database.order)
            self._database, self._pages = database, self._by_key(database) if by_key else self._counted(database)
        if page := next(self._pages, None):
            self._position = page.position
        return page

    def _by_key(self, database: Database) -> Iterator[Page]:
        order, after = list(database.order), self._position["after"] if self._position else None
        if self._position and list(self._position["order"]) != order:
            raise _cannot_go_on(database, "its key has changed", "Run the job again from its start.")
        while True:
            asked = self._size
            rows, after = database.page_after(self._part, after, asked)
            self._adapt(rows)
            if rows.size:
                yield Page(rows, {"order": order, "after": after})
            if rows.size < asked:
                return

    def _counted(self, database: Database) -> Iterator[Page]:
        known = (self._position["rows"], self._position["digest"]) if self._position else (0, 0)
        count = digest = 0
        for rows in database.pages(self._part, lambda: self._size):
            self._adapt(rows)
            if again := min(max(known[0] - count, 0), rows.size):
                count, digest = count + again, _digested(digest, rows.slice(0, again))
                rows = rows.slice(again, rows.size)
            if count == known[0] and digest != known[1]:
                break
            if rows.size:
                count, digest = count + rows.size, _digested(digest, rows)
                yield Page(rows, {"rows": count, "digest": digest})
        if count <= known[0] and (count, digest) != known:
            raise _cannot_go_on(
                database,
                "the rows that were read have changed since, and it has no key to tell which",
                "Run the job again from its start. A table with a primary key may change while it is read.",
            )

    def _adapt(self, rows: Batch) -> None:
        fitting = rows.size * _PAGE_BYTES // rows.bytes_held() if rows.size else BATCH_ROWS
        self._size = max(1, min(fitting, 8 * self._size, BATCH_ROWS))


def _digested(digest: int, rows: Batch) -> int:
    """A sum, so that it does not matter how the rows are cut into pages."""
    hashes = int(arrays.frame_of(rows.columns).hash_rows().to_numpy().sum()) if rows.columns else 0
    return (digest + hashes) % 2**63


def _cannot_go_on(database: Database, cause: str, fix: str) -> DataError:
    return DataError(f"The scan of {database.table} was interrupted, and cannot go on: {cause}.\n  {fix}")
