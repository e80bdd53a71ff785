"""OVER. A filter on ROW_NUMBER becomes Top-N later, in the planner."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common.datatypes import Kind
from tailrace.common.errors import suggest
from tailrace.common.expressions import Column, Expr, Outer, renumber, walk
from tailrace.common.plan.aggregation import Aggregation, window_bounds
from tailrace.common.plan.node import Field, Node, Time
from tailrace.common.plan.over import POSITIONAL, Frame, Over
from tailrace.common.plan.ranking import LAST_RANK
from tailrace.common.plan.rowwise import Calc, field_of, with_columns
from tailrace.common.plan.sorting import leading_time
from tailrace.common.plan.tables import Values
from tailrace.jobmanager.binder.ordering import in_batch_mode, sort_keys, without_windows
from tailrace.jobmanager.binder.over_functions import bind_function
from tailrace.jobmanager.binder.scope import Scope, binds_expression
from tailrace.jobmanager.sql import Syntax

_CLAUSES = ("SELECT", "QUALIFY", "WHEN", "this place")


class _Window(NamedTuple):
    partition: Sequence[Syntax]
    order: Sequence[Syntax]
    frame: Syntax | None


@binds_expression("over")
def _over(scope: Scope, syntax: Syntax) -> Expr:
    if scope.clause not in _CLAUSES or scope.node.op == Values(((),)):
        raise syntax.error(f"OVER cannot be used in {scope.clause}.", "Select it in a subquery, or use QUALIFY.")
    function, window = syntax.children[0], _window(scope, syntax.children[1], ())
    outer_clause, scope.clause = scope.clause, "the window of OVER"
    partition, order = scope.bind_all(window.partition), scope.bind_all(key.children[0] for key in window.order)
    frame = _frame(scope, window.frame) if window.frame else Frame()
    scope.clause = outer_clause

    keys = [*partition, *order]
    _refuse_outer_columns(syntax, keys)
    by_arrival = any(field_of(key, "", scope.node.fields).time is Time.PROCTIME for key in order)
    aggregation, field = bind_function(scope, function, () if by_arrival else order)
    _refuse_outer_columns(syntax, [used for each in aggregation.accumulations for used in (*each.args, each.condition)])
    if aggregation.accumulations[0].accumulator in POSITIONAL:
        if not order:
            raise syntax.error(f"{field.name.upper()} needs ORDER BY in its window.")
        frame = Frame()

    def planned(source: Node, columns: Sequence[int]) -> Over:
        order = sort_keys(window.order, columns[len(partition) :], source)
        time = leading_time(order, source.fields) if len(order) == 1 else None
        if window.frame and frame.reach_ms is not None and not time:
            raise window.frame.error("A bounded RANGE needs ORDER BY a time attribute, ascending.")
        ttl_ms = scope.binder.state_ttl_ms({name.table[-1] for name in scope.names if name.table})
        by = tuple(dict.fromkeys(columns[: len(partition)]))
        return Over(by, order, frame, aggregation, time, in_batch_mode(scope.binder), ttl_ms)

    if isinstance(last := scope.node.op, Over):
        columns = _columns_of(keys, below := scope.node.inputs[0])
        if len(columns) == len(keys) and planned(below, columns) == replace(last, aggregation=aggregation):
            return _add_result(scope, last, aggregation, field)
    source, columns = with_columns(scope.node, keys)
    op = planned(source, columns)
    fields = source.fields if op.time or window_bounds(source.fields, op.partition) else without_windows(source.fields)
    scope.node = Node(op, (source,), (*fields, field), str(syntax.at or ""))
    return scope.node.column(len(fields))


def _window(scope: Scope, syntax: Syntax, enclosing: tuple[str, ...]) -> _Window:
    """A window's name or definition, with the parts that it takes from the one that it names."""
    if syntax.kind != "window":
        if syntax.text not in scope.windows:
            raise syntax.error(f"There is no window `{syntax.text}`.", suggest(syntax.text, scope.windows))
        if syntax.text in enclosing:
            raise syntax.error(f"The window `{syntax.text}` is defined in terms of itself.")
        return _window(scope, scope.windows[syntax.text], (*enclosing, syntax.text))
    name, partition_by, order_by, frame = syntax.children
    base = _window(scope, name, enclosing) if name else _Window((), (), None)
    if name and (partition_by or (order_by and base.order) or (frame and base.frame)):
        raise syntax.error(f"A window based on `{name.text}` can only add the ORDER BY or the frame that it lacks.")
    return _Window(
        partition_by.children if partition_by else base.partition,
        order_by.children if order_by else base.order,
        frame or base.frame,
    )


def _frame(scope: Scope, syntax: Syntax) -> Frame:
    unit, start, *end = syntax.children
    rows = unit.words == "ROWS"
    if start.kind.endswith("following") or (end and end[0].kind != "current_row"):
        raise syntax.error(
            "A frame must end at the CURRENT ROW: FOLLOWING, and an end that is PRECEDING, are not supported.",
            f"Write it as {unit.words} BETWEEN ... PRECEDING AND CURRENT ROW.",
        )
    if start.kind != "preceding":
        return Frame(rows, 0 if start.kind == "current_row" else None)
    if rows:
        length = scope.constant(start.children[0], t.INTEGERS, "a constant number of rows")
    else:
        wanted = "a constant interval of days or shorter units, such as INTERVAL '10' MINUTE"
        length = scope.constant(start.children[0], [Kind.INTERVAL_MILLIS], wanted)
    if length < 0:
        raise start.error("The length of a frame cannot be negative.")
    return Frame(rows, min(length, LAST_RANK))


def _refuse_outer_columns(syntax: Syntax, expressions: Sequence[Expr]) -> None:
    if any(isinstance(each, Outer) for each in walk(*expressions)):
        raise syntax.error("OVER cannot use the columns of an enclosing query.")


def _columns_of(keys: Sequence[Expr], source: Node) -> tuple[int, ...]:
    """Where `with_columns` has put these keys, if `source` has them all."""
    computed = source.op.outputs if isinstance(source.op, Calc) else ()
    if computed and list(computed[: len(source.inputs[0].fields)]) != source.inputs[0].columns():
        computed = ()
    if not all(isinstance(key, Column) or key in computed for key in keys):
        return ()
    return tuple(key.index if isinstance(key, Column) else computed.index(key) for key in keys)


def _add_result(scope: Scope, op: Over, added: Aggregation, field: Field) -> Expr:
    """Calls over one window share its operation, and what they have in common is computed once."""
    node = scope.node
    accumulations = tuple(dict.fromkeys([*op.aggregation.accumulations, *added.accumulations]))
    result = renumber(added.results[0], lambda index: accumulations.index(added.accumulations[index]))
    if result not in op.aggregation.results:
        op = replace(op, aggregation=Aggregation(accumulations, (*op.aggregation.results, result)))
        scope.node = Node(op, node.inputs, (*node.fields, field), node.at)
    return scope.node.column(len(node.inputs[0].fields) + op.aggregation.results.index(result))
