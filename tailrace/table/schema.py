from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from tailrace.common.datatypes import Kind, quoted
from tailrace.jobmanager.binder.catalog import ColumnDefinition, TableDefinition, WatermarkDefinition
from tailrace.jobmanager.sql import Syntax, parse_expression
from tailrace.jobmanager.statements.describe import extras, key_text
from tailrace.table._selection import expressions_of, unaliased
from tailrace.table._syntax import here, node, refusal, token
from tailrace.table.expression import Expression
from tailrace.table.resolved_schema import ResolvedSchema, block
from tailrace.table.type_classes import DataType, data_type_of, sql_type_of


class Schema:
    """What CREATE TABLE has between its parentheses. It is checked when a table is made of it.

    >>> print(Schema.new_builder().column("id", "INT").column_by_expression("next", "id + 1").build())
    (
      `id` INT,
      `next` AS id + 1
    )
    """

    def __init__(self, table: TableDefinition) -> None:
        self._table = table

    @staticmethod
    def new_builder() -> Schema.Builder:
        return Schema.Builder()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        table = self._table
        parts = ([quoted(column.name), column.type, extras(table, column)] for column in table.columns)
        lines = [" ".join(map(str, filter(None, each))) for each in parts]
        if table.watermark:
            lines.append(f"WATERMARK FOR {quoted(table.watermark.column)} AS {table.watermark.expression.text}")
        return block(lines + [key_text(table.primary_key)] * bool(table.primary_key))

    class Builder:
        def __init__(self) -> None:
            self._table = TableDefinition(at=here())

        def column(self, column_name: str, data_type: DataType | str) -> Self:
            return self._add(ColumnDefinition(token(column_name).text, sql_type_of(data_type), at=here()))

        def column_by_expression(self, column_name: str, expr: Expression | str) -> Self:
            return self._add(ColumnDefinition(token(column_name).text, expression=_shown(expr), at=here()))

        def column_by_metadata(
            self, column_name: str, data_type: DataType | str, metadata_key: str | None = None, is_virtual: bool = False
        ) -> Self:
            name, sql_type = token(column_name).text, sql_type_of(data_type)
            return self._add(ColumnDefinition(name, sql_type, None, metadata_key or name, is_virtual, at=here()))

        def watermark(self, column_name: str, watermark_expr: Expression | str) -> Self:
            return self._with(WatermarkDefinition(column_name, _shown(watermark_expr), here()), ())

        def primary_key(self, *column_names: str) -> Self:
            return self._with(None, column_names)

        def primary_key_named(self, constraint_name: str, *column_names: str) -> Self:
            """As in CREATE TABLE, the name is not kept."""
            return self.primary_key(*column_names)

        def from_fields(self, field_names: Sequence[str], field_data_types: Sequence[DataType | str]) -> Self:
            if len(field_names) != len(field_data_types):
                raise refusal(f"There are {len(field_names)} names, but {len(field_data_types)} types.")
            for name, data_type in zip(field_names, field_data_types, strict=True):
                self.column(name, data_type)
            return self

        def from_row_data_type(self, data_type: DataType) -> Self:
            if (row := sql_type_of(data_type)).kind is not Kind.ROW:
                raise refusal(f"A ROW type is wanted here, not {row}.")
            return self.from_fields(row.names, list(map(data_type_of, row.children)))

        def from_schema(self, unresolved_schema: Schema) -> Self:
            other = unresolved_schema._table
            return self._add(*other.columns)._with(other.watermark, other.primary_key)

        def from_resolved_schema(self, resolved_schema: ResolvedSchema) -> Self:
            if resolved_schema._declared:
                return self.from_schema(Schema(resolved_schema._declared))
            return self.from_row_data_type(resolved_schema.to_source_row_data_type())

        def build(self) -> Schema:
            return Schema(self._table)

        def _add(self, *columns: ColumnDefinition) -> Self:
            self._table = replace(self._table, columns=(*self._table.columns, *columns))
            return self

        def _with(self, watermark: WatermarkDefinition | None, key: tuple[str, ...]) -> Self:
            table = self._table
            if (watermark and table.watermark) or (key and table.primary_key):
                raise refusal("A table can have only one watermark, and one primary key.")
            self._table = replace(table, watermark=watermark or table.watermark, primary_key=key or table.primary_key)
            return self


def _shown(expression: Expression | str) -> Syntax:
    if isinstance(expression, str):
        return node("shown", parse_expression(expression), text=expression)
    (syntax,) = expressions_of([expression])
    if syntax.kind == "shown":
        return node("shown", *syntax.children, text=syntax.text[1:-1])
    return node("shown", unaliased(syntax), text=str(expression))
