"""UNION, INTERSECT and EXCEPT."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from tailrace.common.functions import cast
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.rowwise import Union, project
from tailrace.common.plan.set_operations import SetOperation
from tailrace.jobmanager.binder.grouping import distinct
from tailrace.jobmanager.binder.relations import column_types
from tailrace.jobmanager.binder.scope import Binder, binds_query
from tailrace.jobmanager.sql import Syntax


@binds_query("set_operation")
def _set_operation(binder: Binder, syntax: Syntax) -> Node:
    operator, keeps_duplicates = _operator(syntax)
    if operator != "UNION":
        left, right = _aligned(binder, [syntax.children[0], syntax.children[3]], operator)
        kind: Literal["INTERSECT", "EXCEPT"] = "EXCEPT" if operator == "EXCEPT" else "INTERSECT"
        op = SetOperation(kind, keeps_duplicates, len(left.fields), binder.state_ttl_ms(()))
        fields = tuple(field.plain() for field in union([left, right]).fields)
        return Node(op, (left, right), fields, str(syntax.children[1].at or ""))
    operands, chain = [], syntax
    while chain.kind == "set_operation" and _operator(chain) == (operator, keeps_duplicates):
        operands.append(chain.children[3])
        chain = chain.children[0]
    node = union(_aligned(binder, [chain, *reversed(operands)], operator))
    return node if keeps_duplicates else distinct(binder, node, syntax.children[1])


def union(inputs: Sequence[Node]) -> Node:
    """Of nodes with the same types. A column is a time attribute if it is one in all of them."""
    fields = []
    for first, *others in zip(*(each.fields for each in inputs), strict=True):
        time = first.time if all(other.time == first.time for other in others) else None
        window = first.window if all(other.window == first.window for other in others) else None
        fields.append(
            Field(first.name, first.type.or_null(any(each.type.nullable for each in (first, *others))), time, window)
        )
    return Node(Union(), tuple(inputs), tuple(fields))


def _operator(syntax: Syntax) -> tuple[str, bool]:
    _, operator, quantifier, _ = syntax.children
    return operator.words, quantifier is not None and quantifier.words == "ALL"


def _aligned(binder: Binder, operands: Sequence[Syntax], operator: str) -> list[Node]:
    """The operands, with their columns cast to common types and named as in the first."""
    nodes = [binder.query(operand) for operand in operands]
    types = column_types([node.types for node in nodes], operands, f"side of {operator}")
    return [project(node, list(map(cast, node.columns(), types)), nodes[0].names) for node in nodes]
