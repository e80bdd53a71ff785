"""Which kinds of change each node emits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tailrace.common.errors import SqlError, located
from tailrace.common.plan.node import Node, Traits
from tailrace.common.plan.tables import Write


class Changelog(NamedTuple):
    traits: Traits
    emits_before: bool

    def __str__(self) -> str:
        kinds = {"+I": True, "-U": self.emits_before, "+U": self.traits.updates, "-D": self.traits.deletes}
        return ", ".join(kind for kind, emitted in kinds.items() if emitted)


def derive_traits(nodes: Sequence[Node]) -> dict[Node, Traits]:
    """`nodes` are listed after their inputs."""
    traits: dict[Node, Traits] = {}
    for node in nodes:
        with located(node.at):
            traits[node] = node.op.traits(node, [traits[each] for each in node.inputs])
        if isinstance(node.op, Write) and node.op.changes == "append" and traits[node].changing:
            raise _updates_into_append_sink(node, node.op, traits)
    return traits


def derive_changelogs(nodes: Sequence[Node]) -> dict[Node, Changelog]:
    """What a node emits follows from its inputs, but whether it needs to send -U rows follows from its consumers."""
    traits = derive_traits(nodes)
    wanted: dict[Node, bool] = defaultdict(bool)
    for node in reversed(nodes):
        for side, source in enumerate(node.inputs):
            wanted[source] |= node.op.needs_before(side, [traits[each] for each in node.inputs], wanted[node])
    return {node: Changelog(traits[node], wanted[node] and traits[node].updates) for node in nodes}


def _updates_into_append_sink(sink: Node, write: Write, traits: Mapping[Node, Traits]) -> SqlError:
    origin = sink
    while changing := [each for each in origin.inputs if traits[each].changing]:
        origin = changing[0]
    place = f" at {origin.at}" if origin.at else ""
    return SqlError(
        f"The table `{write.table.name}` only takes appended rows, but the query updates its results: "
        f"{type(origin.op).__name__}{place} changes rows that it has emitted.",
        "Make the query append-only, by grouping by a window or by bounding a join in time on both sides. "
        "Or write to a table that takes updates, such as one with 'format' = 'debezium-json'.",
        sink.at,
    )
