"""Operations that fit a changelog to a primary key: after a source, or before a sink."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from msgspec.structs import replace

from tailrace.common import config, options
from tailrace.common.plan.node import Kept, Narrowed, Node, Op, Traits

DUPLICATE_EVENTS = config.declare(
    "table.exec.source.cdc-events-duplicate",
    options.boolean,
    False,
    "Change data may come twice. Its table then needs a primary key, by which the last row is kept to tell.",
)
UPSERT_MATERIALIZE = config.declare(
    "table.exec.sink.upsert-materialize",
    options.one_of("AUTO", "FORCE", "NONE"),
    "AUTO",
    "Whether changes are put in order before a sink with a primary key. AUTO does it where they may be out of order.",
)


class _ByKey(Op, frozen=True):
    keeps_stamps: ClassVar[bool] = True
    keys: tuple[int, ...]

    def describe(self, node: Node) -> str:
        return f"key=[{node.listed(self.keys)}]"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return Traits(updates=True, deletes=True, keys=frozenset([frozenset(self.keys)]))

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        kept = Kept([*needed, *self.keys])
        return Narrowed(replace(self, keys=kept.indices(self.keys)), kept.columns, [kept.columns])


class DropUpdateBefore(_ByKey, frozen=True):
    """Drops each -U, which is known to have its +U right behind it. Where that has another key, the -U becomes a -D."""

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return False


class DeleteUpdateBefore(_ByKey, frozen=True):
    """Turns each -U into a -D, since its +U may have another key, or never come."""


class _StoredByKey(_ByKey, frozen=True):
    ttl_ms: int = 0

    def shuffle_keys(self, side: int) -> tuple[int, ...]:
        return self.keys

    def grows_without_bound(self) -> bool:
        return not self.ttl_ms


class ChangelogNormalize(_StoredByKey, frozen=True):
    """Turns upserts, or changes that may come twice, into a changelog that takes back exactly what it gave."""

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return False


class UpsertMaterialize(_StoredByKey, frozen=True):
    """Keeps all rows that claim a key, and shows the newest. So taking back an old row leaves a newer one alone."""

    unstable: tuple[int, ...] = ()
    """Columns such as NOW(), in which a retraction may differ from the row that it takes back."""
