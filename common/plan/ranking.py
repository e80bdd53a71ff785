"""Keeping the rows of each partition that rank within a range."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from tailrace.common.plan.aggregation import describe_window
from tailrace.common.plan.node import Field, Kept, Narrowed, Node, Op, Time, Traits, Window
from tailrace.common.plan.sorting import SortKey, describe_order, key_columns, renumbered

LAST_RANK = 2**60
"""No rank is higher."""


class RankOrder(NamedTuple):
    keys: tuple[SortKey, ...]
    newest_first: bool = False
    """Among rows that tie."""

    @staticmethod
    def of(order: Sequence[SortKey], fields: Sequence[Field]) -> RankOrder:
        """Processing time is the order of arrival, in which no two rows tie."""
        for position, key in enumerate(order):
            if fields[key.column].time is Time.PROCTIME:
                return RankOrder(tuple(order[:position]), key.descending)
        return RankOrder(tuple(order))

    @property
    def by_arrival(self) -> bool:
        """No row can push out an earlier one."""
        return not self.keys and not self.newest_first


class Ranking(Op, frozen=True, kw_only=True):
    """Gives the input's columns, and then the rank if it is `numbered`. Ranks count from 1."""

    partition: tuple[int, ...]
    order: RankOrder
    first: int = 1
    last: int = 1
    numbered: bool = False
    ttl_ms: int = 0
    identity: tuple[int, ...] = ()
    """A unique key of an input whose updates never lower a row's rank. Then what has dropped out need not be kept."""

    @property
    def shifts(self) -> bool:
        """Whether changes are told rank by rank, as updates. If not, rows only enter and leave."""
        return self.numbered or self.first > 1 or (self.last == 1 and bool(self.identity))

    def describe(self, node: Node) -> str:
        source, ties = node.inputs[0], "newest first" if self.order.newest_first else "oldest first"
        order = ", ".join(filter(None, [describe_order(self.order.keys, source), ties]))
        rising = f", rising=[{source.listed(self.identity)}]" if self.identity else ""
        return f"by=[{source.listed(self.partition)}], order=[{order}], ranks=[{self.first} to {self.last}]{rising}"

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return self.partition

    def grows_without_bound(self) -> bool:
        return bool(self.partition) and not self.ttl_ms

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        rank = len(node.inputs[0].fields)
        kept = Kept([*(needed - {rank}), *self.partition, *self.identity, *key_columns(self.order.keys)])
        order = self.order._replace(keys=renumbered(self.order.keys, kept))
        partition, identity = kept.indices(self.partition), kept.indices(self.identity)
        op = replace(self, partition=partition, identity=identity, order=order, numbered=rank in needed)
        return Narrowed(op, kept.columns + [rank] * op.numbered, [kept.columns])

    def _unique_keys(self, node: Node, source: Traits) -> frozenset[frozenset[int]]:
        if self.first == self.last:
            return frozenset({frozenset(self.partition)})
        if self.numbered:
            return frozenset({frozenset([*self.partition, len(node.fields) - 1])})
        return frozenset() if self.shifts else source.keys


class TopN(Ranking, frozen=True, kw_only=True):
    """Emits every change to the range. LIMIT is this with no partition."""

    keeps_stamps: ClassVar[bool] = True

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        keys = self._unique_keys(node, inputs[0])
        if self.identity:
            return Traits(updates=True, deletes=not self.shifts, keys=keys)
        if inputs[0].changing:
            return Traits(updates=self.shifts, deletes=True, keys=keys)
        if self.order.by_arrival:
            return Traits(keys=keys)
        updates = self.shifts or self.last == 1
        return Traits(updates, deletes=not updates, keys=keys)

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return not self.identity


class Deduplicate(Ranking, frozen=True, kw_only=True):
    """The first or the last row by a time attribute, of input that only appends."""

    keeps_stamps: ClassVar[bool] = True

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return Traits(updates=self.order.newest_first, keys=self._unique_keys(node, inputs[0]))

    def drops_late_rows(self) -> bool:
        """The first row by event time is emitted once, when the watermark reaches it."""
        return bool(self.order.keys) and not self.order.newest_first


class WindowTopN(Ranking, frozen=True, kw_only=True):
    """The partition ends with a window's start and end. Its rows are emitted once, when the window closes."""

    window: Window

    def describe(self, node: Node) -> str:
        return f"window=[{describe_window(self.window, node.listed(self.partition[-2:]))}], {super().describe(node)}"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return Traits(keys=self._unique_keys(node, inputs[0]) | inputs[0].keys)

    def drops_late_rows(self) -> bool:
        return self.window.time is Time.ROWTIME

    def grows_without_bound(self) -> bool:
        return False
