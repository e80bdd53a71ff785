"""Turning an optimised plan into the job graph."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common.config import KEY_GROUPS, PARALLELISM, Config
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Call, walk
from tailrace.common.jobgraph import Edge, JobGraph, Stamps, vertex_of
from tailrace.common.plan.join_ops import Join
from tailrace.common.plan.node import Node, inputs_first
from tailrace.common.plan.rowwise import Calc
from tailrace.common.plan.streams import StreamCollect, StreamOp, StreamSource
from tailrace.common.plan.tables import Collect, Scan
from tailrace.jobmanager.planner.changelog import derive_changelogs
from tailrace.jobmanager.planner.identities import identify
from tailrace.jobmanager.planner.inlets import settle_inlets

_BY_DEMAND: list[Stamps] = ["never", "when late", "always", "merged"]


def build_graph(roots: Sequence[Node], config: Config) -> JobGraph:
    nodes = inputs_first(roots)
    parallelism, key_groups = max(PARALLELISM.read(config), *map(_own_parallelism, nodes)), KEY_GROUPS.read(config)
    if parallelism > key_groups:
        raise SqlError(
            f"The parallelism, {parallelism}, is more than the {key_groups} key groups.", f"Raise '{KEY_GROUPS.name}'."
        )
    numbers = {node: number for number, node in enumerate(nodes)}
    changelogs, stamps, pace_groups = derive_changelogs(nodes), _stamps(nodes), _pace_groups(nodes)
    inlets = settle_inlets(nodes, parallelism)

    def edge(node: Node, side: int, source: Node) -> Edge:
        inlet = inlets.get((node, side))
        keys = inlet.shuffle_keys if inlet else node.op.shuffle_keys(side)
        return Edge(numbers[source], source.fields, keys, changelogs[source].traits.changing, inlet)

    vertices = (
        vertex_of(
            node,
            [edge(node, side, source) for side, source in enumerate(node.inputs)],
            emits_before=changelogs[node].emits_before,
            stamps=stamps[node],
            merges_stamps=node.op.follows_stamps or (node.op.keeps_stamps and stamps[node] == "merged"),
            parallelism=_own_parallelism(node),
            pace_group=pace_groups.get(node, number),
        )
        for node, number in numbers.items()
    )
    identities = identify(nodes, [[changelogs[each].traits.changing for each in node.inputs] for node in nodes])
    return JobGraph(tuple(vertices), dict(config), parallelism, is_bounded(roots), is_query(roots), identities)


def is_query(roots: Sequence[Node]) -> bool:
    return any(isinstance(root.op, Collect | StreamCollect) for root in roots)


def is_bounded(roots: Sequence[Node]) -> bool:
    return all(node.op.bounded for node in inputs_first(roots) if isinstance(node.op, Scan | StreamSource))


def _own_parallelism(node: Node) -> int:
    return node.op.parallelism if isinstance(node.op, StreamOp) else 0


def _stamps(nodes: Sequence[Node]) -> dict[Node, Stamps]:
    """Stamps cost 8 bytes a row, so they go only as far as something reads them."""
    wanted = dict.fromkeys(nodes, _BY_DEMAND[0])
    for node in reversed(nodes):
        demands = [wanted[node]] * node.op.keeps_stamps + [_BY_DEMAND[node.op.drops_late_rows()]]
        expressions = walk(*node.op.outputs, node.op.condition) if isinstance(node.op, Calc) else ()
        if any(isinstance(each, Call) and each.name == "CURRENT_WATERMARK" for each in expressions):
            demands.append("always")
        if node.op.follows_stamps:
            demands.append("merged")
        for source in node.inputs:
            wanted[source] = max([wanted[source], *demands], key=_BY_DEMAND.index)
    return wanted


def _pace_groups(nodes: Sequence[Node]) -> dict[Node, int]:
    """Sources with watermarks are in one group if their rows meet while time still matters, which a regular join ends.

    Each group is numbered after one of its sources.
    """
    groups: dict[Node, int] = {}
    feeding: dict[Node, Node] = {}  # One source with a watermark under each node.
    for number, node in enumerate(nodes):
        if isinstance(node.op, Scan) and node.op.watermark:
            groups[node], feeding[node] = number, node
        elif not isinstance(node.op, Join) and (sources := [feeding[each] for each in node.inputs if each in feeding]):
            feeding[node], met = sources[0], {groups[source] for source in sources}
            groups.update({source: min(met) for source, group in groups.items() if group in met})
    return groups
