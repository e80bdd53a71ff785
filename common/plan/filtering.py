"""Adding a filter to a plan, as near to the sources as it can go.

A term that can fail never sees a row that it would not have seen where it was written.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence, Set

from msgspec.structs import replace

from tailrace.common.expressions import Call, Expr, columns_in, conjunction, conjuncts, renumber, substitute
from tailrace.common.plan.aggregation import GroupAggregate, WindowAggregate
from tailrace.common.plan.join_ops import LEFT, RIGHT, BaseJoin, JoinKind, TemporalJoin, pads
from tailrace.common.plan.joins import over_side, planned, side_of
from tailrace.common.plan.lookups import LookupJoin
from tailrace.common.plan.node import Node
from tailrace.common.plan.predicates import can_fail, factored, is_movable, rejects_nulls
from tailrace.common.plan.rowwise import Calc, Union

_Terms = Sequence[Expr]


def filtered(source: Node, condition: Expr, shared: Set[Node] | None = None) -> Node:
    """The rows of `source` that meet the condition.

    The `shared` nodes have other consumers, so a filter inside one would run it twice. While they are not known, the
    filter enters only joins, whose kind it may decide. Anything with a name of its own has a projection on top.
    """
    node, rest = _absorbed(source, conjuncts(condition), shared)
    return Node(Calc(tuple(node.columns()), conjunction(rest)), (node,), node.fields) if rest else node


def _absorbed(node: Node, terms: _Terms, shared: Set[Node] | None) -> tuple[Node, _Terms]:
    """`node` with as many of the terms as it can take, and the others."""
    if isinstance(node.op, BaseJoin) and node not in (shared or ()):
        return _into_join(node, node.op, terms, shared)
    if isinstance(node.op, LookupJoin) and node not in (shared or ()):
        return _into_lookup(node, node.op, terms, shared)
    if shared is None or node in shared or not terms:
        return node, terms
    match node.op:
        case Calc():
            return _into_calc(node, node.op, terms, shared)
        case Union():
            moved, rest = _split(terms, lambda _: True)
            inputs = (filtered(each, substitute(conjunction(moved), each.columns()), shared) for each in node.inputs)
            return dataclasses.replace(node, inputs=tuple(inputs)), rest
        case WindowAggregate(window=window) if window.kind == "SESSION":
            return node, terms
        case GroupAggregate(keys=keys) | WindowAggregate(keys=keys) if keys:
            (source,) = node.inputs
            moved, rest = _split(terms, lambda term: all(column < len(keys) for column in columns_in(term)))
            condition = substitute(conjunction(moved), [source.column(key) for key in keys])
            return dataclasses.replace(node, inputs=(filtered(source, condition, shared),)), rest
    return node, terms


def _split(terms: _Terms, fits: Callable[[Expr], bool]) -> tuple[list[Expr], list[Expr]]:
    """The terms that fit and may go ahead, and those that stay."""
    moved: list[Expr] = []
    rest: list[Expr] = []
    for term in terms:
        (moved if is_movable(term) and fits(term) and not (rest and can_fail(term)) else rest).append(term)
    return moved, rest


def _into_calc(node: Node, op: Calc, terms: _Terms, shared: Set[Node]) -> tuple[Node, _Terms]:
    computed = {index for index, output in enumerate(op.outputs) if isinstance(output, Call)}
    moved, rest = _split(terms, lambda term: not columns_in(term) & computed)
    if not moved:
        return node, rest
    below = [*conjuncts(op.condition), *(substitute(term, op.outputs) for term in moved)]
    source, own = _absorbed(node.inputs[0], below, shared)
    return dataclasses.replace(node, op=Calc(op.outputs, conjunction(own)), inputs=(source,)), rest


def _into_join(node: Node, op: BaseJoin, terms: _Terms, shared: Set[Node] | None) -> tuple[Node, _Terms]:
    width, total = len(node.inputs[LEFT].fields), sum(len(each.fields) for each in node.inputs)
    originals = {renumber(term, op.outputs.__getitem__): term for term in factored(conjunction(terms))}
    kind = _tightened(op.kind, list(originals), (range(width), range(width, total)))
    pushed: tuple[list[Expr], list[Expr]] = ([], [])

    def push(term: Expr, sides: Sequence[int]) -> bool:
        side = side_of(term, width)
        # A filter on versions would bring back the version before the one that it drops.
        if side is None or side not in sides or (side == RIGHT and isinstance(op, TemporalJoin)):
            return False
        if can_fail(term) or not is_movable(term):
            return False
        pushed[side].append(over_side(term, side, width))
        return True

    # Before the join, ON may drop the rows that only count if they match, and WHERE those that are never padding.
    matching = [side for side in (LEFT, RIGHT) if not pads(kind, side) and (kind, side) != ("anti", LEFT)]
    on = [term for term in conjuncts(op.condition) if not push(term, matching)]
    where = [term for term in originals if not push(term, [side for side in (LEFT, RIGHT) if not pads(kind, 1 - side)])]
    moved, rest = _split(where, lambda _: kind == "inner")
    if kind != op.kind or moved or any(pushed):
        left, right = (
            filtered(source, conjunction(own), shared) if own else source
            for source, own in zip(node.inputs, pushed, strict=True)
        )
        new = planned(replace(op, kind=kind, condition=conjunction([*on, *moved])), left, right, node.at)
        # What is bound already counts on the columns' names and types.
        fields = (replace(a, name=b.name, type=b.type) for a, b in zip(new.fields, node.fields, strict=True))
        node = dataclasses.replace(new, fields=tuple(fields))
    return node, [originals[term] for term in rest]


def _into_lookup(node: Node, op: LookupJoin, terms: _Terms, shared: Set[Node] | None) -> tuple[Node, _Terms]:
    """Rows that are dropped first need not be looked up, and WHERE may hold the keys."""
    (source,), width = node.inputs, len(node.inputs[0].fields)
    originals = {renumber(term, op.outputs.__getitem__): term for term in factored(conjunction(terms))}
    early, rest = _split(list(originals), lambda term: side_of(term, width) == LEFT and not can_fail(term))
    moved, rest = _split(rest, lambda _: not op.pads)
    inputs = (filtered(source, conjunction(early), shared) if early else source,)
    return dataclasses.replace(node, op=op.with_terms(moved, width), inputs=inputs), [originals[term] for term in rest]


def _tightened(kind: JoinKind, terms: _Terms, columns: tuple[range, range]) -> JoinKind:
    """An outer join need not pad rows that the filter then drops."""
    if kind in ("semi", "anti"):
        return kind
    left, right = (
        pads(kind, side) and not any(rejects_nulls(term, columns[1 - side]) for term in terms) for side in (LEFT, RIGHT)
    )
    return "full" if left and right else "left" if left else "right" if right else "inner"
