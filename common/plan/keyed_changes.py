"""Operations that put a changelog in order by a primary key: after a source, or before a sink."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from msgspec.structs import replace

from tailrace.common.plan.node import Kept, Narrowed, Node, Op, Traits


class _ByKey(Op, frozen=True):
    keys: tuple[int, ...]
    ttl_ms: int

    def describe(self, node: Node) -> str:
        return f"key=[{node.listed(self.keys)}]"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return Traits(updates=True, deletes=True, keys=frozenset([frozenset(self.keys)]))

    def shuffle_keys(self, side: int) -> tuple[int, ...]:
        return self.keys

    def grows_without_bound(self) -> bool:
        return not self.ttl_ms


class ChangelogNormalize(_ByKey, frozen=True):
    """Turns upserts, or changes that may come twice, into a changelog that takes back exactly what it gave."""

    keeps_stamps: ClassVar[bool] = True

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return False

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        kept = Kept([*needed, *self.keys])
        return Narrowed(replace(self, keys=kept.indices(self.keys)), kept.columns, [kept.columns])


class UpsertMaterialize(_ByKey, frozen=True):
    """Keeps all rows that claim a key, and shows the newest. So taking back an old row leaves a newer one alone."""

    identity: tuple[int, ...]
    """The other columns by which a retraction finds its row."""


class DropUpdateBefore(Op, frozen=True):
    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return False

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return inputs[0]
