"""CSV files and messages as streams of Rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Self

from tailrace.common import datatypes as t
from tailrace.common.plan.node import Field
from tailrace.common.row_schemas import CsvRowDeserializationSchema as CsvRowDeserializationSchema
from tailrace.common.row_schemas import CsvRowSerializationSchema as CsvRowSerializationSchema
from tailrace.common.streaming.columns import type_info_of
from tailrace.datastream.connectors.file_system import StreamFormat
from tailrace.jobmanager.binder.type_names import bind_type
from tailrace.jobmanager.sql import parse_type


@dataclass
class CsvSchema:
    """It is its own builder. A column's type is one of the Table API's DataTypes, or its name in SQL."""

    _columns: list[Field] = field(default_factory=list)
    _options: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def builder() -> CsvSchema:
        return CsvSchema()

    def build(self) -> CsvSchema:
        return CsvSchema(list(self._columns), dict(self._options))

    def size(self) -> int:
        return len(self._columns)

    def add_string_column(self, name: str) -> Self:
        return self._add(name, t.STRING)

    def add_boolean_column(self, name: str) -> Self:
        return self._add(name, t.BOOLEAN)

    def add_number_column(self, name: str, number_type: object = "BIGINT") -> Self:
        return self._add(name, bind_type(parse_type(str(number_type))))

    def add_array_column(self, name: str, separator: str = ";", element_type: object = "STRING") -> Self:
        return self._add(name, t.array(bind_type(parse_type(str(element_type))))).set_array_element_separator(separator)

    def add_columns_from(self, schema: CsvSchema) -> Self:
        self._columns += schema._columns
        return self

    def set_column_separator(self, char: str) -> Self:
        return self._set("field-delimiter", char)

    def set_array_element_separator(self, separator: str) -> Self:
        return self._set("array-element-delimiter", separator)

    def set_quote_char(self, char: str) -> Self:
        return self._set("quote-character", char)

    def disable_quote_char(self) -> Self:
        return self._set("disable-quote-character", "true")

    def set_escape_char(self, char: str) -> Self:
        return self._set("escape-character", char)

    def set_null_value(self, null_value: str) -> Self:
        return self._set("null-literal", null_value)

    def set_allow_comments(self, allow: bool = True) -> Self:
        return self._set("allow-comments", str(allow))

    def set_use_header(self, use: bool = True) -> Self:
        """As in Flink, the header's names do not count. Without this call, a line that has all names is a header."""
        strict = self._options.get("csv.header") == "true"
        return self if use and strict else self._set("header", "ignore" if use else "false")

    def set_strict_headers(self, strict: bool = True) -> Self:
        """Files have a header with the names of all columns, in any order."""
        return self._set("header", "true") if strict else self

    def as_format(self) -> StreamFormat:
        row = t.row((column.name for column in self._columns), (column.type for column in self._columns))
        return StreamFormat({"format": "csv", **self._options}, tuple(self._columns), type_info_of(row))

    def _add(self, name: str, sql_type: t.DataType) -> Self:
        self._columns.append(Field(name, sql_type))
        return self

    def _set(self, option: str, value: str) -> Self:
        self._options[f"csv.{option}"] = value
        return self


CsvSchemaBuilder = CsvSchema


class CsvReaderFormat:
    @staticmethod
    def for_schema(schema: CsvSchema) -> StreamFormat:
        return schema.as_format()


CsvBulkWriters = CsvReaderFormat
