"""Windows, as in `Tumble.over(lit(10).minutes).on(col("rowtime")).alias("w")`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

from tailrace.jobmanager.sql import Syntax
from tailrace.table._selection import expressions_of
from tailrace.table._syntax import called, node, refusal, token, words
from tailrace.table.expression import Expression, name_of

__all__ = ["GroupWindow", "Over", "OverWindow", "Session", "Slide", "Tumble"]


@dataclass(frozen=True)
class GroupWindow:
    """Each step of its description gives a new one."""

    _kind: str
    _length: Syntax
    _slide: Syntax | None = None
    _time: Syntax | None = None
    _name: str = ""

    def every(self, slide: Expression) -> Self:
        if self._kind != "HOP":
            raise refusal("Only a Slide window takes `every`.")
        return replace(self, _slide=expressions_of([slide])[0])

    def on(self, time_field: Expression) -> Self:
        return replace(self, _time=expressions_of([time_field])[0])

    def alias(self, alias: str) -> Self:
        return replace(self, _name=name_of(alias))

    def _arguments(self) -> list[Syntax]:
        if not (self._time and self._name) or (self._kind == "HOP" and not self._slide):
            steps = ".every(...)" * (self._kind == "HOP") + '.on(col("rowtime")).alias("w")'
            raise refusal("The window is not complete.", f"It needs {steps}.")
        return [self._time, *filter(None, [self._slide]), self._length]

    def _call(self, part: str = "") -> Syntax:
        """As GROUP BY takes it; or a part, such as TUMBLE_START."""
        return called(f"{self._kind}_{part.upper()}" if part else self._kind, *self._arguments())


class Tumble:
    @classmethod
    def over(cls, size: Expression) -> GroupWindow:
        """The size is an interval, or `row_interval(n)`."""
        return GroupWindow("TUMBLE", expressions_of([size])[0])


class Slide:
    @classmethod
    def over(cls, size: Expression) -> GroupWindow:
        return GroupWindow("HOP", expressions_of([size])[0])


class Session:
    @classmethod
    def with_gap(cls, gap: Expression) -> GroupWindow:
        return GroupWindow("SESSION", expressions_of([gap])[0])


@dataclass(frozen=True)
class OverWindow:
    _partition: tuple[Syntax, ...] = ()
    _order: Syntax | None = None
    _preceding: Syntax | None = None
    _following: Syntax | None = None
    _name: str = ""

    def order_by(self, order_by: Expression) -> Self:
        return replace(self, _order=expressions_of([order_by])[0])

    def preceding(self, preceding: Expression) -> Self:
        """An interval, `row_interval(n)`, UNBOUNDED_ROW, or UNBOUNDED_RANGE, which is the default."""
        return replace(self, _preceding=expressions_of([preceding])[0])

    def following(self, following: Expression) -> Self:
        return replace(self, _following=expressions_of([following])[0])

    def alias(self, alias: str) -> Self:
        return replace(self, _name=name_of(alias))

    def _named(self) -> Syntax:
        if not self._name:
            raise refusal("The window has no name.", 'End it with .alias("w").')
        return node("named_window", token(self._name), self._syntax())

    def _syntax(self) -> Syntax:
        partition = node("partition_by", *self._partition) if self._partition else None
        order = self._order and node("order_by", sort_key(self._order))
        if not (start := self._preceding):
            return node("window", None, partition, order, None)
        unit = words("ROWS" if start.kind == "row_interval" or start.text.endswith("_ROW") else "RANGE")
        bounds = [_bound(start, "preceding"), *([_bound(self._following, "following")] if self._following else [])]
        return node("window", None, partition, order, node("frame", unit, *bounds))


class Over:
    @classmethod
    def partition_by(cls, *partition_by: Expression) -> OverWindow:
        return OverWindow(tuple(expressions_of(partition_by)))

    @classmethod
    def order_by(cls, order_by: Expression) -> OverWindow:
        return OverWindow().order_by(order_by)


def sort_key(syntax: Syntax, nulls_greatest: bool = False) -> Syntax:
    value, direction = (syntax.children[0], syntax.kind) if syntax.kind in ("asc", "desc") else (syntax, "asc")
    nulls = words("NULLS LAST" if direction == "asc" else "NULLS FIRST") if nulls_greatest else None
    return node("sort_key", value, words(direction), nulls)


def _bound(length: Syntax, side: str) -> Syntax:
    if length.kind in ("unbounded", "current_row"):
        return node(length.kind.replace("unbounded", f"unbounded_{side}"))
    return node(side, length.children[0] if length.kind == "row_interval" else length)
