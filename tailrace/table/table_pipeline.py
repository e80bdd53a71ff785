from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tailrace.client.session import Session
from tailrace.common.plan.node import Field, Node
from tailrace.jobmanager.binder import tables
from tailrace.jobmanager.binder.catalog import ColumnDefinition, TableDefinition
from tailrace.jobmanager.binder.inserts import Target
from tailrace.table._syntax import node, path, words
from tailrace.table.explain_detail import ExplainDetail
from tailrace.table.table_descriptor import TableDescriptor, definition_of
from tailrace.table.table_result import TableResult


class TablePipeline:
    """A query and the table that it is to be written to."""

    def __init__(self, session: Session, query: Node, target: str | TableDescriptor, overwrite: bool) -> None:
        self._session = session
        if isinstance(target, str):
            mode = words("OVERWRITE" if overwrite else "INTO")
            (self._root,) = session.plan(node("insert", mode, path(target), None, None, None, node("planned", query)))
        else:
            table, binder = with_physical_columns(definition_of(target), query.fields), session.binder()
            tables.resolve(binder, table)
            self._root = Target(binder, anonymous_name(target), table, node("insert")).write(query, overwrite)

    def execute(self) -> TableResult:
        return TableResult(self._session.write([self._root]), self._session.config)

    def explain(self, *extra_details: ExplainDetail) -> str:
        return self._session.explain([self._root])

    def print_explain(self, *extra_details: ExplainDetail) -> None:
        print(self.explain(), flush=True)


def anonymous_name(descriptor: TableDescriptor) -> str:
    return f"*anonymous_{descriptor.get_options().get('connector')}*"


def with_physical_columns(table: TableDefinition, fields: Sequence[Field]) -> TableDefinition:
    """A schema that declares no physical column has these, before its own."""
    if any(column.is_physical for column in table.columns):
        return table
    return replace(table, columns=(*(ColumnDefinition(field.name, field.type) for field in fields), *table.columns))
