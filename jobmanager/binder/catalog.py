"""The tables, views and databases of an environment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from tailrace.common.datatypes import DataType
from tailrace.common.errors import Span, suggest
from tailrace.common.plan.node import Node
from tailrace.jobmanager.sql import Syntax

CATALOG_NAME = "default_catalog"
DEFAULT_DATABASE = "default_database"


@dataclass(frozen=True)
class ColumnDefinition:
    """Physical, unless it has an expression or a metadata key."""

    name: str
    type: DataType | None = None
    expression: Syntax | None = None
    metadata: str | None = None
    virtual: bool = False
    comment: str | None = None
    at: Span | None = None

    @property
    def is_physical(self) -> bool:
        return self.expression is None and self.metadata is None


class WatermarkDefinition(NamedTuple):
    column: str
    expression: Syntax
    at: Span | None = None


class Setting(NamedTuple):
    value: str
    at: Span | None = None


@dataclass(frozen=True)
class TableDefinition:
    """Expressions stay syntax until the table is used, since their meaning depends on the time zone at that time."""

    columns: tuple[ColumnDefinition, ...] = ()
    options: Mapping[str, Setting] = field(default_factory=dict)
    watermark: WatermarkDefinition | None = None
    primary_key: tuple[str, ...] = ()
    partition_keys: tuple[str, ...] = ()
    comment: str | None = None
    at: Span | None = None


@dataclass(frozen=True)
class ViewDefinition:
    """SQL is bound at each use, so a view sees its tables as they are then. The Table API gives a finished plan."""

    query: Syntax | Node
    database: str
    """The current one when the view was created."""
    selected: tuple[str, ...]
    """The query's columns at that time."""
    names: tuple[str, ...]
    comment: str | None = None


Definition: TypeAlias = TableDefinition | ViewDefinition


class Path(NamedTuple):
    database: str
    name: str


class Catalog:
    def __init__(self) -> None:
        self.current_database = DEFAULT_DATABASE
        self.databases = {DEFAULT_DATABASE}
        self.permanent: dict[Path, Definition] = {}
        self.temporary: dict[Path, Definition] = {}
        """These hide permanent ones of the same name."""

    def database(self, name: Syntax, must_exist: bool = True) -> str:
        *catalog, database = name.texts
        self._check_catalog(name, catalog)
        if must_exist and database not in self.databases:
            raise name.error(f"There is no database `{database}`.", suggest(database, sorted(self.databases)))
        return database

    def path(self, name: Syntax, current_database: str | None = None) -> Path:
        *qualifiers, last = name.texts
        self._check_catalog(name, qualifiers[:-1])
        return Path(qualifiers[-1] if qualifiers else current_database or self.current_database, last)

    def get(self, path: Path) -> Definition | None:
        return self.temporary.get(path) or self.permanent.get(path)

    def find(self, name: Syntax, current_database: str | None = None) -> tuple[Path, Definition]:
        path = self.path(name, current_database)
        if definition := self.get(path):
            return path, definition
        fix = suggest(path.name, self.names_in(path.database)) or "Declare it first, with CREATE TABLE."
        raise name.error(f"There is no table or view `{'.'.join(name.texts)}`.", fix)

    def names_in(self, database: str) -> list[str]:
        return sorted({path.name for path in (*self.permanent, *self.temporary) if path.database == database})

    @staticmethod
    def _check_catalog(name: Syntax, qualifiers: list[str]) -> None:
        if qualifiers not in ([], [CATALOG_NAME]):
            raise name.error(f"There is no catalog `{'.'.join(qualifiers)}`.", f"The only one is `{CATALOG_NAME}`.")
