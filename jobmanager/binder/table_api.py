"""The kinds of syntax that only the Table API builds."""

from __future__ import annotations

from dataclasses import dataclass

from tailrace.common import datatypes as t
from tailrace.common.expressions import Expr
from tailrace.common.functions import call, cast
from tailrace.common.plan.node import Node
from tailrace.jobmanager.binder.catalog import TableDefinition, ViewDefinition
from tailrace.jobmanager.binder.scope import Binder, Scope, binds_expression, binds_query, binds_relation, field_of_row
from tailrace.jobmanager.sql import Syntax


@dataclass(frozen=True)
class DeclaredView(ViewDefinition):
    """Over a table or a stream whose computed columns, watermark and key are still to be shown."""

    declared: TableDefinition | None = None


@binds_query("planned")
def _planned(binder: Binder, syntax: Syntax) -> Node:
    """A `Table`, which has been bound before."""
    node: Node = syntax.children[0]
    return node


@binds_relation("planned_table")
def _planned_table(binder: Binder, syntax: Syntax) -> Scope:
    return binder.scope(syntax.children[0])


@binds_expression("constant")
def _constant(scope: Scope, syntax: Syntax) -> Expr:
    value: Expr = syntax.children[0]
    return value


@binds_expression("shown")
def _shown(scope: Scope, syntax: Syntax) -> Expr:
    """An expression of a `Schema`, with the text to show for it."""
    return scope.bind(syntax.children[0])


@binds_expression("plus")
def _plus(scope: Scope, syntax: Syntax) -> Expr:
    """Unlike SQL's, it joins texts too."""
    operands = scope.bind_all(syntax.children)
    if any(each.type.kind in t.TEXTS for each in operands):
        return call("||", *(each if each.type.kind in t.TEXTS else cast(each, t.STRING) for each in operands))
    return call("+", *operands)


@binds_expression("field_number")
def _field_number(scope: Scope, syntax: Syntax) -> Expr:
    """Counted from 0."""
    row, number = scope.bind(syntax.children[0]), syntax.children[1]
    return field_of_row(row, dict(enumerate(row.type.names)).get(number, str(number)), syntax)


@binds_expression("table_row")
def _table_row(scope: Scope, syntax: Syntax) -> Expr:
    """Its fields are f0, f1, ..., where SQL's are EXPR$0, EXPR$1, ..."""
    row = call("ROW", *scope.bind_all(syntax.children))
    return cast(row, t.row((f"f{index}" for index in range(len(syntax.children))), row.type.children).not_null())
