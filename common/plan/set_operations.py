"""INTERSECT and EXCEPT."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from tailrace.common.plan.node import Node, Op, Traits


class SetOperation(Op, frozen=True):
    """Counts the copies of each row in two inputs, and emits a row whenever the result gains or loses a copy."""

    kind: Literal["INTERSECT", "EXCEPT"]
    keeps_duplicates: bool
    width: int
    ttl_ms: int = 0

    def describe(self, node: Node) -> str:
        return f"{self.kind}{' ALL' * self.keeps_duplicates}, columns=[{', '.join(node.names)}]"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        keys = [] if self.keeps_duplicates else [frozenset(range(self.width))]
        return Traits(False, self.kind == "EXCEPT" or any(each.changing for each in inputs), frozenset(keys))

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return tuple(range(self.width))

    def grows_without_bound(self) -> bool:
        return not self.ttl_ms
