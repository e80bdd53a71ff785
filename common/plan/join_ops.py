"""The operations that join two inputs. `joins.py` builds them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, Self, TypeAlias

import msgspec
from msgspec.structs import replace

from tailrace.common.errors import SqlError
from tailrace.common.expressions import TRUE, Expr, columns_in, conjunction
from tailrace.common.functions import call
from tailrace.common.plan.aggregation import describe_window
from tailrace.common.plan.node import Field, Kept, Narrowed, Node, Op, Time, Traits, Window, inputs_first
from tailrace.common.rendering import render, render_duration

JoinKind: TypeAlias = Literal["inner", "left", "right", "full", "semi", "anti"]
LEFT, RIGHT = 0, 1


class JoinKey(msgspec.Struct, frozen=True):
    columns: tuple[int, int]
    """In the left input and in the right input."""
    null_safe: bool = False

    def equality(self, left: Node, right: Node) -> Expr:
        a, b = left.column(self.columns[LEFT]), right.column(self.columns[RIGHT])
        b = replace(b, index=len(left.fields) + b.index)
        return call("NOT", call("IS DISTINCT FROM", a, b)) if self.null_safe else call("=", a, b)


class RowKey(msgspec.Struct, frozen=True):
    """The columns that identify a row of an updating input."""

    columns: tuple[int, ...]
    upserts: bool
    """An update keeps its partners, so each new pair replaces an old one without a -U."""


def pads(kind: JoinKind, side: int) -> bool:
    """Whether a row of this side that has no partner is emitted beside NULLs."""
    return kind in ("full", ("left", "right")[side])


class BaseJoin(Op, frozen=True):
    """Pairs the rows that have equal keys and meet the condition."""

    kind: JoinKind
    keys: tuple[JoinKey, ...]
    condition: Expr
    """Over the left columns and then the right ones."""
    outputs: tuple[int, ...]
    """Which of those columns it gives."""

    def whole_condition(self, node: Node) -> Expr:
        return conjunction([*(key.equality(*node.inputs) for key in self.keys), self.condition])

    def row_key(self, side: int) -> tuple[int, ...] | None:
        return None

    def passed_on(self, field: Field, side: int) -> Field:
        """What is left of an input's time attribute or window column."""
        return field.plain()

    def describe(self, node: Node) -> str:
        left, right = node.inputs
        condition = self.whole_condition(node)
        on = "" if condition == TRUE else f", on=[{render(condition, [*left.names, *right.names])}]"
        return f"type=[{self.kind}]{on}, select=[{', '.join(node.names)}]"

    def shuffle_keys(self, side: int) -> tuple[int, ...]:
        return tuple(key.columns[side] for key in self.keys)

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        width, outputs = len(node.inputs[LEFT].fields), [self.outputs[index] for index in sorted(needed)]
        used = {*outputs, *columns_in(self.condition)}
        left = Kept([*self._also_reads(LEFT), *(column for column in used if column < width)])
        right = Kept([*self._also_reads(RIGHT), *(column - width for column in used if column >= width)])
        both = Kept([*left.columns, *(width + column for column in right.columns)])
        keys = tuple(replace(key, columns=_renumbered(key.columns, left, right)) for key in self.keys)
        op = replace(self, keys=keys, condition=both.expr(self.condition), outputs=both.indices(outputs))
        return Narrowed(op._over(left, right), sorted(needed), [left.columns, right.columns])

    def _also_reads(self, side: int) -> Iterable[int]:
        return self.shuffle_keys(side)

    def _over(self, left: Kept, right: Kept) -> Self:
        return self

    def _unique_keys(self, node: Node, inputs: Sequence[Traits]) -> frozenset[frozenset[int]]:
        place = {column: index for index, column in enumerate(self.outputs)}
        keys = self._keys_of_pairs(node, inputs)
        return frozenset(frozenset(place[column] for column in key) for key in keys if key <= place.keys())

    def _keys_of_pairs(self, node: Node, inputs: Sequence[Traits]) -> Iterator[frozenset[int]]:
        width = len(node.inputs[LEFT].fields)
        joined = [frozenset(self.shuffle_keys(side)) for side in (LEFT, RIGHT)]
        # The updates of a row keep their order only if they all go to one subtask.
        lefts, rights = (
            [frozenset(column + side * width for column in key) for key in each.keys if joined[side] <= key]
            for side, each in enumerate(inputs)
        )
        single = [any(key <= joined[side] for key in each.keys) for side, each in enumerate(inputs)]
        found = [a | b for a in lefts for b in rights] if self.kind != "full" else []
        if self.kind in ("semi", "anti") or (single[RIGHT] and not pads(self.kind, RIGHT)):
            found += lefts
        if single[LEFT] and self.kind in ("inner", "right"):
            found += rights
        yield from found
        # A key column can stand for its twin, unless padding makes it NULL.
        twins = [(key.columns[LEFT], width + key.columns[RIGHT]) for key in self.keys]
        for side in (LEFT, RIGHT):
            if self.kind in ("inner", ("left", "right")[side]):
                twin = {pair[1 - side]: pair[side] for pair in twins}
                yield from (frozenset(twin.get(column, column) for column in key) for key in found)


def _renumbered(columns: tuple[int, int], left: Kept, right: Kept) -> tuple[int, int]:
    return left.index(columns[LEFT]), right.index(columns[RIGHT])


