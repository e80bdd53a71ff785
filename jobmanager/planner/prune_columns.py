"""Drop the columns that nothing uses, all the way down to what the sources parse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tailrace.common.plan.node import Narrowed, Node, inputs_first
from tailrace.common.plan.rowwise import pick


def prune_columns(roots: Sequence[Node]) -> list[Node]:
    nodes = inputs_first(roots)
    needed: dict[Node, set[int]] = defaultdict(set)
    narrowed: dict[Node, Narrowed] = {}
    for node in reversed(nodes):
        narrowed[node] = node.op.narrow(node, needed[node])
        for source, columns in zip(node.inputs, narrowed[node].inputs, strict=True):
            needed[source].update(columns)

    rebuilt: dict[Node, Node] = {}
    for node in nodes:
        op, outputs, wanted = narrowed[node]
        inputs = []
        for source, columns in zip(node.inputs, wanted, strict=True):
            position = {column: index for index, column in enumerate(narrowed[source].outputs)}
            inputs.append(pick(rebuilt[source], [position[column] for column in columns]))
        rebuilt[node] = Node(op, tuple(inputs), tuple(node.fields[index] for index in outputs), node.at)
    return [rebuilt[root] for root in roots]
