"""Merge neighbouring projections and filters, and hand each filter to the operation below it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from tailrace.common.expressions import TRUE, Call, Column, Expr, conjunction, substitute, walk
from tailrace.common.plan.filtering import filtered
from tailrace.common.plan.node import Node
from tailrace.common.plan.rowwise import Calc
from tailrace.jobmanager.planner.rewriting import bottom_up

_LARGEST_INLINED = 100


def merge_calcs(roots: Sequence[Node]) -> list[Node]:
    return bottom_up(roots, _simplified)


def _simplified(node: Node, shared: Set[Node]) -> Node:
    node = _merged(node, shared)
    if not isinstance(node.op, Calc):
        return filtered(node, TRUE, shared)  # A join hands parts of its own condition to its inputs.
    if node.op.condition != TRUE:
        source = filtered(node.inputs[0], node.op.condition, shared)
        node = _merged(replace(node, op=Calc(node.op.outputs), inputs=(source,)), shared)
    (source,) = node.inputs
    return source if node.op == Calc(tuple(source.columns())) and node.fields == source.fields else node


def _merged(node: Node, shared: Set[Node]) -> Node:
    if (
        not isinstance(upper := node.op, Calc)
        or node.inputs[0] in shared
        or not isinstance(lower := node.inputs[0].op, Calc)
    ):
        return node
    # Inlining a call that is used twice would compute it twice, and could double the plan at every level.
    uses = Counter(column for expression in (*upper.outputs, upper.condition) for column in _column_uses(expression))
    for column, count in uses.items():
        if isinstance(call := lower.outputs[column], Call) and (count > 1 or len(list(walk(call))) > _LARGEST_INLINED):
            return node
    condition = conjunction([lower.condition, substitute(upper.condition, lower.outputs)])
    outputs = tuple(substitute(output, lower.outputs) for output in upper.outputs)
    return replace(node, op=Calc(outputs, condition), inputs=node.inputs[0].inputs)


def _column_uses(expression: Expr) -> Iterator[int]:
    waiting = [expression]
    while waiting:
        if isinstance(node := waiting.pop(), Column):
            yield node.index
        elif isinstance(node, Call):
            waiting += node.args
