"""Tables described without DDL."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

from tailrace.common.options import masked
from tailrace.jobmanager.binder.catalog import Setting, TableDefinition
from tailrace.table._syntax import here, refusal
from tailrace.table.resolved_schema import block
from tailrace.table.schema import Schema


class _WithOptions:
    def __init__(self) -> None:
        self._settings: dict[str, Setting] = {}

    def option(self, key: str, value: object) -> Self:
        self._settings[key] = Setting(str(value).lower() if isinstance(value, bool) else str(value), here())
        return self


@dataclass(frozen=True, eq=False)
class _Described:
    _settings: dict[str, Setting]

    def get_options(self) -> dict[str, str]:
        return {key: setting.value for key, setting in self._settings.items()}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and (str(other), other.get_options()) == (str(self), self.get_options())

    def __hash__(self) -> int:
        return hash(str(self))

    def _options_text(self) -> str:
        return block(f"'{key}' = '{masked(key, value)}'" for key, value in self.get_options().items())


@dataclass(frozen=True, eq=False, repr=False)
class FormatDescriptor(_Described):
    """A format, and its options without their prefix: 'field-delimiter', not 'csv.field-delimiter'."""

    _format: str

    @staticmethod
    def for_format(format: str) -> FormatDescriptor.Builder:
        return FormatDescriptor.Builder(format)

    def get_format(self) -> str:
        return self._format

    def __repr__(self) -> str:
        return f"{self._format} {self._options_text()}"

    class Builder(_WithOptions):
        def __init__(self, format: str) -> None:
            super().__init__()
            self._format = format

        def build(self) -> FormatDescriptor:
            return FormatDescriptor(dict(self._settings), self._format)


@dataclass(frozen=True, eq=False, repr=False)
class TableDescriptor(_Described):
    """Without a schema it can only be written to, and then has the columns of the query."""

    _schema: Schema | None
    _partition_keys: tuple[str, ...]
    _comment: str | None

    @staticmethod
    def for_connector(connector: str) -> TableDescriptor.Builder:
        return TableDescriptor.Builder().option("connector", connector)

    def get_schema(self) -> Schema | None:
        return self._schema

    def get_partition_keys(self) -> list[str]:
        return list(self._partition_keys)

    def get_comment(self) -> str | None:
        return self._comment

    def __repr__(self) -> str:
        partitions = self._partition_keys and f"PARTITIONED BY ({', '.join(self._partition_keys)})"
        parts = [
            self._schema,
            self._comment and f"COMMENT '{self._comment}'",
            partitions,
            f"WITH {self._options_text()}",
        ]
        return "\n".join(map(str, filter(None, parts)))

    class Builder(_WithOptions):
        def __init__(self) -> None:
            super().__init__()
            self._built = TableDescriptor({}, None, (), None)

        def schema(self, schema: Schema) -> Self:
            if not isinstance(schema, Schema):
                raise refusal(f"A Schema is wanted here, not {schema!r}.", "A builder needs its .build().")
            self._built = replace(self._built, _schema=schema)
            return self

        def format(self, format: str | FormatDescriptor, format_option: str | None = None) -> Self:
            """`format_option` is the option that names the format, such as 'value.format'."""
            described = FormatDescriptor({}, format) if isinstance(format, str) else format
            key = format_option or "format"
            prefix = f"{key.removesuffix('format')}{described._format}."
            self._settings |= {prefix + name: setting for name, setting in described._settings.items()}
            return self.option(key, described._format)

        def partitioned_by(self, *partition_keys: str) -> Self:
            self._built = replace(self._built, _partition_keys=partition_keys)
            return self

        def comment(self, comment: str) -> Self:
            self._built = replace(self._built, _comment=comment)
            return self

        def build(self) -> TableDescriptor:
            return replace(self._built, _settings=dict(self._settings))


def definition_of(descriptor: TableDescriptor) -> TableDefinition:
    if not isinstance(descriptor, TableDescriptor):
        raise refusal(f"A TableDescriptor is wanted here, not {descriptor!r}.", "A builder needs its .build().")
    return replace(
        descriptor._schema._table if descriptor._schema else TableDefinition(),
        options=descriptor._settings,
        partition_keys=descriptor._partition_keys,
        comment=descriptor._comment,
        at=here(),
    )
