"""DESCRIBE and SHOW CREATE."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from tailrace.common import datatypes as t
from tailrace.common.datatypes import quoted
from tailrace.common.options import masked
from tailrace.common.plan.node import Field
from tailrace.jobmanager.binder import Binder, tables
from tailrace.jobmanager.binder.catalog import CATALOG_NAME, ColumnDefinition, TableDefinition
from tailrace.jobmanager.binder.relations import view
from tailrace.jobmanager.binder.table_api import DeclaredView
from tailrace.jobmanager.sql import Syntax
from tailrace.jobmanager.sql.unparse import unparse
from tailrace.jobmanager.statements.listing import Listing, runs_statement

_HEADINGS = ["name", "type", "null", "key", "extras", "watermark", "comment"]


@runs_statement("describe")
def _describe(binder: Binder, syntax: Syntax) -> Listing:
    return describe(binder, syntax.children[0])


def describe(binder: Binder, name: Syntax) -> Listing:
    path, table = binder.catalog.find(name)
    if isinstance(table, TableDefinition):
        fields = tables.resolve(binder, table).fields
    else:
        fields = view(binder, path, table, name).fields
        declared = table.declared if isinstance(table, DeclaredView) else None
        table = declared or TableDefinition(tuple(ColumnDefinition(field.name, field.type) for field in fields))
    rows = [
        [
            field.name,
            Field(field.name, field.type.or_null(), field.time).type_text(),
            field.type.nullable,
            f"PRI({', '.join(table.primary_key)})" if field.name in table.primary_key else None,
            extras(table, column),
            sql_of(table, table.watermark.expression)
            if table.watermark and table.watermark.column == field.name
            else None,
            column.comment,
        ]
        for field, column in zip(fields, table.columns, strict=True)
    ]
    headings = _HEADINGS if any(column.comment for column in table.columns) else _HEADINGS[:-1]
    return Listing(
        [Field(each, t.BOOLEAN if each == "null" else t.STRING) for each in headings],
        [row[: len(headings)] for row in rows],
    )


def sql_of(table: TableDefinition, expression: Syntax) -> str:
    if expression.kind == "shown":
        return expression.text
    return unparse(expression, [column.name for column in table.columns])


def extras(table: TableDefinition, column: ColumnDefinition) -> str | None:
    if column.expression:
        return f"AS {sql_of(table, column.expression)}"
    if column.metadata is None:
        return None
    return (
        "METADATA" + f" FROM {_text(column.metadata)}" * (column.metadata != column.name) + " VIRTUAL" * column.virtual
    )


@runs_statement("show_create")
def _show_create(binder: Binder, syntax: Syntax) -> Listing:
    kind, name = syntax.children
    path, definition = binder.catalog.find(name)
    actual = "TABLE" if isinstance(definition, TableDefinition) else "VIEW"
    if kind.words != actual:
        raise name.error(f"`{path.name}` is a {actual.lower()}.", f"Use SHOW CREATE {actual}.")
    full_name = ".".join(map(quoted, (CATALOG_NAME, *path)))
    head = f"CREATE {'TEMPORARY ' * (path in binder.catalog.temporary)}{actual} {full_name}"
    comment = f"COMMENT {_text(definition.comment)}\n" if definition.comment else ""
    if isinstance(definition, TableDefinition):
        partitions = f"PARTITIONED BY ({_names(definition.partition_keys)})\n" if definition.partition_keys else ""
        settings = [
            f"{_text(key)} = {_text(masked(key, each.value))}" for key, each in sorted(definition.options.items())
        ]
        rest = partitions + (f"WITH {_block(settings)}" if settings else "")
        return Listing.of_text("result", [f"{head} {_block(_elements(definition))}{comment}{rest}"])
    if not isinstance(definition.query, Syntax) or definition.query.at is None:
        raise name.error(f"The view `{path.name}` was made by the Table API, so it has no SQL.")
    return Listing.of_text(
        "result", [f"{head} {_block(map(quoted, definition.names))}{comment}AS {definition.query.at.text}\n"]
    )


def _elements(table: TableDefinition) -> Iterable[str]:
    for column in table.columns:
        declared = _long_type(tables.stored_type(table, column)) if column.type else None
        comment = column.comment and f"COMMENT {_text(column.comment)}"
        yield " ".join(filter(None, [quoted(column.name), declared, extras(table, column), comment]))
    if table.watermark:
        yield f"WATERMARK FOR {quoted(table.watermark.column)} AS {sql_of(table, table.watermark.expression)}"
    if table.primary_key:
        yield key_text(table.primary_key)


def key_name(columns: Iterable[str]) -> str:
    return "_".join(["PK", *columns])


def key_text(columns: Sequence[str]) -> str:
    return f"CONSTRAINT {quoted(key_name(columns))} PRIMARY KEY ({_names(columns)}) NOT ENFORCED"


def _long_type(sql_type: t.DataType) -> str:
    sql = re.sub(r"(?<!`)\bSTRING\b", f"VARCHAR({t.MAX_LENGTH})", str(sql_type))
    return re.sub(r"TIMESTAMP_LTZ(\(\d\))", r"TIMESTAMP\1 WITH LOCAL TIME ZONE", sql)


def _block(lines: Iterable[str]) -> str:
    return "(\n  " + ",\n  ".join(lines) + "\n)\n"


def _names(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
