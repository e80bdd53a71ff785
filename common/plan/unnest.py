"""Joining each row with the elements of a collection that is computed from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import TRUE, Expr, columns_in
from tailrace.common.plan.node import Field, Kept, Narrowed, Node, Op, Traits
from tailrace.common.rendering import render


class Unnest(Op, frozen=True):
    """Emits each row once for each element. A table function takes this path as a call that gives an ARRAY of ROWs."""

    keeps_stamps: ClassVar[bool] = True
    collection: Expr
    ordinality: bool
    passed: tuple[int, ...]
    """The input's columns that are emitted, before those of `element_fields`."""
    condition: Expr = TRUE
    """Over what is emitted."""
    pads: bool = False
    """A row that gives nothing else is emitted once with NULLs, as by LEFT JOIN."""

    def describe(self, node: Node) -> str:
        where = "" if self.condition == TRUE else f", where=[{render(self.condition, node.names)}]"
        collection = render(self.collection, node.inputs[0].names)
        return f"{'left' if self.pads else 'inner'}, collection=[{collection}], select=[{', '.join(node.names)}]{where}"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        # An update can leave a row with fewer elements, so some -U rows have no +U.
        return Traits(inputs[0].updates, inputs[0].changing)

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        outputs = Kept([*needed, *columns_in(self.condition), *range(len(self.passed), len(node.fields))])
        passed = [self.passed[index] for index in outputs.columns if index < len(self.passed)]
        read = Kept([*passed, *columns_in(self.collection)])
        op = replace(
            self,
            collection=read.expr(self.collection),
            passed=read.indices(passed),
            condition=outputs.expr(self.condition),
        )
        return Narrowed(op, outputs.columns, [read.columns])


def element_fields(collection: DataType, ordinality: bool) -> list[Field]:
    element = collection.children[0]
    if collection.kind is Kind.MAP:
        fields = list(map(Field, ("KEY", "VALUE"), collection.children))
    elif element.kind is Kind.ROW:
        fields = list(map(Field, element.names, element.children))
    else:
        fields = [Field("EXPR$0", element)]
    return fields + [Field("ORDINALITY", t.INT.not_null())] * ordinality


def unnest(source: Node, collection: Expr, ordinality: bool, condition: Expr = TRUE, pads: bool = False) -> Node:
    """All columns of `source`, and then those of `element_fields`."""
    added = (
        Field(each.name, each.type.or_null(pads or each.type.nullable))
        for each in element_fields(collection.type, ordinality)
    )
    op = Unnest(collection, ordinality, tuple(range(len(source.fields))), condition, pads)
    return Node(op, (source,), (*source.fields, *added))
