"""Waiting for the parts of a cluster to come and go."""

from __future__ import annotations

import time
from collections.abc import Callable

from tailrace.client.cluster import Cluster
from tailrace.common.network import Unreachable

PATIENCE_S = 90.0
_LOOK_EVERY_S = 0.05


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PATIENCE_S
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(_LOOK_EVERY_S)
    return holds


def joined(cluster: Cluster) -> int:
    """How many task managers its job manager has, if that is there."""
    try:
        return len(cluster.task_managers())
    except Unreachable:
        return 0
