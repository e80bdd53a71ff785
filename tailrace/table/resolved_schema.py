"""The columns of a table or a result, with their types known."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from tailrace.common import datatypes as t
from tailrace.common.datatypes import quoted
from tailrace.common.plan.node import Field
from tailrace.jobmanager.binder.catalog import ColumnDefinition, TableDefinition
from tailrace.jobmanager.statements.describe import extras, key_name, key_text, sql_of
from tailrace.table.type_classes import DataType, data_type_of, sql_type_of


@dataclass(frozen=True)
class Column:
    _field: Field
    _extras: str | None = None
    _comment: str | None = None

    @staticmethod
    def physical(name: str, data_type: DataType) -> Column:
        return Column(Field(name, sql_type_of(data_type)))

    def get_name(self) -> str:
        return self._field.name

    def get_data_type(self) -> DataType:
        return data_type_of(self._field.type)

    def get_comment(self) -> str | None:
        return self._comment

    def explain_extras(self) -> str | None:
        return self._extras

    def is_physical(self) -> bool:
        return self._extras is None

    def is_persisted(self) -> bool:
        """Whether a sink is given it."""
        return self._extras is None or (self._extras.startswith("METADATA") and not self._extras.endswith(" VIRTUAL"))

    def as_summary_string(self) -> str:
        comment = self._comment and "COMMENT '" + self._comment.replace("'", "''") + "'"
        return " ".join(filter(None, [quoted(self._field.name), self._field.type_text(), self._extras, comment]))

    __str__ = as_summary_string


@dataclass(frozen=True)
class WatermarkSpec:
    _rowtime: Field
    _expression: str

    def get_rowtime_attribute(self) -> str:
        return self._rowtime.name

    def get_watermark_expression(self) -> str:
        return self._expression

    def as_summary_string(self) -> str:
        return f"WATERMARK FOR {quoted(self._rowtime.name)}: {self._rowtime.type} AS {self._expression}"

    __str__ = as_summary_string


@dataclass(frozen=True)
class UniqueConstraint:
    _columns: tuple[str, ...]

    def get_name(self) -> str:
        return key_name(self._columns)

    def get_columns(self) -> list[str]:
        return list(self._columns)

    def is_enforced(self) -> bool:
        return False

    def as_summary_string(self) -> str:
        return key_text(self._columns)

    __str__ = as_summary_string


@dataclass(frozen=True)
class ResolvedSchema:
    columns: Sequence[Column]
    watermark_specs: Sequence[WatermarkSpec] = ()
    primary_key: UniqueConstraint | None = None
    _declared: TableDefinition | None = dataclasses.field(default=None, compare=False, repr=False)

    @staticmethod
    def of(columns: Iterable[Column]) -> ResolvedSchema:
        return ResolvedSchema(tuple(columns))

    @staticmethod
    def physical(column_names: Iterable[str], column_data_types: Iterable[DataType]) -> ResolvedSchema:
        return ResolvedSchema.of(map(Column.physical, column_names, column_data_types))

    def get_column_count(self) -> int:
        return len(self.columns)

    def get_columns(self) -> list[Column]:
        return list(self.columns)

    def get_column_names(self) -> list[str]:
        return [column.get_name() for column in self.columns]

    def get_column_data_types(self) -> list[DataType]:
        return [column.get_data_type() for column in self.columns]

    def get_column(self, column_index_or_name: int | str) -> Column | None:
        found = (each for at, each in enumerate(self.columns) if column_index_or_name in (at, each.get_name()))
        return next(found, None)

    def get_watermark_specs(self) -> list[WatermarkSpec]:
        return list(self.watermark_specs)

    def get_primary_key(self) -> UniqueConstraint | None:
        return self.primary_key

    def get_primary_key_indexes(self) -> list[int]:
        return list(map(self.get_column_names().index, self.primary_key.get_columns() if self.primary_key else ()))

    def to_source_row_data_type(self) -> DataType:
        return self._row(lambda _: True)

    def to_physical_row_data_type(self) -> DataType:
        return self._row(Column.is_physical)

    def to_sink_row_data_type(self) -> DataType:
        return self._row(Column.is_persisted)

    def _row(self, wanted: Callable[[Column], bool]) -> DataType:
        fields = [column._field for column in self.columns if wanted(column)]
        return data_type_of(t.row((each.name for each in fields), (each.type for each in fields)).not_null())

    def __str__(self) -> str:
        return block([*self.columns, *self.watermark_specs, *filter(None, [self.primary_key])])


def block(lines: Iterable[object]) -> str:
    return "(\n" + ",\n".join(f"  {line}" for line in lines) + "\n)"


def resolved(fields: Sequence[Field], table: TableDefinition | None = None, with_time: bool = True) -> ResolvedSchema:
    """The `fields` are those of the `table`, if they have been declared as one."""
    fields = [Field(field.name, field.type, field.time if with_time else None) for field in fields]
    table = table or TableDefinition(tuple(ColumnDefinition(field.name, field.type) for field in fields))
    columns = (
        Column(field, extras(table, each), each.comment) for field, each in zip(fields, table.columns, strict=True)
    )
    watermarks = (
        WatermarkSpec(field, sql_of(table, table.watermark.expression))
        for field in fields
        if table.watermark and table.watermark.column == field.name
    )
    key = UniqueConstraint(table.primary_key) if table.primary_key else None
    return ResolvedSchema(tuple(columns), tuple(watermarks), key, table)
