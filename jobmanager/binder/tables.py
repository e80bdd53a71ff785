"""From the definition of a table to its columns, and to a scan of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from tailrace.common import datatypes as t
from tailrace.common.config import STATE_TTL
from tailrace.common.connectors import source_of
from tailrace.common.datatypes import DataType
from tailrace.common.errors import SqlError, located, suggest
from tailrace.common.expressions import Column, Expr, substitute
from tailrace.common.functions import cast
from tailrace.common.plan.keyed_changes import DUPLICATE_EVENTS, ChangelogNormalize, DropUpdateBefore
from tailrace.common.plan.late_rows import LATE_ROWS_TABLE
from tailrace.common.plan.node import Field, Node, Time
from tailrace.common.plan.rowwise import field_of
from tailrace.common.plan.tables import Scan, TableSpec, Watermark
from tailrace.jobmanager.binder.catalog import ColumnDefinition, Setting, TableDefinition
from tailrace.jobmanager.binder.scope import Binder, Scope
from tailrace.jobmanager.sql import Syntax


class Schema(NamedTuple):
    fields: tuple[Field, ...]
    stored: list[ColumnDefinition]
    """The physical and metadata columns."""
    outputs: list[Expr]
    """Each column, computed from the stored ones."""
    watermark: Watermark | None


def resolve(binder: Binder, table: TableDefinition) -> Schema:
    """Type a table's columns, and check that its parts fit together."""
    _check_names(table)
    stored = [column for column in table.columns if column.expression is None]
    stored_fields = [Field(column.name, stored_type(table, column)) for column in stored]
    scope = binder.scope_of_fields(stored_fields)
    by_name = {column.name: scope.node.column(index) for index, column in enumerate(stored)}
    outputs = [
        _row_expression(scope, each.expression) if each.expression else by_name[each.name] for each in table.columns
    ]
    fields = [
        field_of(output, column.name, stored_fields) for output, column in zip(outputs, table.columns, strict=True)
    ]
    return (
        Schema(tuple(fields), stored, outputs, None)
        if table.watermark is None
        else _with_watermark(binder, table, fields, stored, outputs)
    )


def stored_type(table: TableDefinition, column: ColumnDefinition) -> DataType:
    assert column.type is not None
    return column.type.not_null() if column.name in table.primary_key else column.type


def spec_of(name: str, table: TableDefinition) -> TableSpec:
    columns = tuple(Field(column.name, stored_type(table, column)) for column in table.columns if column.is_physical)
    number = [column.name for column in columns].index
    settings = tuple((key, setting.value) for key, setting in table.options.items() if key != LATE_ROWS_TABLE.name)
    return TableSpec(
        name, columns, settings, tuple(map(number, table.primary_key)), tuple(map(number, table.partition_keys))
    )


def scan(binder: Binder, name: str, table: TableDefinition, use: Syntax) -> Node:
    schema, spec = resolve(binder, table), spec_of(name, table)
    with option_errors(table):
        source = source_of(spec, binder.config)
    reads: list[int | str] = []
    stored: list[Expr] = []
    physical = iter(range(len(spec.columns)))
    for index, column in enumerate(schema.stored):
        reads.append(next(physical) if column.metadata is None else column.metadata)
        declared = stored_type(table, column)
        with located(column.at):
            stored.append(cast(Column(index, metadata_type(column, source.metadata) or declared), declared))
    outputs = tuple(substitute(output, stored) for output in schema.outputs)
    op = Scan(spec, tuple(reads), outputs, schema.watermark, source.changes, source.bounded)
    rows = Node(op, (), schema.fields, str(use.at or ""))
    if source.changes == "upsert" or (source.changes == "retract" and DUPLICATE_EVENTS.read(binder.config)):
        return normalized(binder, name, table, rows, use)
    return rows


def normalized(binder: Binder, name: str, table: TableDefinition, rows: Node, use: Syntax) -> Node:
    if not table.primary_key:
        raise use.error(
            f"The table `{name}` needs a primary key, by which its changes find their rows.",
            f"Add PRIMARY KEY (...) NOT ENFORCED. Upserts need one, and so does '{DUPLICATE_EVENTS.name}'.",
        )
    keys = tuple(map(rows.names.index, table.primary_key))
    upserts = Node(DropUpdateBefore(keys), (rows,), rows.fields, rows.at)
    return Node(ChangelogNormalize(keys, STATE_TTL.read(binder.config)), (upserts,), rows.fields, rows.at)


