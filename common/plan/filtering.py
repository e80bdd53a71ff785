"""Adding a filter to a plan, as near to the sources as it can go."""

from __future__ import annotations

from tailrace.common.expressions import TRUE, Expr
from tailrace.common.plan.node import Node
from tailrace.common.plan.rowwise import Calc


def filtered(source: Node, condition: Expr) -> Node:
    """The rows of `source` that meet the condition."""
    if condition == TRUE:
        return source
    return Node(Calc(tuple(source.columns()), condition), (source,), source.fields)
