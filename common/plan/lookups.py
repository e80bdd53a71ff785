"""The join that asks a table for each row's partners, as they are at that moment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import msgspec
from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common.coercion import common_type
from tailrace.common.errors import SqlError
from tailrace.common.expressions import TRUE, Call, Column, Expr, columns_in, conjunction
from tailrace.common.plan.node import Kept, Narrowed, Node, Op, Traits
from tailrace.common.plan.predicates import factored, is_movable
from tailrace.common.plan.rowwise import Calc
from tailrace.common.plan.tables import TableSpec
from tailrace.common.rendering import render


class LookupKey(msgspec.Struct, frozen=True):
    column: int
    """A physical column of the table."""
    value: Expr
    """Over the input."""


class Retry(msgspec.Struct, frozen=True):
    """For keys that find no rows, since these may be on their way."""

    times: int
    delay_ms: int


class LookupJoin(Op, frozen=True):
    keeps_stamps: ClassVar[bool] = True
    table: TableSpec
    reads: tuple[int, ...]
    right: Calc
    """Makes the right side's rows of what is read."""
    pads: bool
    keys: tuple[LookupKey, ...]
    condition: Expr
    """Over the input's columns and then the right side's."""
    outputs: tuple[int, ...]
    """Which of those columns it gives."""
    remembers_by: tuple[int, ...] | None = None
    """Set for an updating input, once the plan is pruned: it is dealt out by these columns, and each row's partners are
    kept, so that a retraction takes back what was emitted although the table has changed since."""
    ttl_ms: int = 0
    retry: Retry | None = None

    def right_names(self) -> list[str]:
        read = [self.table.columns[column].name for column in self.reads]
        return [render(output, read) for output in self.right.outputs]

    def with_terms(self, terms: Sequence[Expr], width: int) -> LookupJoin:
        """With more terms in its condition. `width` is the number of the input's columns."""
        keys, rest = {key.column: key for key in self.keys}, [self.condition]
        for term in factored(conjunction(terms)):
            if (key := self._key_of(term, width)) and key.column not in keys:
                keys[key.column] = key
            else:
                rest.append(term)
        return replace(self, keys=tuple(keys.values()), condition=conjunction(rest))

    def describe(self, node: Node) -> str:
        names = node.inputs[0].names
        keys = ", ".join(f"{self.table.columns[key.column].name} = {render(key.value, names)}" for key in self.keys)
        on = "" if self.condition == TRUE else f", on=[{render(self.condition, [*names, *self.right_names()])}]"
        kind = "left" if self.pads else "inner"
        return f"type=[{kind}], lookup=[{keys}]{on}, select=[{', '.join(node.names)}], {self.table.describe()}"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        if not self.keys:
            raise SqlError(
                f"A lookup join needs a key by which to ask `{self.table.name}` for rows.",
                "Add an equality between one of its physical columns and a value of the same kind from the left side.",
            )
        (left,) = inputs
        single = self.table.primary_key and set(self.table.primary_key) <= {key.column for key in self.keys}
        place = {column: index for index, column in enumerate(self.outputs)}
        # After the shuffle, only the changes of the key that it goes by are still in order.
        keys = [_smallest(left.keys)] if left.changing and left.keys else left.keys
        kept = (frozenset(place[column] for column in key) for key in keys if single and set(key) <= place.keys())
        return Traits(left.updates, left.changing, frozenset(kept))

    def remembering(self, left: Traits, width: int) -> LookupJoin:
        if not left.changing:
            return self
        looked_up = sorted(columns_in(*(key.value for key in self.keys)))
        return replace(self, remembers_by=_smallest(left.keys) if left.keys else tuple(looked_up or range(width)))

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return self.remembers_by

    def grows_without_bound(self) -> bool:
        return self.remembers_by is not None and not self.ttl_ms

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        width, outputs = len(node.inputs[0].fields), [self.outputs[index] for index in sorted(needed)]
        used = {*outputs, *columns_in(self.condition, *(key.value for key in self.keys))}
        left, both = Kept(column for column in used if column < width), Kept(used)
        computed = [self.right.outputs[column - width] for column in both.columns if column >= width]
        reads = Kept(columns_in(self.right.condition, *computed))
        op = replace(
            self,
            reads=tuple(self.reads[index] for index in reads.columns),
            right=Calc(tuple(map(reads.expr, computed)), reads.expr(self.right.condition)),
            keys=tuple(LookupKey(key.column, left.expr(key.value)) for key in self.keys),
            condition=both.expr(self.condition),
            outputs=both.indices(outputs),
            remembers_by=None,
        )
        return Narrowed(op, sorted(needed), [left.columns])

    def _key_of(self, term: Expr, width: int) -> LookupKey | None:
        if not (isinstance(term, Call) and term.name == "=" and is_movable(term)):
            return None
        for own, value in (term.args, term.args[::-1]):
            column = _unwidened(own)
            if isinstance(column, Column) and column.index >= width > max(columns_in(value), default=-1):
                read = self.right.outputs[column.index - width]
                if isinstance(read, Column) and not read.type.children:
                    return LookupKey(self.reads[read.index], value)
        return None


def _unwidened(value: Expr) -> Expr:
    """A comparison widens a column to the type of the other side. The table can do that by itself."""
    if not (isinstance(value, Call) and value.name == "CAST"):
        return value
    narrow, wide = value.args[0].type.bare(), value.type.bare()
    alike = narrow.kind is wide.kind or any({narrow.kind, wide.kind} <= kinds for kinds in (t.NUMBERS, t.TEXTS))
    storable = wide.kind not in t.TIMESTAMPS or wide.precision <= 6
    return value.args[0] if alike and storable and common_type([narrow, wide]) == wide else value


def _smallest(keys: frozenset[frozenset[int]]) -> tuple[int, ...]:
    return min((tuple(sorted(key)) for key in keys), key=lambda key: (len(key), key))