def metadata_type(column: ColumnDefinition, offered: Mapping[str, DataType]) -> DataType | None:
    if column.metadata is not None and column.metadata not in offered:
        raise SqlError(
            f"The connector has no metadata '{column.metadata}'.", suggest(column.metadata, offered), column.at
        )
    return offered.get(column.metadata or "")


@contextmanager
def option_errors(table: TableDefinition) -> Iterator[None]:
    """Place a connector's complaint at the option that it quotes, or else at the table."""
    try:
        yield
    except SqlError as error:
        settings = table.options.items()
        quoted = [each.at for key, each in settings if f"'{key}'" in error.cause]
        quoted += [each.at for _, each in settings if f"'{each.value}'" in error.cause]
        error.at = error.at or next(filter(None, quoted), table.at)
        raise


def hinted_options(hints: Syntax | None) -> dict[str, Setting]:
    options = {}
    for hint in hints.children if hints else ():
        name, *arguments = hint.children
        for argument in arguments if name.text.upper() == "OPTIONS" else ():
            key, value = argument.children
            if value is None:
                raise argument.error("OPTIONS takes pairs.", "Write them as 'key' = 'value'.")
            options[key.text] = Setting(value.text, argument.at)
    return options


def with_hints(table: TableDefinition, hints: Syntax | None) -> TableDefinition:
    return replace(table, options={**table.options, **hinted_options(hints)})


def _check_names(table: TableDefinition) -> None:
    if not table.columns:
        raise SqlError("The table has no columns.", at=table.at)
    counts = Counter(column.name for column in table.columns)
    for column in reversed(table.columns):
        if counts[column.name] > 1:
            raise SqlError(f"The table has two columns named `{column.name}`.", at=column.at)
    physical = [column.name for column in table.columns if column.is_physical]
    for role, keys in (("primary key", table.primary_key), ("partition key", table.partition_keys)):
        for key in keys:
            if key not in physical:
                raise SqlError(f"The {role} `{key}` is not a physical column.", suggest(key, physical), table.at)
            if keys.count(key) > 1:
                raise SqlError(f"The {role} has `{key}` twice.", at=table.at)


def _row_expression(scope: Scope, syntax: Syntax) -> Expr:
    scope.clause, row = "a table's definition", scope.node
    bound = scope.bind(syntax)
    if scope.node is not row:
        raise syntax.error("A table's definition cannot hold subqueries or OVER.")
    return bound


def _with_watermark(
    binder: Binder, table: TableDefinition, fields: list[Field], stored: list[ColumnDefinition], outputs: list[Expr]
) -> Schema:
    assert table.watermark is not None
    name, syntax, at = table.watermark
    names = [field.name for field in fields]
    if name not in names:
        raise SqlError(f"The watermark is for `{name}`, which is not a column.", suggest(name, names), at)
    rowtime = fields[names.index(name)]
    if rowtime.time:
        raise SqlError(f"`{name}` is processing time, which takes no watermark.", at=at)
    if rowtime.type.kind not in t.TIMESTAMPS or rowtime.type.precision > 3:
        example = (
            f"CAST({name} AS TIMESTAMP(3))" if rowtime.type.kind not in t.NUMBERS else f"TO_TIMESTAMP_LTZ({name}, 3)"
        )
        raise SqlError(
            f"A watermark needs a TIMESTAMP or TIMESTAMP_LTZ of precision 0 to 3, but `{name}` is {rowtime.type}.",
            f"Declare it as TIMESTAMP(3), or put the watermark on a computed column: et AS {example}",
            at,
        )
    expression = _row_expression(binder.scope_of_fields(fields), syntax)
    if expression.type.kind not in t.TIMESTAMPS:
        raise syntax.error(
            f"A watermark must be a timestamp, but this is {expression.type}.",
            f"Write it as {name} - INTERVAL '5' SECOND.",
        )
    if expression.type.precision > 3:
        expression = cast(expression, DataType(expression.type.kind, 3))
    fields[names.index(name)] = Field(name, rowtime.type, Time.ROWTIME)
    return Schema(tuple(fields), stored, outputs, Watermark(names.index(name), expression))
