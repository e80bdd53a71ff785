"""The calls of `Table` that hand rows to a user's function.

Each takes a call, such as `split(col("line")).alias("word")`, or a bare function, which then gets whole rows.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from tailrace.common.datatypes import INT, DataType, Kind
from tailrace.common.expressions import TRUE, Expr, literal
from tailrace.common.functions import call
from tailrace.common.plan.node import Node
from tailrace.common.plan.rowwise import project, with_columns
from tailrace.common.plan.unnest import unnest
from tailrace.jobmanager.binder import Binder, grouping
from tailrace.jobmanager.binder.user_functions import WHOLE_TABLE, bind_call, link, link_call
from tailrace.jobmanager.sql import Syntax
from tailrace.table._syntax import column, node, token
from tailrace.table.expression import Expression
from tailrace.table.udf import wrapped


class RowCall(NamedTuple):
    syntax: Syntax
    aliases: Sequence[str]

    @staticmethod
    def of(func: object, source: Node, without: Collection[str] = ()) -> RowCall:
        """A bare function gets all columns but those in `without`."""
        if not isinstance(func, Expression):
            wrapper, names = wrapped(func), [name for name in source.names if name not in without]
            whole_rows = wrapper.call_with([Expression(column(name)) for name in names], names)
            return RowCall(whole_rows.syntax, wrapper.alias_names)
        if func.syntax.kind == "as":
            return RowCall(func.syntax.children[0], [alias.text for alias in func.syntax.children[1:]])
        return RowCall(func.syntax, ())

    def names(self, result: DataType, taken: Collection[str] = ()) -> Sequence[str]:
        """Of the columns that a result of this type becomes."""
        own = result.names if result.kind is Kind.ROW else ("f0",)
        names = self.aliases or own
        if len(names) != len(own):
            raise self.syntax.error(f"The alias names {len(names)} columns, but the function gives {len(own)}.")
        if twice := [name for index, name in enumerate(names) if name in taken or name in names[:index]]:
            raise self.syntax.error(f"Two columns would be called `{twice[0]}`.", "Name the function's with `alias`.")
        return names


def map_rows(binder: Binder, source: Node, func: object) -> Node:
    """`Table.map`: the function's result, with a column for each field if it is a ROW."""
    row_call, scope = RowCall.of(func, source), binder.scope(source)
    scope.clause = "`map`"
    value = scope.bind(row_call.syntax)
    computed, (index,) = with_columns(scope.node, [value])
    result, is_row = computed.column(index), value.type.kind is Kind.ROW
    fields = [call("FIELD", result, literal(place, INT)) for place in range(len(value.type.children) * is_row)]
    return project(computed, fields or [result], row_call.names(value.type))


def flat_map_rows(binder: Binder, source: Node, func: object) -> Node:
    """`Table.flat_map`: only the function's rows."""
    rows, names = _table_call(binder, source, func, taken=())
    joined = unnest(source, rows, False)
    return project(joined, joined.columns()[len(source.fields) :], names)


def join_lateral(binder: Binder, source: Node, func: object, condition: Syntax | None, outer: bool) -> Node:
    """`Table.join_lateral`, or if `outer`, `left_outer_join_lateral`."""
    rows, added = _table_call(binder, source, func, source.names)
    joined, names = unnest(source, rows, False), [*source.names, *added]
    scope = binder.scope(project(joined, joined.columns(), names))
    test = scope.condition(condition, "a join's condition") if condition else TRUE
    joined = unnest(source, rows, False, test, outer)
    return project(joined, joined.columns(), names)


def aggregate_columns(binder: Binder, source: Node, func: object, without: Collection[str] = ()) -> dict[str, Syntax]:
    """`aggregate`: the columns that it adds to the keys, by name, as items to select after grouping.

    A window's time attribute belongs in `without`.
    """
    row_call = RowCall.of(func, source, without)
    function = link_call(binder, row_call.syntax)
    if function and function.role != "aggregate":
        raise row_call.syntax.error(f"`aggregate` cannot take the {function.role} function `{function.name}`.")
    if function is None or function.result.kind is not Kind.ROW:
        return {row_call.names(INT)[0]: row_call.syntax}
    fields = (node("field", row_call.syntax, token(name)) for name in function.result.names)
    return dict(zip(row_call.names(function.result), fields, strict=True))


def flat_aggregate(binder: Binder, source: Node, keys: dict[str, Syntax], func: object) -> Node:
    """`flat_aggregate`: the keys, under these names, and then the function's columns."""
    row_call = RowCall.of(func, source)
    function = link_call(binder, row_call.syntax)
    if function is None or function.role != "table aggregate":
        raise row_call.syntax.error("`flat_aggregate` takes a table aggregate function.", "Make one with `udtaf`.")
    whole = Syntax("call", row_call.syntax.children, WHOLE_TABLE, row_call.syntax.at)
    scope = grouping.group(binder.scope(source), node("group_by", *keys.values()) if keys else None, [whole], {})
    *values, table = scope.bind_all([*keys.values(), whole])
    joined = unnest(scope.node, table, False)
    names = [*keys, *row_call.names(function.result.children[0], keys)]
    return project(joined, [*values, *joined.columns()[len(scope.node.fields) :]], names)


def _table_call(binder: Binder, source: Node, func: object, taken: Collection[str]) -> tuple[Expr, Sequence[str]]:
    row_call, scope = RowCall.of(func, source), binder.scope(source)
    function = link(binder, row_call.syntax, in_from=True) if row_call.syntax.kind == "call" else None
    if function is None:
        raise row_call.syntax.error("A table function is wanted here.", "Make one with `udtf`, or register its name.")
    scope.clause = "the place of a table function"
    rows = bind_call(scope, row_call.syntax, function, "table")
    return rows, row_call.names(rows.type.children[0], taken)
