"""JOIN table FOR SYSTEM_TIME AS OF a processing time."""

from __future__ import annotations

from tailrace.common.config import STATE_TTL
from tailrace.common.connectors import source_of
from tailrace.common.connectors._lookup import LookupSource
from tailrace.common.expressions import TRUE, Expr, conjunction, substitute
from tailrace.common.plan.lookups import LookupJoin
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.rowwise import Calc
from tailrace.common.plan.tables import Scan
from tailrace.jobmanager.binder.scope import Scope
from tailrace.jobmanager.sql import Syntax


def lookup_join(left: Scope, right: Node, pads: bool, condition: Expr, table: Syntax, at: str) -> Node:
    config = left.binder.config
    rows, source = Calc(tuple(right.columns())), right
    while isinstance(source.op, Calc):  # A view may filter the table, and compute columns.
        rows, (source,) = _after(source.op, rows), source.inputs
    if not isinstance(scan := source.op, Scan) or not isinstance(source_of(scan.table, config), LookupSource):
        raise table.error(
            "FOR SYSTEM_TIME AS OF a processing time is a lookup join, "
            f"but `{table.children[0].texts[-1]}` cannot look rows up by key.",
            "That takes a table with 'connector' = 'jdbc'. Else use an event-time attribute, or a regular join.",
        )
    fields = (
        *left.node.fields,
        *(Field(field.name, field.type.or_null() if pads else field.type) for field in right.fields),
    )
    reads, outputs = tuple(map(int, scan.reads)), tuple(range(len(fields)))
    op = LookupJoin(
        scan.table, reads, _after(Calc(scan.outputs), rows), pads, (), TRUE, outputs, ttl_ms=STATE_TTL.read(config)
    )
    return Node(op.with_terms([condition], len(left.node.fields)), (left.node,), fields, at)


def _after(lower: Calc, upper: Calc) -> Calc:
    condition = conjunction([lower.condition, substitute(upper.condition, lower.outputs)])
    return Calc(tuple(substitute(output, lower.outputs) for output in upper.outputs), condition)
