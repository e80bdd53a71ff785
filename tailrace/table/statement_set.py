from __future__ import annotations

from tailrace.client.session import Session
from tailrace.common.errors import SqlError
from tailrace.common.plan.node import Node
from tailrace.jobmanager.planner.explain import explain
from tailrace.jobmanager.sql import parse_statement
from tailrace.table.table_result import TableResult


class StatementSet:
    """Several INSERTs that run as one job, which reads a shared table once."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._roots: list[Node] = []

    def add_insert_sql(self, stmt: str) -> StatementSet:
        statement = parse_statement(stmt)
        if statement.kind != "insert":
            raise statement.error("A statement set takes only INSERT statements.")
        self._roots += self._session.plan(statement)
        return self

    def explain(self) -> str:
        return explain(self._roots)

    def execute(self) -> TableResult:
        """Start the job, and empty the set."""
        roots, self._roots = self._roots, []
        if not roots:
            raise SqlError("The statement set is empty.", "Add an INSERT first.")
        return TableResult(self._session.write(roots), self._session.config)
