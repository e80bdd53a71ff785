from __future__ import annotations

from collections.abc import Sequence

from tailrace.common.datatypes import DataType, quoted
from tailrace.common.plan.node import Field


class ResolvedSchema:
    """The columns of a table or a result. `str` of a type is its SQL text."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._fields = fields

    def get_column_count(self) -> int:
        return len(self._fields)

    def get_column_names(self) -> list[str]:
        return [field.name for field in self._fields]

    def get_column_data_types(self) -> list[DataType]:
        return [field.type for field in self._fields]

    def __str__(self) -> str:
        return "(\n" + ",\n".join(f"  {quoted(field.name)} {field.type_text()}" for field in self._fields) + "\n)"


class TableSchema(ResolvedSchema):
    """The same, under PyFlink's older names."""

    get_field_count = ResolvedSchema.get_column_count
    get_field_names = ResolvedSchema.get_column_names
    get_field_data_types = ResolvedSchema.get_column_data_types
