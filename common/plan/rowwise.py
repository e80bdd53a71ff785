"""Operations that look at one row at a time, and keep no state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from tailrace.common.expressions import TRUE, Call, Column, Expr, columns_in
from tailrace.common.plan.node import Field, Kept, Narrowed, Node, Op, Time, Traits
from tailrace.common.rendering import render


class Calc(Op, frozen=True):
    """Keeps the rows that meet the condition, and computes the outputs from each."""

    keeps_stamps: ClassVar[bool] = True
    outputs: tuple[Expr, ...]
    condition: Expr = TRUE

    def describe(self, node: Node) -> str:
        names = node.inputs[0].names
        where = "" if self.condition == TRUE else f", where=[{render(self.condition, names)}]"
        return f"select=[{select_list(self.outputs, names, node.names)}]{where}"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        passed = {output.index: index for index, output in enumerate(self.outputs) if isinstance(output, Column)}
        keys = (frozenset(passed[column] for column in key) for key in inputs[0].keys if key <= passed.keys())
        return inputs[0]._replace(keys=frozenset(keys))

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        # If an update can take a row out of the filter, its -U is the only sign of that.
        tested = columns_in(self.condition)
        return wanted or (self.condition != TRUE and not any(tested <= key for key in inputs[0].keys))

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        outputs = [self.outputs[index] for index in sorted(needed)]
        kept = Kept(columns_in(self.condition, *outputs))
        return Narrowed(Calc(tuple(map(kept.expr, outputs)), kept.expr(self.condition)), sorted(needed), [kept.columns])


class Expand(Op, frozen=True):
    """Turns each row into one row for each projection, as GROUPING SETS need."""

    keeps_stamps: ClassVar[bool] = True
    projections: tuple[tuple[Expr, ...], ...]

    def describe(self, node: Node) -> str:
        names = node.inputs[0].names
        return ", ".join(f"[{select_list(outputs, names, node.names)}]" for outputs in self.projections)

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        projections = [[outputs[index] for index in sorted(needed)] for outputs in self.projections]
        kept = Kept(columns_in(*(output for outputs in projections for output in outputs)))
        op = Expand(tuple(tuple(map(kept.expr, outputs)) for outputs in projections))
        return Narrowed(op, sorted(needed), [kept.columns])


class Union(Op, frozen=True):
    keeps_stamps: ClassVar[bool] = True

    def needs_before(self, side: int, inputs: Sequence[Traits], wanted: bool) -> bool:
        return wanted

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        return Narrowed(self, sorted(needed), [sorted(needed)] * len(node.inputs))


def select_list(outputs: Sequence[Expr], input_names: Sequence[str], names: Sequence[str]) -> str:
    rendered = (render(output, input_names) for output in outputs)
    return ", ".join(sql if sql == name else f"{sql} AS {name}" for sql, name in zip(rendered, names, strict=True))


def field_of(output: Expr, name: str, source: Sequence[Field]) -> Field:
    if isinstance(output, Column):
        return source[output.index].renamed(name)
    return Field(name, output.type, Time.PROCTIME if isinstance(output, Call) and output.name == "PROCTIME" else None)


def project(source: Node, outputs: Sequence[Expr], names: Sequence[str]) -> Node:
    fields = (field_of(output, name, source.fields) for output, name in zip(outputs, names, strict=True))
    return Node(Calc(tuple(outputs)), (source,), tuple(fields))


def pick(source: Node, columns: Sequence[int]) -> Node:
    if list(columns) == list(range(len(source.fields))):
        return source
    return project(
        source, [source.column(index) for index in columns], [source.fields[index].name for index in columns]
    )


def with_columns(source: Node, expressions: Sequence[Expr]) -> tuple[Node, tuple[int, ...]]:
    """`source`, widened by those expressions that are not columns already, and the column that holds each."""
    added = [each for each in dict.fromkeys(expressions) if not isinstance(each, Column)]
    indices = tuple(
        each.index if isinstance(each, Column) else len(source.fields) + added.index(each) for each in expressions
    )
    names = [*source.names, *(render(each, source.names) for each in added)]
    return project(source, [*source.columns(), *added], names) if added else source, indices
