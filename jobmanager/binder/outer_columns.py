"""Finding and replacing the `Outer` expressions of a plan, in whatever part of an operation they are."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from tailrace.common.datatypes import DataType
from tailrace.common.expressions import Column, Expr, Literal, Outer
from tailrace.common.plan.node import Node, inputs_first

_Part = TypeVar("_Part")


def outers_in(part: object) -> set[Outer]:
    """`part` is an operation, an expression or a tuple of those."""
    found, seen, waiting = set(), set(), [part]
    while waiting:
        if isinstance(each := waiting.pop(), Outer):
            found.add(each)
        elif id(each) not in seen:
            seen.add(id(each))
            waiting += _parts(each)
    return found


def with_outers(part: _Part, change: Callable[[Outer], Expr]) -> _Part:
    changed: Any = part
    if isinstance(part, Outer):
        changed = change(part)
    elif parts := [with_outers(each, change) for each in _parts(part)]:
        if isinstance(part, msgspec.Struct):
            changed = msgspec.structs.replace(part, **dict(zip(part.__struct_fields__, parts, strict=True)))
        else:
            changed = getattr(part, "_make", tuple)(parts)
    return changed  # type: ignore[no-any-return]


def outers_under(root: Node) -> dict[Node, set[Outer]]:
    """For each node, listed after its inputs, the columns of enclosing queries that its rows depend on."""
    found: dict[Node, set[Outer]] = {}
    for node in inputs_first([root]):
        found[node] = outers_in(node.op).union(*(found[each] for each in node.inputs))
    return found


def shifted(root: Node, levels: int) -> Node:
    """The same plan, as seen from a query that is nested `levels` deeper."""
    moved: dict[Node, Node] = {}
    for node, outers in outers_under(root).items():
        if outers:
            op = with_outers(node.op, lambda outer: Outer(outer.depth + levels, outer.index, outer.type))
            moved[node] = replace(node, op=op, inputs=tuple(moved.get(each, each) for each in node.inputs))
    return moved.get(root, root)


def _parts(part: object) -> Iterator[Any]:
    if isinstance(part, tuple):
        yield from part
    elif isinstance(part, msgspec.Struct) and not isinstance(part, Column | Literal | DataType):
        yield from msgspec.structs.astuple(part)
