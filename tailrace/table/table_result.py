from __future__ import annotations

import itertools
import sys
from typing import Any

from tailrace.client.printing import print_table
from tailrace.client.session import Outcome
from tailrace.common.config import Config
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.job_client import JobClient
from tailrace.common.row import Row, make_row
from tailrace.common.values import to_rows
from tailrace.datastream.results import CloseableIterator
from tailrace.jobmanager.statements import DONE
from tailrace.table._display import result_html
from tailrace.table.resolved_schema import ResolvedSchema, resolved
from tailrace.table.result_kind import ResultKind
from tailrace.table.table_schema import TableSchema

__all__ = ["CloseableIterator", "TableResult"]


class TableResult:
    def __init__(self, outcome: Outcome, config: Config) -> None:
        self._outcome = outcome
        self._config = dict(config)

    def wait(self, timeout_ms: int | None = None) -> None:
        """Wait until an INSERT has finished, or a query has its first row. Raises JobError if the job fails."""
        if job := self._outcome.job:
            job.wait(timeout_ms and timeout_ms / 1000, for_first_row=self._outcome.is_query)

    def collect(self) -> CloseableIterator[Row]:
        """The changelog, as it comes."""
        types = [field.type for field in self._outcome.fields]
        rows = (to_rows(batch, types) for batch in self._outcome.batches())
        flat = itertools.chain.from_iterable(rows)
        return CloseableIterator(map(_unnamed, flat) if any(map(_holds_rows, types)) else flat, self._outcome.job)

    def print(self) -> None:
        """Print the changelog as a table, as it comes. As in Flink, an INSERT ends and prints -1 for each table."""
        if self._outcome.job and not self._outcome.is_query:
            print(*next(self.collect()), sep=", ", flush=True)
        else:
            print_table(self._outcome, self._config, sys.stdout)

    def _repr_html_(self) -> str:
        return result_html(self._outcome, self._config)

    def get_job_client(self) -> JobClient | None:
        """None for a statement that starts no job."""
        return JobClient(self._outcome.job) if self._outcome.job else None

    def get_result_kind(self) -> ResultKind:
        return ResultKind.SUCCESS if self._outcome.listing is DONE else ResultKind.SUCCESS_WITH_CONTENT

    def get_resolved_schema(self) -> ResolvedSchema:
        return resolved(self._outcome.fields)

    def get_table_schema(self) -> TableSchema:
        return TableSchema.of(self.get_resolved_schema())


def _holds_rows(sql_type: DataType) -> bool:
    return sql_type.kind is Kind.ROW or any(map(_holds_rows, sql_type.children))


def _unnamed(value: Any) -> Any:
    """PyFlink's `collect` gives no field names at any depth, and programs print and compare its Rows."""
    if isinstance(value, Row):
        return make_row(_unnamed(value._values), None, value.get_row_kind())
    if isinstance(value, dict):
        return {key: _unnamed(item) for key, item in value.items()}
    return list(map(_unnamed, value)) if isinstance(value, list) else value
