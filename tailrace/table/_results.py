"""The calls of a `Table` that run it or describe it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl
import pyarrow as pa

from tailrace.client.session import collected
from tailrace.common.plan.node import Node
from tailrace.jobmanager.binder.catalog import TableDefinition
from tailrace.table import _frames
from tailrace.table.explain_detail import ExplainDetail
from tailrace.table.resolved_schema import ResolvedSchema, resolved
from tailrace.table.table_descriptor import TableDescriptor
from tailrace.table.table_pipeline import TablePipeline
from tailrace.table.table_result import TableResult
from tailrace.table.table_schema import TableSchema

if TYPE_CHECKING:
    import pandas as pd

    from tailrace.table.table_environment import TableEnvironment


class Runnable:
    _env: TableEnvironment
    _node: Node
    _declared: TableDefinition | None

    def execute(self) -> TableResult:
        return TableResult(self._env._session.collect(self._node), self._env._session.config)

    def insert_into(self, table_path_or_descriptor: str | TableDescriptor, overwrite: bool = False) -> TablePipeline:
        return TablePipeline(self._env._session, self._node, table_path_or_descriptor, overwrite)

    def execute_insert(self, table_path_or_descriptor: str | TableDescriptor, overwrite: bool = False) -> TableResult:
        """Start a job that writes the rows. Columns are matched by position."""
        return self.insert_into(table_path_or_descriptor, overwrite).execute()

    def explain(self, *extra_details: ExplainDetail) -> str:
        return self._env._session.explain([collected(self._node)])

    def print_explain(self, *extra_details: ExplainDetail) -> None:
        print(self.explain(), flush=True)

    def to_arrow(self) -> pa.Table:
        """Run the query to its end, and give the rows that remain after all updates."""
        return _frames.to_arrow(self._env._session.collect(self._node).batches(), self._node.fields)

    def to_polars(self) -> pl.DataFrame:
        return pl.DataFrame(self.to_arrow())

    def to_pandas(self) -> pd.DataFrame:
        """As in PyFlink, a TIMESTAMP_LTZ comes as the local time of the session's zone."""
        session = self._env._session
        batches = session.collect(self._node).batches()
        return _frames.to_arrow(batches, self._node.fields, session.binder().config).to_pandas()

    def get_resolved_schema(self) -> ResolvedSchema:
        return resolved(self._node.fields, self._declared, with_time=not self._env._session.in_batch_mode)

    def get_schema(self) -> TableSchema:
        return TableSchema.of(self.get_resolved_schema())

    def print_schema(self) -> None:
        print(self.get_resolved_schema(), flush=True)
