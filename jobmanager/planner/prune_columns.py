"""Drop the columns that nothing uses, all the way down to what the sources parse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tailrace.common.checkpoints.metadata import Identity
from tailrace.common.plan.node import Narrowed, Node, inputs_first
from tailrace.common.plan.rowwise import Calc, pick
from tailrace.jobmanager.planner.identities import lineages


def prune_columns(roots: Sequence[Node], stored: Sequence[Identity]) -> list[Node]:
    """An operator that starts from `stored` state keeps the columns that it had, so that the state still fits it."""
    nodes = inputs_first(roots)
    needed: dict[Node, set[int]] = defaultdict(set)
    for node, lineage in lineages(nodes).items() if stored else ():
        for identity in (each for each in stored if each.rows == lineage.rows and not each.is_source):
            if not isinstance(node.op, Calc) and identity.columns.keys() <= set(lineage.columns):
                needed[node].update(lineage.columns.index(column) for column in identity.columns)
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
