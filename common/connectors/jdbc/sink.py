"""Writing: rows wait for their checkpoint, and then go to the database in one transaction with a marker.

That goes for a table with a key too. Upserts could be repeated without harm, but the replay after a failure need not
touch the same keys, and would leave the rows of the others behind.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tailrace.common import arrays
from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.connectors import Parcel, Publisher, Sink, Subtask, Writer
from tailrace.common.connectors._write_ahead import WriteAhead
from tailrace.common.connectors.jdbc.database import Database
from tailrace.common.connectors.jdbc.session import Session
from tailrace.common.connectors.jdbc.settings import SINK_RETRIES, JdbcTable
from tailrace.common.errors import SqlError
from tailrace.common.plan.tables import Write


class JdbcSink(Sink, Publisher):
    def __init__(self, write: Write, config: Config) -> None:
        self._table = JdbcTable(write.table, config)
        if write.overwrite:
            raise SqlError(f"INSERT OVERWRITE cannot replace the rows of `{write.table.name}`.", "Use INSERT INTO.")
        self._key = () if self._table.statement else write.table.primary_key
        self._prepared: Database | None = None
        self.changes = "upsert" if self._key else "append"
        self.destination = str(self._table)

    def open(self, subtask: Subtask) -> Writer:
        self._session = Session(self._table, subtask, SINK_RETRIES.read(self._table.settings))
        return _CheckedWriter(subtask, self._session, self._prepare, self._without_overwritten)

    def publisher(self, subtask: Subtask) -> Publisher:
        return self

    def publish(self, parcel: Parcel, batches: Iterable[Batch]) -> None:
        def write(database: Database) -> None:
            self._prepare(database)
            with database.transaction():
                for batch in batches if database.mark(parcel.writer, parcel.number) else ():
                    self._write(database, batch)

        self._session.submit(write).result()

    def _prepare(self, database: Database) -> None:
        if database is not self._prepared:
            database.prepare_to_write()
            self._prepared = database

    def _write(self, database: Database, batch: Batch) -> None:
        if not self._key:
            (database.run_statement if self._table.statement else database.append)(batch)
            return
        batch = self._latest(batch)
        stays = batch.signs() > 0
        if not stays.all():
            database.delete(batch.with_columns(batch.pick(self._key)).filter(~stays))
        if stays.any():
            database.upsert(batch.filter(stays))

    def _without_overwritten(self, batch: Batch) -> Batch:
        """An aggregate may update a key thousands of times in a batch, which need not all be stored."""
        return batch if batch.kinds is None else self._latest(batch)

    def _latest(self, batch: Batch) -> Batch:
        keys = batch.pick(self._key)
        key = keys[0] if len(keys) == 1 else arrays.struct_of(keys)
        return batch.filter(np.asarray(key.is_last_distinct().to_numpy()))


class _CheckedWriter(WriteAhead):
    """Looks at the table at once, so that a job that cannot write does not first run to its end."""

    def __init__(
        self, subtask: Subtask, session: Session, check: Callable[[Database], None], convert: Callable[[Batch], Batch]
    ) -> None:
        super().__init__(subtask, convert)
        self._session = session
        self._checked = session.submit(check)

    def write(self, batch: Batch) -> None:
        if self._checked.done():
            self._checked.result()
        super().write(batch)

    def prepare(self, last: bool) -> Callable[[], Any]:
        finish = super().prepare(last)
        return lambda: self._checked.result() or finish()

    def close(self) -> None:
        super().close()
        self._session.close()
