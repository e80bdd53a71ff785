"""The operations that the Table API and batch mode add to those of SQL."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from tailrace.common.expressions import columns_in
from tailrace.common.plan.node import Kept, Narrowed, Node, Op, Traits
from tailrace.common.plan.tables import Watermark
from tailrace.common.rendering import render


class Elements(Op, frozen=True):
    """Rows that travel with the job, as Arrow IPC. It emits them for the one empty row that is its input."""

    body: bytes
    size: int
    columns: tuple[int, ...]

    def describe(self, node: Node) -> str:
        return f"rows={self.size}, columns=[{', '.join(node.names)}]"

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        kept = sorted(needed)
        return Narrowed(replace(self, columns=tuple(self.columns[index] for index in kept)), kept, [[]])


class AssignWatermarks(Op, frozen=True):
    """Replaces the watermarks of a stream by those that its table declares."""

    watermark: Watermark

    def describe(self, node: Node) -> str:
        return f"watermark=[{render(self.watermark.expression, node.names)}]"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return inputs[0]

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return wanted

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        rowtime, expression = self.watermark.rowtime, self.watermark.expression
        kept = Kept([*needed, rowtime, *columns_in(expression)])
        op = AssignWatermarks(Watermark(kept.index(rowtime), kept.expr(expression)))
        return Narrowed(op, kept.columns, [kept.columns])


class FinalRows(Op, frozen=True):
    """Applies all changes, and emits the rows that are left when the input ends."""

    keys: tuple[int, ...]
    unique: bool
    """A row replaces the last one with its keys. Otherwise the keys are all columns, and copies are counted."""

    def describe(self, node: Node) -> str:
        return f"key=[{node.listed(self.keys)}]" if self.unique else ""

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        return Traits(keys=inputs[0].keys)

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return not self.unique

    def shuffle_keys(self, side: int) -> tuple[int, ...]:
        return self.keys

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        keys = self.keys if self.unique else sorted(needed)
        kept = Kept([*needed, *keys])
        return Narrowed(replace(self, keys=kept.indices(keys)), kept.columns, [kept.columns])
