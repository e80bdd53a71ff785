"""CREATE TABLE, with its LIKE and AS forms."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tailrace.common.datatypes import Kind
from tailrace.common.errors import suggest
from tailrace.common.plan.node import Node
from tailrace.jobmanager.binder import Binder, tables
from tailrace.jobmanager.binder.catalog import ColumnDefinition, Setting, TableDefinition, WatermarkDefinition
from tailrace.jobmanager.binder.inserts import Target
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql import Syntax
from tailrace.jobmanager.statements.listing import runs_statement
from tailrace.jobmanager.statements.objects import place_for

_LIKE_FEATURES = ["CONSTRAINTS", "DISTRIBUTION", "GENERATED", "METADATA", "OPTIONS", "PARTITIONS", "WATERMARKS"]


@runs_statement("create_table")
def _create_table(binder: Binder, syntax: Syntax) -> None:
    header, *_, like = syntax.children
    replacing, temporary, if_not_exists, name = header.children
    if replacing:
        raise replacing.error("A table can only be replaced by a query.", "Use AS SELECT, or DROP TABLE first.")
    table = _declared(syntax)
    if like:
        table = _like(binder, table, like)
    create(binder, name, table, temporary, if_not_exists)


def create(binder: Binder, name: Syntax, table: TableDefinition, temporary: object, if_not_exists: object) -> None:
    tables.resolve(binder, table)
    if place := place_for(binder.catalog, name, temporary, if_not_exists):
        place.store[place.path] = table


@contextmanager
def create_table_as(binder: Binder, syntax: Syntax) -> Iterator[list[Node]]:
    """Gives the plan that fills the table, if it is to be made. The table exists once that plan has been accepted."""
    header, elements, *_, query_syntax = syntax.children
    replacing, temporary, if_not_exists, name = header.children
    table, query = _declared(syntax), binder.query(query_syntax)
    declared = {column.name: column for column in table.columns}
    for field in query.fields:
        if field.type.kind is Kind.NULL and field.name not in declared:
            raise query_syntax.error(f"The column `{field.name}` has no type.", "Write CAST(NULL AS ...).")
    selected = [declared.pop(field.name, ColumnDefinition(field.name, field.type)) for field in query.fields]
    table = replace(table, columns=(*declared.values(), *selected))
    tables.resolve(binder, table)
    if place := place_for(binder.catalog, name, temporary, if_not_exists, replacing):
        names = Syntax(
            "names", [Syntax("NAME", [], each, syntax.at) for each in query.names], at=(elements or syntax).at
        )
        yield [Target(binder, place.path.name, table, syntax).write(query, column_list=names)]
        place.store[place.path] = table
    else:
        yield []


def options_of(syntax: Syntax | None) -> dict[str, Setting]:
    options = syntax.children if syntax else []
    return {option.children[0].text: Setting(option.children[1].text, option.at) for option in options}


def column_of(element: Syntax) -> ColumnDefinition:
    name, definition, *details, comment = element.children
    column = ColumnDefinition(name.text, comment=comment and comment.text, at=element.at)
    if element.kind == "computed_column":
        return replace(column, expression=definition)
    if element.kind == "metadata_column":
        key, virtual = details
        column = replace(column, metadata=(key or name).text, virtual=virtual is not None)
    return replace(column, type=bind_type(definition))


def with_constraint(table: TableDefinition, element: Syntax, overwrite: bool = False) -> TableDefinition:
    """`table` with the watermark or the primary key that an element declares, if it declares one."""
    if element.kind == "watermark":
        if table.watermark and not overwrite:
            raise element.error("A table can have only one watermark.")
        name, expression = element.children
        return replace(table, watermark=WatermarkDefinition(".".join(name.texts), expression, element.at))
    key = (
        element if element.kind == "primary_key" else element.children[2] if element.kind == "physical_column" else None
    )
    if key is None:
        return table
    if table.primary_key and not overwrite:
        raise key.error("A table can have only one primary key.", "List several columns in it: PRIMARY KEY (a, b).")
    if key.children[-1] is None:
        raise key.error("A primary key is never checked, and must say so.", "Add NOT ENFORCED after it.")
    return replace(table, primary_key=tuple(key.children[1].texts) if key is element else (element.children[0].text,))


def _declared(syntax: Syntax) -> TableDefinition:
    header, listed, comment, partitioned_by, options, _ = syntax.children
    elements = listed.children if listed else []
    table = TableDefinition(
        columns=tuple(column_of(element) for element in elements if element.kind.endswith("_column")),
        options=options_of(options),
        partition_keys=tuple(partitioned_by.texts) if partitioned_by else (),
        comment=comment and comment.text,
        at=header.children[-1].at,
    )
    for element in elements:
        table = with_constraint(table, element)
    return table


def _like(binder: Binder, own: TableDefinition, like: Syntax) -> TableDefinition:
    name, *choices = like.children
    _, base = binder.catalog.find(name)
    if not isinstance(base, TableDefinition):
        raise name.error("LIKE takes a table, not a view.")
    modes = dict.fromkeys(_LIKE_FEATURES, "INCLUDING") | {"OPTIONS": "OVERWRITING"}
    for choice in sorted(choices, key=lambda each: not each.words.endswith(" ALL")):
        mode, feature = choice.words.split(" ", 1)
        if feature not in (*modes, "ALL"):
            raise choice.error(f"LIKE has no option {feature}.", suggest(feature, [*modes, "ALL"]))
        modes |= dict.fromkeys(modes if feature == "ALL" else [feature], mode)

    def inherits(feature: str, clash: object) -> bool:
        if clash and modes[feature] == "INCLUDING":
            raise like.error(
                f"Both tables declare {clash}.", f"Add (OVERWRITING {feature}) or (EXCLUDING {feature}) after LIKE."
            )
        return modes[feature] != "EXCLUDING"

    added, columns = {column.name: column for column in own.columns}, []
    for column in base.columns:
        if column.is_physical:
            columns.append(column)
        elif inherits("GENERATED" if column.expression else "METADATA", column.name in added and f"`{column.name}`"):
            columns.append(added.pop(column.name, column))
    shared_option = next((f"'{key}'" for key in own.options if key in base.options), None)
    watermark = inherits("WATERMARKS", own.watermark and base.watermark and "a watermark") and base.watermark
    key = inherits("CONSTRAINTS", own.primary_key and base.primary_key and "a primary key") and base.primary_key
    partitions = (
        inherits("PARTITIONS", own.partition_keys and base.partition_keys and "partitions") and base.partition_keys
    )
    return replace(
        own,
        columns=(*columns, *added.values()),
        options={**base.options, **own.options} if inherits("OPTIONS", shared_option) else own.options,
        watermark=own.watermark or watermark or None,
        primary_key=own.primary_key or key or (),
        partition_keys=own.partition_keys or partitions or (),
    )
