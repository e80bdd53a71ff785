from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.rowwise import pick, project
from tailrace.jobmanager.binder import Scope
from tailrace.jobmanager.binder.catalog import TableDefinition
from tailrace.jobmanager.binder.where import apply_filter
from tailrace.jobmanager.sql import Syntax
from tailrace.table import row_based
from tailrace.table._display import table_html
from tailrace.table._results import Runnable
from tailrace.table._selection import Item, check_unique, expressions_of, items_of, position_of, spread, unaliased
from tailrace.table._syntax import called, node, refusal, words
from tailrace.table.expression import Expression, name_of
from tailrace.table.grouped import (
    AggregatedTable,
    FlatAggregateTable,
    GroupedTable,
    GroupWindowedTable,
    OverWindowedTable,
    WindowGroupedTable,
)
from tailrace.table.window import GroupWindow, OverWindow, sort_key

if TYPE_CHECKING:
    from tailrace.table.table_environment import TableEnvironment

__all__ = [
    "AggregatedTable",
    "FlatAggregateTable",
    "GroupWindowedTable",
    "GroupedTable",
    "OverWindowedTable",
    "Table",
    "WindowGroupedTable",
]

_view_numbers = itertools.count()


class Table(Runnable):
    """A query. Each operation is checked at once and gives a new table; nothing runs until one is executed."""

    def __init__(self, env: TableEnvironment, plan: Node, declared: TableDefinition | None = None) -> None:
        self._env = env
        self._plan = plan
        self._declared = declared
        self._order: Syntax | None = None
        self._skipped: Syntax | None = None

    @functools.cached_property
    def _node(self) -> Node:  # type: ignore[override]
        """`_plan` in its order and after its offset, which wait for a `fetch` that may follow."""
        return self._ordered(None) if self._order or self._skipped else self._plan

    def __getattr__(self, name: str) -> Expression:
        if name.startswith("__") or name not in (names := vars(self)["_plan"].names):
            known = "" if name.startswith("__") else f" It has {', '.join(names)}."
            raise AttributeError(f"The table has no column `{name}`.{known}")
        return Expression(Item.kept(name).value)

    def __str__(self) -> str:
        """The name of a view of it, so that it can be used in the text of a query."""
        return self._view_name

    def _repr_html_(self) -> str:
        return table_html(self._env._session, self._node)

    @functools.cached_property
    def _view_name(self) -> str:
        name = f"UnnamedTable${next(_view_numbers)}"
        self._env.create_temporary_view(name, self)
        return name

    def select(self, *fields: Expression) -> Table:
        return self._select(self._items(fields))

    def alias(self, field: str, *fields: str) -> Table:
        """Rename the first columns."""
        given, old = list(map(name_of, (field, *fields))), self._node.names
        if len(given) > len(old):
            raise refusal(f"This names {len(given)} columns, but there are {len(old)}: {', '.join(old)}.")
        return self._renamed([*given, *old[len(given) :]])

    def filter(self, predicate: Expression) -> Table:
        rows = self._scope()
        apply_filter(rows, self._value(predicate), "WHERE")
        return Table(self._env, pick(rows.node, range(len(self._node.fields))), self._declared)

    where = filter

    def distinct(self) -> Table:
        return self._select(list(map(Item.kept, self._node.names)), quantifier=words("DISTINCT"))

    def add_columns(self, *fields: Expression) -> Table:
        names = self._node.names
        return self._select([*map(Item.kept, names), *self._items(fields, len(names))])

    def add_or_replace_columns(self, *fields: Expression) -> Table:
        items = {name: Item.kept(name) for name in self._node.names}
        for syntax in spread(self._scope(), expressions_of(fields)):
            items |= {item.name: item for item in items_of(self._scope(), [syntax], len(items))}
        return self._select(list(items.values()))

    def rename_columns(self, *fields: Expression) -> Table:
        """Each as in `col("old").alias("new")`."""
        names = self._node.names
        for new, old in self._items(fields):
            names[position_of(self._node.names, name_of(Expression(old)), old)] = new
        return self._renamed(names)

    def drop_columns(self, *fields: Expression) -> Table:
        return self.select(Expression(node("without_columns", *spread(self._scope(), expressions_of(fields)))))

    def group_by(self, *fields: Expression) -> GroupedTable:
        return GroupedTable(self, spread(self._scope(), expressions_of(fields)))

    def window(self, window: GroupWindow) -> GroupWindowedTable:
        return GroupWindowedTable(self, window)

    def over_window(self, *over_windows: OverWindow) -> OverWindowedTable:
        return OverWindowedTable(self, over_windows)

    def join(self, right: Table, join_predicate: Expression | None = None) -> Table:
        """The two tables must have no column name in common. The condition may also follow, in `where`."""
        return self._join("INNER", right, join_predicate)

    def left_outer_join(self, right: Table, join_predicate: Expression | None = None) -> Table:
        return self._join("LEFT", right, join_predicate)

    def right_outer_join(self, right: Table, join_predicate: Expression) -> Table:
        return self._join("RIGHT", right, join_predicate)

    def full_outer_join(self, right: Table, join_predicate: Expression) -> Table:
        return self._join("FULL", right, join_predicate)

    def join_lateral(self, table_function_call: Any, join_predicate: Expression | None = None) -> Table:
        """Each row with each row that a table function gives for it."""
        return self._by_rows(row_based.join_lateral, table_function_call, _condition(join_predicate), False)

    def left_outer_join_lateral(self, table_function_call: Any, join_predicate: Expression | None = None) -> Table:
        return self._by_rows(row_based.join_lateral, table_function_call, _condition(join_predicate), True)

    def map(self, func: Any) -> Table:
        """Like the next three, it takes a call of a user's function, or the function, which then gets whole rows."""
        return self._by_rows(row_based.map_rows, func)

    def flat_map(self, func: Any) -> Table:
        return self._by_rows(row_based.flat_map_rows, func)

    def aggregate(self, func: Any) -> AggregatedTable:
        return self.group_by().aggregate(func)

    def flat_aggregate(self, func: Any) -> FlatAggregateTable:
        return self.group_by().flat_aggregate(func)

    def union(self, right: Table) -> Table:
        return self._combined("UNION", "DISTINCT", right)

    def union_all(self, right: Table) -> Table:
        return self._combined("UNION", "ALL", right)

    def intersect(self, right: Table) -> Table:
        return self._combined("INTERSECT", "DISTINCT", right)

    def intersect_all(self, right: Table) -> Table:
        return self._combined("INTERSECT", "ALL", right)

    def minus(self, right: Table) -> Table:
        return self._combined("EXCEPT", "DISTINCT", right)

    def minus_all(self, right: Table) -> Table:
        return self._combined("EXCEPT", "ALL", right)

    def order_by(self, *fields: Expression) -> Table:
        """On a stream, by a time attribute, or by anything if `fetch` follows. Unlike in SQL, NULL is the greatest."""
        table, keys = Table(self._env, self._node), spread(self._scope(), expressions_of(fields))
        table._order = node("order_by", *(sort_key(unaliased(key), nulls_greatest=True) for key in keys))
        table._node = table._ordered(None)
        return table

    def offset(self, offset: int) -> Table:
        if self._skipped:
            raise refusal("The table has an offset already.")
        table = Table(self._env, self._plan)
        table._order, table._skipped = self._order, node("offset", node("NUMBER", text=str(offset)))
        return table

    def fetch(self, fetch: int) -> Table:
        return Table(self._env, self._ordered(node("limit", node("NUMBER", text=str(fetch)))))

    def limit(self, fetch: int, offset: int = 0) -> Table:
        return (self.offset(offset) if offset else self).fetch(fetch)

    def to_changelog(self, *arguments: Expression) -> Table:
        """Appends a row for each change, with its kind in a column: see TO_CHANGELOG."""
        return self._passed_to("TO_CHANGELOG", arguments)

    def from_changelog(self, *arguments: Expression) -> Table:
        return self._passed_to("FROM_CHANGELOG", arguments)

    def _scope(self) -> Scope:
        return self._env._session.binder().scope(self._node)

    def _relation(self) -> Syntax:
        return node("planned_table", self._node)

    def _items(self, fields: Sequence[Expression], first_position: int = 0) -> list[Item]:
        rows = self._scope()
        return items_of(rows, spread(rows, expressions_of(fields)), first_position)

    def _value(self, expression: Expression) -> Syntax:
        return unaliased(spread(self._scope(), expressions_of([expression]))[0])

    def _call(self, func: Any) -> Any:
        return Expression(spread(self._scope(), [func.syntax])[0]) if isinstance(func, Expression) else func

    def _by_rows(self, build: Callable[..., Node], func: Any, *details: object) -> Table:
        return Table(self._env, build(self._env._session.binder(), self._node, self._call(func), *details))

    def _query(self, syntax: Syntax) -> Table:
        return Table(self._env, self._env._session.binder().query(syntax))

    def _from(self, relation: Syntax) -> Table:
        """Without a needless projection, since a `where` that follows may make a join an interval join."""
        rows = self._env._session.binder().relation(relation)
        table = Table(self._env, pick(rows.node, [name.column for name in rows.names]))
        names = [name.name for name in rows.names]
        check_unique(names)
        return table if names == table._node.names else table._renamed(names)

    def _select(
        self,
        items: Sequence[Item],
        *,
        quantifier: Syntax | None = None,
        group_by: Sequence[Syntax] = (),
        windows: Sequence[Syntax] = (),
    ) -> Table:
        if not items:
            raise refusal("A table needs at least one column.")
        check_unique([item.name for item in items])
        head = node("select_head", None, quantifier, node("select_list", *map(Item.syntax, items)))
        grouping, named = node("group_by", *group_by) if group_by else None, node("windows", *windows)
        return self._query(node("select", head, self._relation(), None, grouping, None, named, None))

    def _renamed(self, names: Sequence[str]) -> Table:
        check_unique(names)
        return Table(self._env, project(self._node, self._node.columns(), names))

    def _with_nullable(self, chosen: Collection[Field], nullable: bool = True) -> Table:
        fields = (
            replace(each, type=each.type.or_null(nullable)) if each in chosen else each for each in self._node.fields
        )
        return Table(self._env, dataclasses.replace(self._node, fields=tuple(fields)))

    def _join(self, kind: str, right: Table, condition: Expression | None) -> Table:
        relation, on = self._env._own(right)._relation(), _condition(condition)
        return self._from(node("join", self._relation(), words(f"{kind} JOIN"), relation, on))

    def _combined(self, operator: str, quantifier: str, right: Table) -> Table:
        sides = node("planned", self._node), node("planned", self._env._own(right)._node)
        return self._query(node("set_operation", sides[0], words(operator), words(quantifier), sides[1]))

    def _ordered(self, limit: Syntax | None) -> Node:
        rows, clauses = node("planned", self._plan), list(filter(None, [self._skipped, limit]))
        limits = node("limits", *clauses) if clauses else None
        return self._query(
            node("ordered", rows, self._order, limits) if self._order else node("limited", rows, limits)
        )._node

    def _passed_to(self, function: str, arguments: Sequence[Expression]) -> Table:
        rows = node("scalar_query", node("planned", self._node))
        return self._from(node("table_function", called(function, rows, *expressions_of(arguments))))


def _condition(predicate: Expression | None) -> Syntax:
    return node("true") if predicate is None else unaliased(expressions_of([predicate])[0])