def _refuse_changes(inputs: Sequence[Traits], noun: str, fix: str) -> None:
    for side, traits in zip(("left", "right"), inputs, strict=True):
        if traits.changing:
            raise SqlError(f"{noun} takes only appended rows, but its {side} input has updates or deletes.", fix)


class Join(BaseJoin, frozen=True):
    """Keeps both inputs, and its result up to date."""

    ttl_ms: tuple[int, int] = (0, 0)
    row_keys: tuple[RowKey | None, RowKey | None] = (None, None)
    """Set once the plan is pruned. Without one, a row is found by all its values."""

    def row_key(self, side: int) -> tuple[int, ...] | None:
        return key.columns if (key := self.row_keys[side]) else None

    def describe(self, node: Node) -> str:
        ttl = ", ".join(render_duration(each) if each else "none" for each in self.ttl_ms)
        return super().describe(node) + f", ttl=[{ttl}]" * any(self.ttl_ms)

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        updates = any(each.updates and not pads(self.kind, side) for side, each in enumerate(inputs))
        # A -U becomes a -D where no -U is wanted: the +U that follows may have other partners.
        deletes = self.kind not in ("inner", "semi") or any(each.changing for each in inputs)
        return Traits(updates, deletes, self._unique_keys(node, inputs))

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return wanted or (key := self.row_keys[side]) is None or not key.upserts

    def grows_without_bound(self) -> bool:
        return not all(self.ttl_ms)


class _TimedJoin(BaseJoin, frozen=True):
    times: tuple[int, int]
    """A column of each input."""

    def _also_reads(self, side: int) -> Iterable[int]:
        return [*super()._also_reads(side), self.times[side]]

    def _over(self, left: Kept, right: Kept) -> Self:
        return replace(self, times=_renumbered(self.times, left, right))


class _SkewedJoin(_TimedJoin, frozen=True, kw_only=True):
    skew_ms: int = 0
    """How far the other time attributes that it emits, which earlier interval joins paired, may lag behind `times`."""

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        narrowed, own = (
            super().narrow(node, needed),
            (self.times[LEFT], len(node.inputs[LEFT].fields) + self.times[RIGHT]),
        )
        if all(node.fields[index].time is not Time.ROWTIME or self.outputs[index] in own for index in needed):
            return narrowed
        earlier = [each.op for each in inputs_first(node.inputs) if isinstance(each.op, IntervalJoin)]
        skew_ms = sum(max(abs(op.lower_ms), abs(op.upper_ms)) for op in earlier)
        return narrowed._replace(op=replace(narrowed.op, skew_ms=skew_ms))


class IntervalJoin(_SkewedJoin, frozen=True):
    """Pairs rows whose right time, less their left time, lies within the bounds. Both bounds count as inside."""

    time: Time
    lower_ms: int
    upper_ms: int

    def passed_on(self, field: Field, side: int) -> Field:
        # Rows that wait for the clock fall behind the watermark.
        return replace(field, window=None) if field.time in (self.time, Time.PROCTIME) else field.plain()

    def describe(self, node: Node) -> str:
        left, right = (each.names[time] for each, time in zip(node.inputs, self.times, strict=True))
        return f"{super().describe(node)}, bounds=[{right} - {left} in {self.lower_ms}..{self.upper_ms} ms]"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        _refuse_changes(inputs, "An interval join", "For a regular join, CAST a time attribute to its own type.")
        return Traits()


class WindowJoin(_TimedJoin, frozen=True):
    """Joins the rows of a window when it closes. The window's bounds are among the keys; `times` are its ends."""

    window: Window

    def passed_on(self, field: Field, side: int) -> Field:
        # Of the time attributes, only the window's own is still ahead of the watermark.
        own = field.window is not None and field.window.window == self.window
        return field if own and not pads(self.kind, 1 - side) else field.plain()

    def describe(self, node: Node) -> str:
        window = describe_window(self.window, node.inputs[LEFT].names[self.times[LEFT]])
        return f"window=[{window}], {super().describe(node)}"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        fix = "For a regular join, CAST a window's bound to TIMESTAMP."
        _refuse_changes(inputs, "A window join", fix)
        if self.window.time is Time.PROCTIME:
            # No watermark would say when both sides have sent all of a window's rows.
            raise SqlError("A window join on processing time is not supported.", f"Use event time. {fix}")
        return Traits(keys=self._unique_keys(node, inputs))

    def drops_late_rows(self) -> bool:
        return True


class TemporalJoin(_SkewedJoin, frozen=True):
    """Pairs each left row with the version of the right row that held at its time."""

    primary_key: tuple[int, ...]
    """Of the right input. Only its columns are keys: any other equality is asked of the version that was found."""

    def passed_on(self, field: Field, side: int) -> Field:
        return replace(field, window=None) if side == LEFT else field.plain()

    def describe(self, node: Node) -> str:
        return f"{super().describe(node)}, as of=[{node.inputs[LEFT].names[self.times[LEFT]]}]"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        if missing := [column for column in self.primary_key if column not in self.shuffle_keys(RIGHT)]:
            raise SqlError(
                "A temporal join must look its table up by the whole primary key.",
                f"Add an equality for {node.inputs[RIGHT].listed(missing)} to the condition.",
            )
        return Traits(inputs[LEFT].updates, inputs[LEFT].changing)

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return side == LEFT

    def _also_reads(self, side: int) -> Iterable[int]:
        return [*super()._also_reads(side), *(self.primary_key if side == RIGHT else ())]

    def _over(self, left: Kept, right: Kept) -> Self:
        return replace(super()._over(left, right), primary_key=right.indices(self.primary_key))
