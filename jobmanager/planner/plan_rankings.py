"""Turn a filter on ROW_NUMBER into Top-N or deduplication."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common.plan.node import Node


def plan_rankings(roots: Sequence[Node]) -> list[Node]:
    return list(roots)
