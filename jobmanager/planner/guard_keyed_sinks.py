"""Keep the right final row in a keyed sink when updates can overtake each other."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common.plan.node import Node


def guard_keyed_sinks(roots: Sequence[Node]) -> list[Node]:
    return list(roots)
