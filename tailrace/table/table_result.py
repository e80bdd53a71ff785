from __future__ import annotations

import enum
import sys
from collections.abc import Iterator
from typing import Self

from tailrace.client.job import Job
from tailrace.client.printing import print_table
from tailrace.client.session import Outcome
from tailrace.common.config import Config
from tailrace.common.row import Row
from tailrace.common.values import to_rows
from tailrace.jobmanager.statements import DONE
from tailrace.table.resolved_schema import ResolvedSchema, TableSchema


class ResultKind(enum.IntEnum):
    SUCCESS = 0
    SUCCESS_WITH_CONTENT = 1


class CloseableIterator(Iterator[Row]):
    """Closing it, as leaving a `with` block does, cancels the job."""

    def __init__(self, rows: Iterator[Row], job: Job | None) -> None:
        self._rows = rows
        self._job = job

    def __next__(self) -> Row:
        return next(self._rows)

    next = __next__

    def close(self) -> None:
        self._rows = iter(())
        if self._job:
            self._job.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class TableResult:
    def __init__(self, outcome: Outcome, config: Config) -> None:
        self._outcome = outcome
        self._config = dict(config)

    def wait(self, timeout_ms: int | None = None) -> None:
        """Wait until an INSERT has finished, or a query has its first row. Raises JobError if the job fails."""
        if job := self._outcome.job:
            job.wait(timeout_ms and timeout_ms / 1000, for_first_row=self._outcome.is_query)

    def collect(self) -> CloseableIterator:
        """The changelog, as it comes."""
        types = [field.type for field in self._outcome.fields]
        return CloseableIterator(
            (row for batch in self._outcome.batches() for row in to_rows(batch, types)), self._outcome.job
        )

    def print(self) -> None:
        """Print the changelog as a table, as it comes."""
        print_table(self._outcome, self._config, sys.stdout)

    def get_result_kind(self) -> ResultKind:
        return ResultKind.SUCCESS if self._outcome.listing is DONE else ResultKind.SUCCESS_WITH_CONTENT

    def get_resolved_schema(self) -> ResolvedSchema:
        return ResolvedSchema(self._outcome.fields)

    def get_table_schema(self) -> TableSchema:
        return TableSchema(self._outcome.fields)
