"""Where rows come from and where they go."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from tailrace.common import expressions
from tailrace.common.datatypes import Kind
from tailrace.common.expressions import Call, Column, Expr, columns_in
from tailrace.common.options import masked
from tailrace.common.plan.node import Field, Kept, Narrowed, Node, Op, Traits
from tailrace.common.plan.rowwise import select_list
from tailrace.common.rendering import render


class TableSpec(msgspec.Struct, frozen=True):
    """A table as its connector sees it."""

    name: str
    columns: tuple[Field, ...]
    """Only the physical ones, which the keys below count."""
    settings: tuple[tuple[str, str], ...]
    primary_key: tuple[int, ...] = ()
    partition_keys: tuple[int, ...] = ()

    @property
    def options(self) -> dict[str, str]:
        return dict(self.settings)

    def describe(self) -> str:
        return (
            f"table={self.name}, options=[{', '.join(f'{key}={masked(key, value)}' for key, value in self.settings)}]"
        )


class Watermark(msgspec.Struct, frozen=True):
    rowtime: int
    expression: Expr

    @property
    def delay_ms(self) -> int | None:
        """How far it trails the event time, if that is fixed."""
        match self.expression:
            case Column(self.rowtime):
                return 0
            case Call("-", (Column(self.rowtime), expressions.Literal(int(delay), unit))) if (
                unit.kind is Kind.INTERVAL_MILLIS
            ):
                return delay
        return None


class Scan(Op, frozen=True):
    """Reads a table, computes its columns, and follows the watermark of each split."""

    table: TableSpec
    reads: tuple[int | str, ...]
    """Physical columns by number, and metadata by key."""
    outputs: tuple[Expr, ...]
    """Over what is read."""
    watermark: Watermark | None
    """Over the outputs."""
    changes: Literal["append", "retract", "upsert"]
    bounded: bool
    late: LateTable | None = None
    """The planner turns this into nodes, before it prunes columns."""

    @property
    def read_names(self) -> list[str]:
        return [self.table.columns[read].name if isinstance(read, int) else read for read in self.reads]

    def describe(self, node: Node) -> str:
        watermark = f", watermark=[{render(self.watermark.expression, node.names)}]" if self.watermark else ""
        return f"{self.table.describe()}, select=[{select_list(self.outputs, self.read_names, node.names)}]{watermark}"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        if self.changes == "append":
            return Traits()
        passed = {self.reads[each.index]: index for index, each in enumerate(self.outputs) if isinstance(each, Column)}
        key = self.table.primary_key
        keys = [frozenset(passed[column] for column in key)] if key and set(key) <= passed.keys() else []
        return Traits(updates=True, deletes=True, keys=frozenset(keys))

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        watermark = self.watermark
        outputs = Kept(needed | ({watermark.rowtime, *columns_in(watermark.expression)} if watermark else set()))
        reads = Kept(columns_in(*(self.outputs[index] for index in outputs.columns)))
        op = replace(
            self,
            reads=tuple(self.reads[index] for index in reads.columns),
            outputs=tuple(reads.expr(self.outputs[index]) for index in outputs.columns),
            watermark=watermark and Watermark(outputs.index(watermark.rowtime), outputs.expr(watermark.expression)),
        )
        return Narrowed(op, outputs.columns, [])


class Values(Op, frozen=True):
    """Rows of constant expressions, which are cast to the node's types."""

    rows: tuple[tuple[Expr, ...], ...]

    def describe(self, node: Node) -> str:
        return f"rows={len(self.rows)}, columns=[{', '.join(node.names)}]"

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        columns = sorted(needed)
        return Narrowed(Values(tuple(tuple(row[index] for index in columns) for row in self.rows)), columns, [])


class Write(Op, frozen=True):
    """Writes its input, which has the table's physical columns and then the `metadata`, to a connector."""

    table: TableSpec
    changes: Literal["append", "retract", "upsert"]
    """What the sink takes. An upsert sink gets no -U rows."""
    metadata: tuple[str, ...] = ()
    overwrite: bool = False
    static_partition: tuple[tuple[int, Expr], ...] = ()
    materialize: str | None = None
    """For a sink that keeps a row for each key: whether changes are put in order first. AUTO, FORCE or NONE."""
    ttl_ms: int = 0
    """How long the rows that this takes are kept."""
    for_late_rows: bool = False
    """No INSERT asked for it."""

    def describe(self, node: Node) -> str:
        return self.table.describe()

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return self.changes == "retract"

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return (self.table.primary_key or None) if self.changes == "upsert" else None


class LateTable(msgspec.Struct, frozen=True):
    """Where a scan's late rows go."""

    write: Write
    values: tuple[Expr, ...]
    """What it is given, over the scan's outputs."""
    names: tuple[str, ...]


class Collect(Op, frozen=True):
    """Sends its input to the client."""
