"""How records travel between the steps of a DataStream program."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from tailrace.common.plan.node import Node
from tailrace.common.plan.streams import Inlet, StreamOp


def settle_inlets(nodes: Sequence[Node], parallelism: int) -> dict[tuple[Node, int], Inlet]:
    """By node and input. The last reader of an output gets the records themselves, and those before it get copies."""
    inlets: dict[tuple[Node, int], Inlet] = {}
    claimed: set[tuple[Node, str | None]] = set()
    for node in reversed(nodes):
        if not isinstance(node.op, StreamOp):
            continue
        for side, inlet in reversed(list(enumerate(node.op.inlets))):
            source = node.inputs[side]
            assert isinstance(source.op, StreamOp)
            rescales = (source.op.parallelism or parallelism) != (node.op.parallelism or parallelism)
            dealing = "in turn" if inlet.dealing == "local" and rescales else inlet.dealing
            inlets[node, side] = replace(inlet, dealing=dealing, copies=(source, inlet.tag) in claimed)
            claimed.add((source, inlet.tag))
    return inlets
