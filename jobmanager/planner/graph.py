"""Turning an optimised plan into the job graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from tailrace.common.config import KEY_GROUPS, PARALLELISM, Config
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Call, walk
from tailrace.common.jobgraph import Edge, JobGraph, vertex_of
from tailrace.common.plan.node import Node, inputs_first
from tailrace.common.plan.rowwise import Calc
from tailrace.common.plan.tables import Scan
from tailrace.jobmanager.planner.changelog import derive_changelogs

_Stamps = Literal["never", "when late", "always"]
_BY_DEMAND: list[_Stamps] = ["never", "when late", "always"]


def build_graph(roots: Sequence[Node], config: Config) -> JobGraph:
    parallelism, key_groups = PARALLELISM.read(config), KEY_GROUPS.read(config)
    if parallelism > key_groups:
        raise SqlError(
            f"The parallelism, {parallelism}, is more than the {key_groups} key groups.", f"Raise '{KEY_GROUPS.name}'."
        )
    nodes = inputs_first(roots)
    numbers = {node: number for number, node in enumerate(nodes)}
    changelogs, stamps, pace_groups = derive_changelogs(nodes), _stamps(nodes), _pace_groups(nodes)
    vertices = (
        vertex_of(
            node,
            [
                Edge(numbers[source], source.fields, node.op.shuffle_keys(side), changelogs[source].traits.changing)
                for side, source in enumerate(node.inputs)
            ],
            emits_before=changelogs[node].emits_before,
            stamps=stamps[node],
            pace_group=pace_groups.get(node, number),
        )
        for node, number in numbers.items()
    )
    return JobGraph(tuple(vertices), dict(config), parallelism, is_bounded(roots))


def is_bounded(roots: Sequence[Node]) -> bool:
    return all(node.op.bounded for node in inputs_first(roots) if isinstance(node.op, Scan))


def _stamps(nodes: Sequence[Node]) -> dict[Node, _Stamps]:
    """Stamps cost 8 bytes a row, so they go only as far as something reads them."""
    wanted = dict.fromkeys(nodes, _BY_DEMAND[0])
    for node in reversed(nodes):
        demands = [wanted[node]] * node.op.keeps_stamps + [_BY_DEMAND[node.op.drops_late_rows()]]
        expressions = walk(*node.op.outputs, node.op.condition) if isinstance(node.op, Calc) else ()
        if any(isinstance(each, Call) and each.name == "CURRENT_WATERMARK" for each in expressions):
            demands.append("always")
        for source in node.inputs:
            wanted[source] = max([wanted[source], *demands], key=_BY_DEMAND.index)
    return wanted


def _pace_groups(nodes: Sequence[Node]) -> dict[Node, int]:
    """Sources with watermarks are in one group if their rows meet. Each group is numbered after one of its sources."""
    groups: dict[Node, int] = {}
    feeding: dict[Node, Node] = {}  # One source with a watermark under each node.
    for number, node in enumerate(nodes):
        if isinstance(node.op, Scan) and node.op.watermark:
            groups[node], feeding[node] = number, node
        elif sources := [feeding[each] for each in node.inputs if each in feeding]:
            feeding[node], met = sources[0], {groups[source] for source in sources}
            groups.update({source: min(met) for source, group in groups.items() if group in met})
    return groups
