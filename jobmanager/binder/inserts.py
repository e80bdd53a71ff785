"""INSERT: fitting a query to a table's columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common.coercion import assignable
from tailrace.common.config import STATE_TTL
from tailrace.common.connectors import sink_of
from tailrace.common.connectors.blackhole import Blackhole
from tailrace.common.datatypes import DataType
from tailrace.common.errors import located, suggest
from tailrace.common.expressions import Expr, Literal, literal
from tailrace.common.functions import cast
from tailrace.common.functions.calls import folded
from tailrace.common.plan.keyed_changes import UPSERT_MATERIALIZE
from tailrace.common.plan.node import Node
from tailrace.common.plan.rowwise import project
from tailrace.common.plan.tables import Write
from tailrace.jobmanager.binder import tables
from tailrace.jobmanager.binder.catalog import ColumnDefinition, TableDefinition
from tailrace.jobmanager.binder.scope import Binder
from tailrace.jobmanager.planner.graph import is_bounded
from tailrace.jobmanager.sql import Syntax


def bind_insert(binder: Binder, syntax: Syntax) -> Node:
    mode, name, hints, partition, column_list, query = syntax.children
    path, table = binder.catalog.find(name)
    if not isinstance(table, TableDefinition):
        raise name.error(f"`{path.name}` is a view, which cannot be written.")
    target = Target(binder, path.name, tables.with_hints(table, hints), syntax)
    return target.write(binder.query(query), mode.words == "OVERWRITE", column_list, partition)


class Target:
    def __init__(self, binder: Binder, name: str, table: TableDefinition, syntax: Syntax) -> None:
        self._binder = binder
        self._name = name
        self._table = table
        self._syntax = syntax
        self._columns = {
            column.name: column for column in table.columns if not column.expression and not column.virtual
        }

    def write(
        self, query: Node, overwrite: bool = False, column_list: Syntax | None = None, partition: Syntax | None = None
    ) -> Node:
        if overwrite and not is_bounded([query]):
            raise self._syntax.error(
                "INSERT OVERWRITE replaces the old rows when the job ends, and this query never ends.",
                "Use INSERT INTO, or read bounded tables.",
            )
        fixed = self._static_values(partition)
        values = self._query_values(query, column_list, fixed) | fixed
        metadata = [column for column in self._columns.values() if column.metadata is not None]
        spec = tables.spec_of(self._name, self._table)
        static = tuple((index, fixed[column.name]) for index, column in enumerate(spec.columns) if column.name in fixed)
        op = Write(spec, "append", tuple(str(column.metadata) for column in metadata), overwrite, static)
        with tables.option_errors(self._table):
            sink = sink_of(op, self._binder.config)
        for column in metadata:
            values[column.name] = cast(values[column.name], tables.metadata_type(column, sink.metadata) or t.NULL)
        names = [column.name for column in spec.columns] + [column.name for column in metadata]
        rows = project(query, [values[name] for name in names], names)
        op = replace(op, changes=sink.changes)
        if sink.changes == "upsert" and spec.primary_key and not isinstance(sink, Blackhole):
            config = self._binder.config
            op = replace(op, materialize=UPSERT_MATERIALIZE.read(config), ttl_ms=STATE_TTL.read(config))
        return Node(op, (rows,), (), str(self._syntax.at or ""))

    def _static_values(self, partition: Syntax | None) -> dict[str, Expr]:
        values: dict[str, Expr] = {}
        for key, syntax in (assignment.children for assignment in partition.children) if partition else ():
            if key.text not in self._table.partition_keys:
                fix = suggest(key.text, self._table.partition_keys)
                raise key.error(f"`{key.text}` is not a partition key of `{self._name}`.", fix)
            with located(syntax.at):
                value = cast(self._binder.scope_of_fields().bind(syntax), self._type(self._columns[key.text]))
            values[key.text] = folded(value, self._binder.config)
            if not isinstance(values[key.text], Literal):
                raise syntax.error(f"This is not a constant of the type of `{key.text}`, {value.type.bare()}.")
        return values

    def _query_values(self, query: Node, column_list: Syntax | None, fixed: Mapping[str, Expr]) -> dict[str, Expr]:
        open_columns = [name for name in self._columns if name not in fixed]
        names = self._listed(column_list, open_columns) if column_list else open_columns
        if len(names) != len(query.fields):
            raise self._syntax.error(
                f"The query gives {len(query.fields)} columns, but `{self._name}` takes {len(names)} here.",
                f"They are matched by position. The query has ({', '.join(query.names)}), "
                f"and the table ({', '.join(names)}).",
            )
        values: dict[str, Expr] = {name: literal(None, self._type(self._columns[name])) for name in open_columns}
        for name, field, column in zip(names, query.fields, query.columns(), strict=True):
            target = self._type(self._columns[name])
            if not assignable(field.type, target):
                raise self._syntax.error(
                    f"The query's column `{field.name}` is {field.type.bare()}, "
                    f"but `{self._name}`.`{name}` is {target.bare()}.",
                    f"Columns are matched by position. If that is meant, use CAST(... AS {target.bare()}).",
                )
            values[name] = cast(column, target)
        return values

    def _listed(self, column_list: Syntax, open_columns: Sequence[str]) -> list[str]:
        names = column_list.texts
        for token in column_list.children:
            if token.text not in open_columns:
                raise token.error(
                    f"`{self._name}` has no column `{token.text}` to write.", suggest(token.text, open_columns)
                )
            if names.count(token.text) > 1:
                raise token.error(f"The column `{token.text}` is listed twice.")
        for name in open_columns:
            if name not in names and not tables.stored_type(self._table, self._columns[name]).nullable:
                raise column_list.error(f"The column `{name}` is NOT NULL, so it cannot be left out.")
        return names

    def _type(self, column: ColumnDefinition) -> DataType:
        return _without_lengths(tables.stored_type(self._table, column))


def _without_lengths(sql_type: DataType) -> DataType:
    """As in Flink, INSERT neither trims nor pads text."""
    if sql_type.kind in t.TEXTS | t.BINARIES:
        return t.STRING if sql_type.kind in t.TEXTS else t.BYTES
    return replace(sql_type, children=tuple(map(_without_lengths, sql_type.children)))
