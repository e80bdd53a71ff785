"""Tell each regular join and lookup join by which columns it can find a row of an updating input."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tailrace.common.expressions import columns_in
from tailrace.common.plan.join_ops import LEFT, RIGHT, Join, RowKey
from tailrace.common.plan.lookups import LookupJoin
from tailrace.common.plan.node import Node, Traits, inputs_first
from tailrace.jobmanager.planner.changelog import derive_traits


def key_joins(roots: Sequence[Node]) -> list[Node]:
    """Runs after pruning, so that no column is kept only for this."""
    nodes = inputs_first(roots)
    traits = derive_traits(nodes)
    rebuilt: dict[Node, Node] = {}
    for node in nodes:
        if isinstance(op := node.op, Join):
            op = replace(op, row_keys=(_row_key(node, op, LEFT, traits), _row_key(node, op, RIGHT, traits)))
        elif isinstance(op, LookupJoin):
            op = op.remembering(traits[node.inputs[0]], len(node.inputs[0].fields))
        rebuilt[node] = dataclasses.replace(node, op=op, inputs=tuple(rebuilt[each] for each in node.inputs))
    return [rebuilt[root] for root in roots]


def _row_key(node: Node, op: Join, side: int, traits: Mapping[Node, Traits]) -> RowKey | None:
    source = node.inputs[side]
    # Only under a key that holds the join's does an update find the row that it replaces.
    keys = [sorted(key) for key in traits[source].keys if key >= set(op.shuffle_keys(side))]
    if not keys or not traits[source].changing:
        return None
    key, first = min(keys, key=lambda key: (len(key), key)), side * len(node.inputs[LEFT].fields)
    tested = {column - first for column in columns_in(op.condition) if 0 <= column - first < len(source.fields)}
    return RowKey(tuple(key), upserts=op.kind == "inner" and tested <= set(key) and bool(traits[node].keys))
