"""ORDER BY without a limit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from tailrace.common.errors import SqlError
from tailrace.common.plan.node import Field, Kept, Narrowed, Node, Op, Time, Traits
from tailrace.common.plan.rowwise import Calc


class SortKey(msgspec.Struct, frozen=True):
    column: int
    descending: bool = False
    nulls_last: bool = False


def key_columns(order: Iterable[SortKey]) -> list[int]:
    return [key.column for key in order]


def renumbered(order: Iterable[SortKey], kept: Kept) -> tuple[SortKey, ...]:
    return tuple(replace(key, column=kept.index(key.column)) for key in order)


def leading_time(order: Sequence[SortKey], fields: Sequence[Field]) -> Time | None:
    """The kind of time in whose course this order starts, if it does."""
    return fields[order[0].column].time if order and not order[0].descending else None


def describe_order(order: Iterable[SortKey], source: Node) -> str:
    def sql(key: SortKey) -> str:
        nulls = "" if key.nulls_last == key.descending else " NULLS LAST" if key.nulls_last else " NULLS FIRST"
        return source.fields[key.column].name + " DESC" * key.descending + nulls

    return ", ".join(map(sql, order))


class Sort(Op, frozen=True):
    """Emits rows in order as their time passes; or in batch mode, all `at_end` of the input."""

    order: tuple[SortKey, ...]
    time: Time | None
    at_end: bool

    def describe(self, node: Node) -> str:
        return f"order=[{describe_order(self.order, node)}]"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        if not self.at_end and not self.time:
            raise SqlError(
                f"A stream cannot be sorted by {describe_order(self.order, node)}: "
                "ORDER BY must start with a time attribute, ascending.",
                "Add LIMIT to keep the top rows, or SET 'execution.runtime-mode' = 'batch' for bounded input.",
            )
        if not self.at_end and inputs[0].changing:
            raise SqlError("ORDER BY a time attribute cannot take rows that are updated or deleted.", "Add LIMIT.")
        return Traits(keys=inputs[0].keys)

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return ()

    def drops_late_rows(self) -> bool:
        return self.time is Time.ROWTIME

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        kept = Kept([*needed, *key_columns(self.order)])
        return Narrowed(replace(self, order=renumbered(self.order, kept)), kept.columns, [kept.columns])


def unsorted(query: Node) -> Node:
    """A query as the input of another, where its ORDER BY means nothing unless it has a limit."""
    steps, source = calcs_above(query)
    return stacked(steps, source.inputs[0]) if isinstance(source.op, Sort) and not source.op.at_end else query


def calcs_above(top: Node) -> tuple[list[Node], Node]:
    """The projections and filters that end in `top`, lowest first, and the node below them."""
    steps = []
    while isinstance(top.op, Calc):
        steps.append(top)
        (top,) = top.inputs
    return steps[::-1], top


def stacked(steps: Iterable[Node], source: Node) -> Node:
    for step in steps:
        source = Node(step.op, (source,), step.fields, step.at)
    return source
