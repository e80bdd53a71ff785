from __future__ import annotations

from typing import TYPE_CHECKING, Self

from tailrace.common.plan.node import Node
from tailrace.jobmanager.sql import parse_statement
from tailrace.table._syntax import refusal
from tailrace.table.explain_detail import ExplainDetail
from tailrace.table.table import Table
from tailrace.table.table_descriptor import TableDescriptor
from tailrace.table.table_pipeline import TablePipeline
from tailrace.table.table_result import TableResult

if TYPE_CHECKING:
    from tailrace.table.table_environment import TableEnvironment


class StatementSet:
    """Several INSERTs that run as one job, which reads a shared table once."""

    def __init__(self, env: TableEnvironment) -> None:
        self._env = env
        self._session = env._session
        self._roots: list[Node] = []

    def add_insert_sql(self, stmt: str) -> Self:
        statement = parse_statement(stmt)
        if statement.kind != "insert":
            raise statement.error("A statement set takes only INSERT statements.")
        self._roots += self._session.plan(statement)
        return self

    def add_insert(
        self, target_path_or_descriptor: str | TableDescriptor, table: Table, overwrite: bool = False
    ) -> Self:
        return self.add(self._env._own(table).insert_into(target_path_or_descriptor, overwrite))

    def add(self, table_pipeline: TablePipeline) -> Self:
        self._roots.append(table_pipeline._root)
        return self

    def explain(self, *extra_details: ExplainDetail) -> str:
        return self._session.explain(self._roots)

    def print_explain(self, *extra_details: ExplainDetail) -> None:
        print(self.explain(), flush=True)

    def execute(self) -> TableResult:
        """Start the job, and empty the set."""
        return TableResult(self._session.write(self._taken()), self._session.config)

    def attach_as_datastream(self) -> None:
        """Leave the INSERTs to the next `execute` of the StreamExecutionEnvironment, and empty the set."""
        if (streams := self._env._streams) is None:
            raise refusal("Only the statement set of a StreamTableEnvironment can be attached.")
        for root in self._taken():
            streams._program.add_root(root)

    def _taken(self) -> list[Node]:
        roots, self._roots = self._roots, []
        if not roots:
            raise refusal("The statement set is empty.", "Add an INSERT first.")
        return roots
