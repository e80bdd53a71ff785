"""Building a join: its condition decides what its keys are, and which operation runs it."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common.errors import located
from tailrace.common.expressions import NULL, TRUE, Call, Column, Expr, columns_in, conjunction, conjuncts, renumber
from tailrace.common.functions import call
from tailrace.common.plan.aggregation import window_bounds
from tailrace.common.plan.join_ops import (
    LEFT,
    RIGHT,
    BaseJoin,
    IntervalJoin,
    Join,
    JoinKey,
    JoinKind,
    TemporalJoin,
    WindowJoin,
    pads,
)
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.predicates import can_fail, factored, is_movable
from tailrace.common.plan.rowwise import with_columns
from tailrace.common.plan.time_bounds import time_bounds


def join(
    left: Node, right: Node, kind: JoinKind, condition: Expr, at: str = "", ttl_ms: tuple[int, int] = (0, 0)
) -> Node:
    """The condition is over the left columns and then the right ones. Semi and anti joins give only the left ones."""
    width = len(left.fields) + (0 if kind in ("semi", "anti") else len(right.fields))
    return planned(Join(kind, (), condition, tuple(range(width)), ttl_ms), left, right, at)


def planned(op: BaseJoin, left: Node, right: Node, at: str) -> Node:
    """A node for `op`, with what its condition says of keys and times taken out of the condition.

    `op` may have been planned before, and have gained terms since.
    """
    op = replace(op, condition=conjunction(factored(op.condition)))
    if isinstance(op, Join):
        with located(at):
            op = _with_time_bounds(op, left, right)
    op, left, right = _with_keys(op, left, right)
    if isinstance(op, Join):
        op = _with_window(op, left, right)
    fields = [_output(op, field, side) for side, source in enumerate((left, right)) for field in source.fields]
    return Node(op, (left, right), tuple(fields[column] for column in op.outputs), at)


def side_of(expression: Expr, width: int) -> int | None:
    """The one input that an expression reads, given how many columns the left has."""
    sides = {int(column >= width) for column in columns_in(expression)}
    return sides.pop() if len(sides) == 1 else None


def over_side(expression: Expr, side: int, width: int) -> Expr:
    """An expression that reads one input, over that input's own columns."""
    return renumber(expression, lambda column: column - side * width)


def _output(op: BaseJoin, field: Field, side: int) -> Field:
    field = op.passed_on(field, side)
    return replace(field, type=field.type.or_null()) if pads(op.kind, 1 - side) else field


def _with_time_bounds(op: Join, left: Node, right: Node) -> BaseJoin:
    terms, fields, width = conjuncts(op.condition), [*left.fields, *right.fields], len(left.fields)
    # Within a window, the window is the better bound.
    if op.kind in ("semi", "anti") or isinstance(_with_window(*_with_keys(op, left, right)), WindowJoin):
        return op
    if (bounds := time_bounds(terms, fields, width)) is None:
        return op
    rest, time = conjunction(term for term in terms if term not in bounds.terms), fields[bounds.left].time
    assert time is not None
    times = (bounds.left, bounds.right - width)
    return IntervalJoin(op.kind, op.keys, rest, op.outputs, times, time, bounds.lower_ms, bounds.upper_ms)


def _with_window(op: BaseJoin, left: Node, right: Node) -> BaseJoin:
    alike = dict(
        key.columns
        for key in op.keys
        if left.fields[key.columns[LEFT]].window == right.fields[key.columns[RIGHT]].window
    )
    if (bounds := window_bounds(left.fields, alike)) is None:
        return op
    window, _, end = bounds
    return WindowJoin(op.kind, op.keys, op.condition, op.outputs, (end, alike[end]), window)


def _with_keys(op: BaseJoin, left: Node, right: Node) -> tuple[BaseJoin, Node, Node]:
    """Makes keys of equalities. The inputs gain a column for each key that has to be computed."""
    width = len(left.fields)
    rest: list[Expr] = []
    values: tuple[list[Expr], list[Expr]] = ([], [])
    null_safe: list[bool] = []
    for term in conjuncts(op.condition):
        operands = _equated(term, width)
        if operands is None or not _may_be_key(op, over_side(operands[RIGHT], RIGHT, width)):
            rest.append(term)
            continue
        null_safe.append(isinstance(term, Call) and term.name == "NOT")
        for side, operand in enumerate(operands):
            guards = [each for each in rest if side_of(each, width) == side and is_movable(each)]
            values[side].append(over_side(_guarded(operand, guards), side, width))
        if operands[LEFT].type.kind in t.FLOATS and not null_safe[-1]:
            rest.append(term)  # As a key, NaN would equal itself.
    (left, left_keys), (right, right_keys) = with_columns(left, values[LEFT]), with_columns(right, values[RIGHT])
    keys = map(JoinKey, zip(left_keys, right_keys, strict=True), null_safe)

    def moved(column: int) -> int:
        return column if column < width else column - width + len(left.fields)

    op = replace(
        op,
        keys=tuple(dict.fromkeys([*op.keys, *keys])),
        condition=renumber(conjunction(rest), moved),
        outputs=tuple(map(moved, op.outputs)),
    )
    return op, left, right


def _equated(term: Expr, width: int) -> tuple[Expr, Expr] | None:
    """The left and the right value that a term says are equal."""
    match term:
        case Call("=", [a, b]) | Call("NOT", [Call("IS DISTINCT FROM", [a, b])]) if is_movable(term):
            sides = side_of(a, width), side_of(b, width)
            return (a, b) if sides == (LEFT, RIGHT) else (b, a) if sides == (RIGHT, LEFT) else None
    return None


def _may_be_key(op: BaseJoin, right_value: Expr) -> bool:
    if not isinstance(op, TemporalJoin):
        return True
    return isinstance(right_value, Column) and right_value.index in op.primary_key


def _guarded(value: Expr, guards: Sequence[Expr]) -> Expr:
    """A key is computed before the rest of the condition, which may be there to keep it from failing."""
    guard = conjunction(guards)
    return call("CASE", guard, value, NULL) if guard != TRUE and can_fail(value) else value
