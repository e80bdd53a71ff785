"""Between the kinds of rows and a column of codes: TO_CHANGELOG and FROM_CHANGELOG."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from tailrace.common.batch import DELETE, UPDATE_AFTER, UPDATE_BEFORE
from tailrace.common.errors import SqlError
from tailrace.common.plan.node import Node, Op, Traits

KIND_NAMES = ("INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE")


class ToChangelog(Op, frozen=True):
    """Appends each change as a row that starts with the code of its kind. A kind without a code is dropped."""

    keeps_stamps: ClassVar[bool] = True
    codes: tuple[str | None, ...]
    """By kind."""

    def describe(self, node: Node) -> str:
        codes = (f"{name}={code}" for name, code in zip(KIND_NAMES, self.codes, strict=True) if code is not None)
        return f"codes=[{', '.join(codes)}]"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return Traits()


class FromChangelog(Op, frozen=True):
    """Gives each row the kind that one of its columns names, and drops that column."""

    keeps_stamps: ClassVar[bool] = True
    column: int
    kinds: tuple[tuple[str, int], ...]
    """Codes, and the kind that each stands for."""

    def describe(self, node: Node) -> str:
        codes = ", ".join(f"{code}={KIND_NAMES[kind]}" for code, kind in self.kinds)
        return f"op=[{node.inputs[0].names[self.column]}], codes=[{codes}]"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        if inputs[0].changing:
            raise SqlError("FROM_CHANGELOG takes only appended rows, but its input has updates or deletes.")
        kinds = {kind for _, kind in self.kinds}
        return Traits(updates=bool(kinds & {UPDATE_BEFORE, UPDATE_AFTER}), deletes=DELETE in kinds)
