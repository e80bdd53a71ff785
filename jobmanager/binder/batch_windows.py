"""In batch mode any timestamp can be cut into windows. Each window gets a hidden time attribute."""

from __future__ import annotations

from collections.abc import Callable

from tailrace.common import datatypes as t
from tailrace.common.expressions import Column
from tailrace.common.functions import call, cast
from tailrace.common.plan.filtering import filtered
from tailrace.common.plan.node import Field, Node, Time
from tailrace.common.plan.rowwise import Calc
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.scope import Binder, Name, Scope, binds_query, binds_relation
from tailrace.jobmanager.binder.windows import BOUND_FUNCTIONS, is_group_window
from tailrace.jobmanager.sql import Syntax

_HIDDEN = "$time"


class BatchBinder(Binder):
    def query(self, syntax: Syntax) -> Node:
        return super().query(_with_hidden_times(syntax))


def rewritten(syntax: Syntax, change: Callable[[Syntax], Syntax | None]) -> Syntax:
    """`syntax` with each outermost node that `change` answers replaced by the answer."""
    if changed := change(syntax):
        return changed
    children = [rewritten(child, change) if isinstance(child, Syntax) else child for child in syntax.children]
    unchanged = all(new is old for new, old in zip(children, syntax.children, strict=True))
    return syntax if unchanged else Syntax(syntax.kind, children, syntax.text, syntax.at)


def _with_hidden_times(query: Syntax) -> Syntax:
    """Only of this query: those inside it come here in their turn."""

    def change(syntax: Syntax) -> Syntax | None:
        if syntax.kind == "table_function":
            return _table_function(syntax)
        if syntax.kind == "select" and syntax.children[1] and (group_by := syntax.children[3]):
            window = next(filter(is_group_window, group_by.children), None)
            if window and (args := parts_of(window).args) and not _is_hidden(args[0]):
                head, relation, *clauses = syntax.children
                head, *clauses = (each and rewritten(each, _group_window) for each in (head, *clauses))
                timed = Syntax("timed_table", [rewritten(relation, change), args[0]], at=relation.at)
                return Syntax("select", [head, timed, *clauses], at=syntax.at)
        return syntax if syntax.kind in ("without_time", "timed_table") else None

    return rewritten(query, change)


def _group_window(syntax: Syntax) -> Syntax | None:
    if syntax.kind in binds_query.by_key:
        return syntax
    if is_group_window(syntax) or (syntax.kind == "call" and parts_of(syntax).name in BOUND_FUNCTIONS):
        first = parts_of(syntax).args[:1]
        return rewritten(syntax, lambda each: _hidden(each) if each in first else None)
    return None


def _table_function(syntax: Syntax) -> Syntax | None:
    name, _, args, _ = parts_of(syntax.children[0])
    values = [arg.children[1] if arg.kind == "named_argument" else arg for arg in args]
    data = next((each for each in values if each.kind in ("table_argument", "scalar_query")), None)
    times = next((parts_of(each).args for each in values if each.kind == "call"), [])
    if name not in ("TUMBLE", "HOP", "CUMULATE", "SESSION") or data is None or len(times) != 1:
        return None
    table = data.children[0]
    relation = table if table.kind == "table" else Syntax("derived_table", [table], at=table.at)
    changes = {table: Syntax("timed_query", [relation, times[0]], at=table.at), times[0]: _hidden(times[0])}
    return Syntax("without_time", [rewritten(syntax, changes.get)], at=syntax.at)


def _hidden(time: Syntax) -> Syntax:
    return Syntax("column", [Syntax("name", [Syntax("NAME", [], _HIDDEN)])], at=time.at)


def _is_hidden(time: Syntax) -> bool:
    return time.kind == "column" and time.children[0].texts == [_HIDDEN]


@binds_relation("timed_table")
def _timed_table(binder: Binder, syntax: Syntax) -> Scope:
    """A row without a time is in no window."""
    relation, time = syntax.children
    scope = binder.relation(relation)
    value = scope.bind(time)
    if value.type.kind not in t.TIMESTAMPS:
        raise time.error(f"A window needs a timestamp, but this is {value.type.bare()}.")
    by_clock = isinstance(value, Column) and scope.node.fields[value.index].time is Time.PROCTIME
    millis = cast(value, t.DataType(value.type.kind, 3))
    rows = filtered(scope.node, call("NOT", call("IS NULL", value)))
    hidden = Field(_HIDDEN, millis.type, Time.PROCTIME if by_clock else Time.ROWTIME)
    node = Node(Calc((*rows.columns(), millis)), (rows,), (*rows.fields, hidden))
    return Scope(binder, node, [*scope.names, Name((), _HIDDEN, len(rows.fields))])


@binds_query("timed_query")
def _timed_query(binder: Binder, syntax: Syntax) -> Node:
    return _timed_table(binder, syntax).node


@binds_relation("without_time")
def _without_time(binder: Binder, syntax: Syntax) -> Scope:
    scope = binder.relation(syntax.children[0])
    return Scope(binder, scope.node, [name for name in scope.names if name.name != _HIDDEN])
