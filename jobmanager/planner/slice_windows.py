"""Let a window aggregate assign the windows itself, so that a row is neither copied for each window nor stored."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import replace

import msgspec

from tailrace.common.expressions import TRUE, Column, Expr, columns_in
from tailrace.common.plan.aggregation import AssignWindows, WindowAggregate
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.rowwise import Calc, Expand
from tailrace.jobmanager.planner.rewriting import bottom_up


def slice_windows(roots: Sequence[Node]) -> list[Node]:
    return bottom_up(roots, _sliced)


def _sliced(node: Node, shared: Set[Node]) -> Node:
    """Swaps the assigner for a projection that puts the row's time into the window's columns.

    That is sound if all steps up to the aggregate only pass those columns along.
    """
    if not isinstance(op := node.op, WindowAggregate):
        return node
    steps, below = [], node.inputs[0]
    while isinstance(below.op, Calc | Expand):
        steps.append(below)
        below = below.inputs[0]
    if not isinstance(assigner := below.op, AssignWindows) or assigner.window != op.window:
        return node

    (source,) = below.inputs
    bounds, time = set(range(len(source.fields), len(below.fields))), source.column(assigner.time)
    origins: list[Expr] = below.columns()
    rows = Node(
        Calc((*source.columns(), time, time, time)), (source,), _retyped(below, bounds, source.fields[time.index])
    )
    for step in reversed(steps):
        projections = step.op.projections if isinstance(step.op, Expand) else [step.op.outputs]  # type: ignore[attr-defined]
        condition = step.op.condition if isinstance(step.op, Calc) else TRUE
        passed = [
            each[0] if len(set(each)) == 1 and isinstance(each[0], Column) else None
            for each in zip(*projections, strict=True)
        ]
        computed = [outputs[index] for outputs in projections for index, column in enumerate(passed) if column is None]
        # Sessions must be formed from all rows, before any filter.
        if bounds & columns_in(condition, *computed) or (op.window.kind == "SESSION" and condition != TRUE):
            return node
        bounds = {index for index, column in enumerate(passed) if column and column.index in bounds}
        origins = [origins[column.index] if column else TRUE for column in passed]
        rows = replace(step, inputs=(rows,), fields=_retyped(step, bounds, source.fields[time.index]))

    session_keys = {below.column(key) for key in assigner.partition}
    if bounds & {*op.keys, *op.aggregation.columns()} or (
        op.window.kind == "SESSION" and {origins[key] for key in op.keys} != session_keys
    ):
        return node
    return replace(node, op=msgspec.structs.replace(op, times=op.times[:1]), inputs=(rows,))


def _retyped(node: Node, bounds: Set[int], time: Field) -> tuple[Field, ...]:
    return tuple(time if index in bounds else field for index, field in enumerate(node.fields))
