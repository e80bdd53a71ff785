"""The simple items of a FROM clause, WITH, and VALUES."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tailrace.common.coercion import result_type
from tailrace.common.datatypes import DataType
from tailrace.common.errors import suggest
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.rowwise import project
from tailrace.common.plan.tables import Values
from tailrace.jobmanager.binder import late_rows, tables
from tailrace.jobmanager.binder.catalog import CATALOG_NAME, Path, ViewDefinition
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.scope import Binder, Name, Scope, binds_query, binds_relation, binds_table_function
from tailrace.jobmanager.binder.user_functions import bind_table, link
from tailrace.jobmanager.sql import Syntax

MAX_VIEW_DEPTH = 200


@binds_relation("table")
def _table(binder: Binder, syntax: Syntax) -> Scope:
    name, hints = syntax.children
    if len(name.texts) == 1 and name.texts[0] in binder.ctes:
        return binder.scope(binder.ctes[name.texts[0]], name.texts)
    path, definition = binder.catalog.find(name, binder.database)
    if not isinstance(definition, ViewDefinition):
        node = late_rows.scan(binder, path.name, tables.with_hints(definition, hints), syntax, path.database)
    elif tables.hinted_options(hints):
        raise hints.error(f"`{path.name}` is a view, which takes no OPTIONS hint.", "Put the hint on a table.")
    else:
        node = view(binder, path, definition, syntax)
    return binder.scope(node, (CATALOG_NAME, *path))


def view(binder: Binder, path: Path, definition: ViewDefinition, use: Syntax) -> Node:
    if path in binder.views:
        if (known := binder.views[path]) is None:
            raise use.error(f"The view `{path.name}` is defined in terms of itself.")
        return known
    if sum(node is None for node in binder.views.values()) >= MAX_VIEW_DEPTH:
        raise use.error(f"Views nest more than {MAX_VIEW_DEPTH} levels deep here.")
    binder.views[path] = None
    query, inner = definition.query, replace(binder, database=definition.database, ctes={}, outer=None)
    try:
        node = query if isinstance(query, Node) else inner.query(query)
    except RecursionError:  # The parser limits the depth of each view, but not of all together.
        raise use.error("These views nest too deeply together.", "Write some of them to tables.") from None
    columns = {name: node.column(index) for index, name in enumerate(node.names)}
    if gone := [name for name in definition.selected if name not in columns]:
        raise use.error(f"The view `{path.name}` selects `{gone[0]}`, which is gone.", "Create the view again.")
    bound = binder.views[path] = project(node, [columns[name] for name in definition.selected], definition.names)
    return bound


@binds_relation("derived_table", "lateral")
def _derived_table(binder: Binder, syntax: Syntax) -> Scope:
    return binder.scope(binder.query(syntax.children[0]))


@binds_relation("alias")
def _alias(binder: Binder, syntax: Syntax) -> Scope:
    source, alias, column_names = syntax.children
    scope = binder.relation(source)
    if source.kind == "unnest" and column_names is None and len(scope.names) == 1:
        column_names = Syntax("names", [alias])
    return aliased(scope, alias, column_names)


def aliased(scope: Scope, alias: Syntax, column_names: Syntax | None) -> Scope:
    visible = [name for name in scope.names if not name.qualified_only]
    names = new_names([name.name for name in visible], column_names)
    return Scope(
        scope.binder,
        scope.node,
        [Name((alias.text,), new, old.column) for new, old in zip(names, visible, strict=True)],
    )


def new_names(current: Sequence[str], listed: Syntax | None) -> Sequence[str]:
    """The names in the optional list after an alias, or after the name of a view."""
    if listed is None:
        return current
    if len(listed.texts) != len(current):
        raise listed.error(
            f"This names {len(listed.texts)} columns, but there are {len(current)}: {', '.join(current)}."
        )
    if len(set(listed.texts)) < len(current):
        raise listed.error("This names two columns alike.")
    return listed.texts


@binds_relation("table_function")
def _table_function(binder: Binder, syntax: Syntax) -> Scope:
    (call,) = syntax.children
    if function := link(binder, call, in_from=True):
        return bind_table(binder, call, function)
    name = parts_of(call).name
    if name not in binds_table_function.by_key:
        raise call.error(f"There is no table function {name}.", suggest(name, binds_table_function.by_key))
    return binds_table_function.by_key[name](binder, call)


@binds_query("whole_table")
def _whole_table(binder: Binder, syntax: Syntax) -> Node:
    return binder.relation(Syntax("table", [syntax.children[0], None], at=syntax.at)).node


@binds_query("with")
def _with(binder: Binder, syntax: Syntax) -> Node:
    *ctes, body = syntax.children
    for name, column_names, query in (cte.children for cte in ctes):
        node = binder.query(query)
        node = project(node, node.columns(), new_names(node.names, column_names))
        binder = replace(binder, ctes={**binder.ctes, name.text: node})
    return binder.query(body)


@binds_query("values")
def _values(binder: Binder, syntax: Syntax) -> Node:
    scope = binder.scope_of_fields()
    scope.clause, empty = "VALUES", scope.node
    rows = [tuple(scope.bind_all(row.children if row.kind == "row" else [row])) for row in syntax.children]
    if scope.node is not empty:
        raise syntax.error("VALUES cannot hold subqueries or OVER.", "Use SELECT and UNION ALL.")
    types = column_types([[cell.type for cell in row] for row in rows], syntax.children, "row of VALUES")
    return Node(Values(tuple(rows)), (), tuple(Field(f"EXPR${index}", each) for index, each in enumerate(types)))


def column_types(parts: Sequence[Sequence[DataType]], syntaxes: Sequence[Syntax], noun: str) -> list[DataType]:
    """The types of the columns that rows of VALUES, or the sides of a UNION, have in common."""
    shared = list(parts[0])
    for types, syntax in zip(parts, syntaxes, strict=True):
        if len(types) != len(shared):
            raise syntax.error(
                f"This {noun} has {len(types)} columns, but the first has {len(shared)}.", "Give each the same columns."
            )
        for index, (known, new) in enumerate(zip(shared, types, strict=True)):
            if (wider := known if known == new else result_type([known, new])) is None:
                raise syntax.error(
                    f"Column {index + 1} of this {noun} is {new.bare()}, which does not mix with {known.bare()}.",
                    "CAST one of them.",
                )
            shared[index] = wider
    return shared
