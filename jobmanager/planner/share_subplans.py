"""Run equal subplans once. Above all, a table that is used twice is read once."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common.plan.node import Node
from tailrace.jobmanager.planner.rewriting import bottom_up


def share_subplans(roots: Sequence[Node]) -> list[Node]:
    known: dict[object, Node] = {}
    consumed = iter(
        bottom_up(
            [each for root in roots for each in root.inputs],
            lambda node, _: known.setdefault((node.op, node.inputs, node.fields), node),
        )
    )
    # Two equal INSERTs must both write, so the roots stay apart.
    return [Node(root.op, tuple(next(consumed) for _ in root.inputs), root.fields, root.at) for root in roots]
