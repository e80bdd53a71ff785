from __future__ import annotations

from collections.abc import Iterable
from typing import Self

from tailrace.table.resolved_schema import ResolvedSchema
from tailrace.table.type_classes import DataType


class TableSchema:
    """A `ResolvedSchema` under PyFlink's older names."""

    def __init__(self, field_names: Iterable[str] = (), data_types: Iterable[DataType] = ()) -> None:
        self._schema = ResolvedSchema.physical(field_names, data_types)

    @classmethod
    def of(cls, schema: ResolvedSchema) -> Self:
        made = cls()
        made._schema = schema
        return made

    @classmethod
    def builder(cls) -> TableSchema.Builder:
        return cls.Builder()

    def copy(self) -> Self:
        return self.of(self._schema)

    def get_field_count(self) -> int:
        return self._schema.get_column_count()

    def get_field_names(self) -> list[str]:
        return self._schema.get_column_names()

    def get_field_data_types(self) -> list[DataType]:
        return self._schema.get_column_data_types()

    def get_field_name(self, field_index: int) -> str | None:
        column = self._schema.get_column(field_index)
        return column.get_name() if column else None

    def get_field_data_type(self, field: int | str) -> DataType | None:
        column = self._schema.get_column(field)
        return column.get_data_type() if column else None

    def to_row_data_type(self) -> DataType:
        return self._schema.to_source_row_data_type()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TableSchema) and self._schema == other._schema

    def __hash__(self) -> int:
        return hash(self._schema)

    def __repr__(self) -> str:
        lines = [
            " ".join(filter(None, [f"{column.get_name()}: {column._field.type_text()}", column.explain_extras()]))
            for column in self._schema.columns
        ]
        others = [*self._schema.watermark_specs, *filter(None, [self._schema.primary_key])]
        lines += [str(each).replace("`", "", 2) for each in others]
        return "root\n" + "".join(f" |-- {line}\n" for line in lines)

    class Builder:
        def __init__(self) -> None:
            self._fields: dict[str, DataType] = {}

        def field(self, name: str, data_type: DataType) -> Self:
            self._fields[name] = data_type
            return self

        def build(self) -> TableSchema:
            return TableSchema(self._fields, self._fields.values())
