"""Batch mode, on streaming's operators: time stands still until the input ends, and updates are applied at once."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence, Set

from msgspec.structs import replace

from tailrace.common import nesting
from tailrace.common.config import RUNTIME_MODE
from tailrace.common.errors import SqlError, located
from tailrace.common.plan.aggregation import GroupAggregate
from tailrace.common.plan.empty_aggregate import with_empty_result
from tailrace.common.plan.join_ops import TemporalJoin
from tailrace.common.plan.node import Node, Traits
from tailrace.common.plan.streams import StreamSource
from tailrace.common.plan.table_api import AssignWatermarks, FinalRows
from tailrace.common.plan.tables import Scan
from tailrace.jobmanager.planner.merge_calcs import merge_calcs
from tailrace.jobmanager.planner.plan_rankings import plan_rankings
from tailrace.jobmanager.planner.rewriting import bottom_up

_STREAM_IT = f"Set '{RUNTIME_MODE.name}' to 'streaming'."


def as_batch(roots: Sequence[Node]) -> list[Node]:
    """A plan in which every operation gets only final rows, so none can fail on, or write, a passing result."""
    traits: dict[Node, Traits] = {}

    def followed(node: Node) -> Node:
        with located(node.at):
            traits[node] = node.op.traits(node, [traits[each] for each in node.inputs])
        return node

    def rewrite(node: Node, shared: Set[Node]) -> Node:
        if isinstance(node.op, AssignWatermarks):
            return node.inputs[0]
        node = followed(_without_time(node))
        if isinstance(node.op, GroupAggregate) and not node.op.keys:
            node = followed(with_empty_result(node))
        if not traits[node].changing:
            return node
        key = min(map(sorted, traits[node].keys), key=lambda each: (len(each), each), default=None)
        op = FinalRows(tuple(range(len(node.fields)) if key is None else key), unique=key is not None)
        return followed(Node(op, (node,), node.fields, node.at))

    nesting.make_room()
    return bottom_up(plan_rankings(merge_calcs(roots)), rewrite)  # Top-N updates its rows too, once it is found.


def _without_time(node: Node) -> Node:
    match node.op:
        case Scan(bounded=False) | StreamSource(bounded=False):
            name = f"`{node.op.table.name}`" if isinstance(node.op, Scan) else node.op.name
            raise SqlError(f"Batch mode needs bounded input, but {name} may never end.", _STREAM_IT, node.at)
        case Scan():
            return dataclasses.replace(node, op=replace(node.op, watermark=None))
        case TemporalJoin():
            raise SqlError("FOR SYSTEM_TIME AS OF is not supported in batch mode.", _STREAM_IT, node.at)
    return node
