"""SELECT, clause by clause."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tailrace.common.datatypes import Kind
from tailrace.common.errors import suggest
from tailrace.common.plan.node import Node
from tailrace.common.plan.rowwise import project, with_columns
from tailrace.common.plan.sorting import unsorted
from tailrace.jobmanager.binder import grouping
from tailrace.jobmanager.binder.scope import Binder, Scope, binds_query, unique_names
from tailrace.jobmanager.binder.where import apply_filter
from tailrace.jobmanager.sql import Syntax


class Item(NamedTuple):
    name: str
    value: Syntax


class Selected(NamedTuple):
    node: Node
    sort_columns: Sequence[int]
    width: int
    """The columns after these are only there to sort by."""


@binds_query("select")
def _select(binder: Binder, syntax: Syntax) -> Node:
    return bind_select(binder, syntax, ()).node


def bind_select(binder: Binder, syntax: Syntax, sort_keys: Sequence[Syntax]) -> Selected:
    head, relation, where, group_by, having, windows, qualify = syntax.children
    hints, quantifier, select_list = head.children
    binder = replace(binder, hints=hints.children if hints else ())
    scope = binder.relation(relation) if relation else binder.scope_of_fields()
    scope.node = unsorted(scope.node)
    scope.windows = {window.children[0].text: window.children[1] for window in windows.children} if windows else {}
    items = _items(scope, select_list)
    selected = len(items)
    items += [Item(f"$sort{index}", _sort_value(key, items[:selected])) for index, key in enumerate(sort_keys)]

    if where:
        apply_filter(scope, where, "WHERE")
    later_clauses = [*(item.value for item in items), *filter(None, [having, qualify]), *scope.windows.values()]
    if group_by or having or any(grouping.aggregate_calls(scope, clause) for clause in later_clauses):
        scope = grouping.group(scope, group_by, later_clauses, {item.name: item.value for item in items})
    if having:
        apply_filter(scope, having, "HAVING")

    scope.clause = "SELECT"
    values = scope.bind_all(item.value for item in items)
    if qualify:  # Only now, since the selected OVER windows see the rows that it removes.
        apply_filter(scope, _with_aliases(qualify, items, scope), "QUALIFY")
    outputs = [*values[:selected], *dict.fromkeys(each for each in values[selected:] if each not in values[:selected])]
    sort_columns = [outputs.index(value) for value in values[selected:]]
    node = project(scope.node, outputs, unique_names(item.name for item in items[: len(outputs)]))
    if quantifier and quantifier.words == "DISTINCT":
        if len(outputs) > selected:
            key = sort_keys[sort_columns.index(selected)]
            raise key.error("After SELECT DISTINCT, only what is selected can be sorted by.")
        node = grouping.distinct(scope.binder, node, quantifier)
    return Selected(node, sort_columns, selected)


def bind_sorted(binder: Binder, query: Syntax, sort_keys: Sequence[Syntax]) -> Selected:
    """For any other query than a SELECT, which can be sorted only by what it gives."""
    scope = binder.scope(unsorted(binder.query(query)))
    scope.clause = "ORDER BY"
    items = list(_starred(scope, Syntax("star", [], at=query.at)))
    values = scope.bind_all(_sort_value(key, items) for key in sort_keys)
    return Selected(*with_columns(scope.node, values), len(items))


def _items(scope: Scope, select_list: Syntax) -> list[Item]:
    items: list[Item] = []
    for entry in select_list.children:
        if entry.kind == "star":
            items += _starred(scope, entry)
            continue
        value, alias = entry.children
        own_name = value.children[0].texts[-1] if value.kind == "column" else f"EXPR${len(items)}"
        items.append(Item(alias.text if alias else own_name, value))
    return items


def _starred(scope: Scope, star: Syntax) -> Iterator[Item]:
    table = tuple(star.texts)
    names = [name for name in scope.names if (name.table[-len(table) :] == table if table else not name.qualified_only)]
    for name in names:
        yield Item(name.name, Syntax("input_column", [name.column], name.name, star.at))
    if names:
        return
    if not table:
        raise star.error("SELECT * needs a FROM clause.")
    if scope.lookup(star, table) is None or (row := scope.resolve(star, table).type).kind is not Kind.ROW:
        tables = (name.table[-1] for name in scope.names if name.table)
        raise star.error(f"There is no table or ROW `{'.'.join(table)}` here.", suggest(table[-1], tables))
    for field in row.names:
        path = Syntax("name", [*star.children, Syntax("NAME", [], field)])
        yield Item(field, Syntax("column", [path], at=star.at))


def _sort_value(key: Syntax, items: Sequence[Item]) -> Syntax:
    """ORDER BY may give a selected column by its position or its alias."""
    if key.kind != "NUMBER" or not key.text.isdigit():
        return _with_aliases(key, items, None)
    if len(key.text) > 9 or not 1 <= int(key.text) <= len(items):
        raise key.error(f"There is no column {key.text} to sort by: the query has {len(items)}.")
    return items[int(key.text) - 1].value


def _with_aliases(syntax: Syntax, items: Sequence[Item], preferred: Scope | None) -> Syntax:
    """`syntax` with the names of selected columns replaced by their values, but for those that `preferred` has."""
    if syntax.kind == "column":
        first, *rest = syntax.children[0].texts
        aliased = (item.value for item in items if item.name == first and not rest)
        return syntax if preferred and preferred.has_column(first) else next(aliased, syntax)
    if syntax.kind in binds_query.by_key or (preferred is None and grouping.is_aggregate(syntax)):
        return syntax
    children = [
        _with_aliases(child, items, preferred) if isinstance(child, Syntax) else child for child in syntax.children
    ]
    unchanged = all(new is old for new, old in zip(children, syntax.children, strict=True))
    return syntax if unchanged else Syntax(syntax.kind, children, syntax.text, syntax.at)
