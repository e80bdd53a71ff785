"""Applying a local rewrite to a whole plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence, Set
from dataclasses import replace

from tailrace.common.plan.node import Node, inputs_first


def bottom_up(roots: Sequence[Node], rewrite: Callable[[Node, Set[Node]], Node]) -> list[Node]:
    """Rewrite each node after its inputs. `rewrite` is told which nodes are shared: changing one would run it twice."""
    nodes = inputs_first(roots)
    consumers = Counter(each for node in nodes for each in node.inputs)
    rewritten: dict[Node, Node] = {}
    shared: set[Node] = set()
    for node in nodes:
        rewritten[node] = rewrite(replace(node, inputs=tuple(rewritten[each] for each in node.inputs)), shared)
        if consumers[node] > 1:
            shared.add(rewritten[node])
    return [rewritten[root] for root in roots]
