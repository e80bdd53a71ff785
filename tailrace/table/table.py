from __future__ import annotations

from tailrace.client.session import Session
from tailrace.common.plan.node import Node
from tailrace.jobmanager.planner.explain import explain
from tailrace.table.resolved_schema import ResolvedSchema, TableSchema
from tailrace.table.table_result import TableResult


class Table:
    """A query. Nothing runs until it is executed."""

    def __init__(self, session: Session, node: Node) -> None:
        self._session = session
        self._node = node

    def execute(self) -> TableResult:
        return TableResult(self._session.collect(self._node), self._session.config)

    def explain(self) -> str:
        return explain([self._node])

    def get_resolved_schema(self) -> ResolvedSchema:
        return ResolvedSchema(self._node.fields)

    def get_schema(self) -> TableSchema:
        return TableSchema(self._node.fields)

    def print_schema(self) -> None:
        print(self.get_resolved_schema())
