"""The row that an aggregate without keys has for no input."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common.expressions import Expr, literal, substitute
from tailrace.common.plan.aggregation import GroupAggregate
from tailrace.common.plan.node import Narrowed, Node, Op, Traits
from tailrace.common.plan.rowwise import select_list


class IfEmpty(Op, frozen=True):
    """Passes its input on, and adds a row of constants if that ends up empty.

    The row comes last, not first, or `x / (SELECT COUNT(*) ...)` would divide by zero before the first row is counted.
    """

    row: tuple[Expr, ...]

    def describe(self, node: Node) -> str:
        return f"row=[{select_list(self.row, [], node.names)}]"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return inputs[0]

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return ()

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        columns = sorted(needed)
        return Narrowed(IfEmpty(tuple(self.row[index] for index in columns)), columns, [columns])


def with_empty_result(aggregate: Node) -> Node:
    """A streaming aggregate emits nothing for no rows. A subquery needs SQL's answer: COUNT is 0, and SUM is NULL."""
    assert isinstance(aggregate.op, GroupAggregate)
    aggregation = aggregate.op.aggregation
    values = [literal(0 if each.accumulator == "count" else None, each.type) for each in aggregation.accumulations]
    row = tuple(substitute(result, values) for result in aggregation.results)
    return Node(IfEmpty(row), (aggregate,), aggregate.fields, aggregate.at)
