"""ALTER TABLE, VIEW and DATABASE."""

from __future__ import annotations

from dataclasses import replace

from tailrace.common.errors import SqlError, suggest
from tailrace.jobmanager.binder import Binder, Catalog, tables
from tailrace.jobmanager.binder.catalog import TableDefinition
from tailrace.jobmanager.sql import Syntax
from tailrace.jobmanager.statements.create_table import column_of, options_of, with_constraint
from tailrace.jobmanager.statements.listing import runs_statement
from tailrace.jobmanager.statements.objects import Place, existing, view_of


@runs_statement("alter_table")
def _alter_table(binder: Binder, syntax: Syntax) -> None:
    if_exists, name, change = syntax.children
    if (place := existing(binder.catalog, name, "TABLE", None, if_exists)) is None:
        return
    if change.kind == "rename_table":
        _rename(binder.catalog, place, change.children[0])
        return
    table = place.store[place.path]
    assert isinstance(table, TableDefinition)
    table = _changed(table, change)
    try:
        tables.resolve(binder, table)
    except SqlError as error:
        raise change.error(f"This would break the table `{place.path.name}`. {error.cause}", error.fix) from None
    place.store[place.path] = table


@runs_statement("rename_view", "alter_view")
def _alter_view(binder: Binder, syntax: Syntax) -> None:
    name, change = syntax.children
    place = existing(binder.catalog, name, "VIEW", None)
    assert place is not None
    if syntax.kind == "rename_view":
        _rename(binder.catalog, place, change)
    else:
        binder.views[place.path] = None  # So that a query that uses this very view is refused.
        place.store[place.path] = view_of(binder, change)


@runs_statement("alter_database")
def _alter_database(binder: Binder, syntax: Syntax) -> None:
    """Nothing reads a database's options."""
    binder.catalog.database(syntax.children[0])


def _rename(catalog: Catalog, place: Place, new_name: Syntax) -> None:
    path = catalog.path(new_name, place.path.database)
    if path in place.store or path.database != place.path.database:
        raise new_name.error(f"The name `{path.name}` is taken, or is in another database.")
    place.store[path] = place.store.pop(place.path)


def _changed(table: TableDefinition, change: Syntax) -> TableDefinition:
    match change.kind:
        case "set_options":
            return replace(table, options={**table.options, **options_of(change.children[0])})
        case "reset_options":
            if "connector" in change.texts:
                raise change.error("The option 'connector' cannot be reset.")
            return replace(
                table, options={key: value for key, value in table.options.items() if key not in change.texts}
            )
        case "rename_column":
            return _with_column_renamed(table, *change.children)
        case "drop_columns":
            dropped = {_position(table, name) for name in change.children}
            return replace(
                table, columns=tuple(each for index, each in enumerate(table.columns) if index not in dropped)
            )
        case "drop_primary_key" if table.primary_key:
            columns = (
                replace(each, type=tables.stored_type(table, each)) if each.type else each for each in table.columns
            )
            return replace(table, columns=tuple(columns), primary_key=())
        case "drop_watermark" if table.watermark:
            return replace(table, watermark=None)
        case "add_elements" | "modify_elements":
            for element, placement in (placed.children for placed in change.children):
                table = _with_element(table, element, placement, modify=change.kind == "modify_elements")
            return table
    raise change.error(f"The table has no {change.kind.removeprefix('drop_').replace('_', ' ')}.")


def _position(table: TableDefinition, name: Syntax) -> int:
    names = [column.name for column in table.columns]
    if name.text not in names:
        raise name.error(f"The table has no column `{name.text}`.", suggest(name.text, names))
    return names.index(name.text)


def _with_element(table: TableDefinition, element: Syntax, placement: Syntax | None, modify: bool) -> TableDefinition:
    if modify and not {"watermark": table.watermark, "primary_key": table.primary_key}.get(element.kind, True):
        raise element.error(f"The table has no {element.kind.replace('_', ' ')} to modify.", "Use ADD.")
    if element.kind.endswith("_column"):
        columns, position = list(table.columns), len(table.columns)
        if modify:
            position = _position(table, element.children[0])
            del columns[position]
        if placement:
            position = (
                _position(replace(table, columns=tuple(columns)), *placement.children) + 1 if placement.children else 0
            )
        table = replace(table, columns=(*columns[:position], column_of(element), *columns[position:]))
    return with_constraint(table, element, overwrite=modify)


def _with_column_renamed(table: TableDefinition, old: Syntax, new: Syntax) -> TableDefinition:
    def renamed(syntax: Syntax) -> Syntax:
        """An expression of the table, with the new name."""
        if syntax.kind == "column" and syntax.children[0].texts[0] == old.text:
            first, *fields = syntax.children[0].children
            return Syntax("column", [Syntax("name", [Syntax("NAME", [], new.text, first.at), *fields])], at=syntax.at)
        return Syntax(syntax.kind, [child and renamed(child) for child in syntax.children], syntax.text, syntax.at)

    def name(current: str) -> str:
        return new.text if current == old.text else current

    _position(table, old)
    columns = (
        replace(each, name=name(each.name), expression=each.expression and renamed(each.expression))
        for each in table.columns
    )
    watermark = table.watermark
    return replace(
        table,
        columns=tuple(columns),
        watermark=watermark
        and watermark._replace(column=name(watermark.column), expression=renamed(watermark.expression)),
        primary_key=tuple(map(name, table.primary_key)),
        partition_keys=tuple(map(name, table.partition_keys)),
    )
