"""The tables, views, functions and databases of an environment."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from tailrace.common.datatypes import DataType
from tailrace.common.errors import Span, suggest
from tailrace.common.plan.node import Node
from tailrace.common.udf.declaration import UserFunction
from tailrace.common.user_code import FAILURES, user_error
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


Lifetime: TypeAlias = Literal["system", "temporary", "permanent"]


class FunctionKey(NamedTuple):
    lifetime: Lifetime
    database: str
    """Empty for a system function."""
    name: str
    """In lower case."""


class Catalog:
    def __init__(self) -> None:
        self.current_database = DEFAULT_DATABASE
        self.databases = {DEFAULT_DATABASE}
        self.permanent: dict[Path, Definition] = {}
        self.temporary: dict[Path, Definition] = {}
        """These hide permanent ones of the same name."""
        self.functions: dict[FunctionKey, UserFunction | str] = {}
        """A text is the full name of a Python object, which is imported when the function is used."""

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

    def function_key(self, name: Syntax, lifetime: Lifetime, current_database: str | None = None) -> FunctionKey:
        if lifetime == "system" and len(name.texts) > 1:
            raise name.error("A system function belongs to no database.", "Give it a plain name.")
        database, last = self.path(name, current_database)
        return FunctionKey(lifetime, "" if lifetime == "system" else database, last.lower())

    def add_function(
        self, name: Syntax, function: UserFunction | str, lifetime: Lifetime, if_absent: object = None
    ) -> None:
        """For `create_temporary_function`, pass `wrapped(function).declaration` of `tailrace.table.udf`."""
        key = self.function_key(name, lifetime)
        if lifetime == "permanent" and key.database not in self.databases:
            raise name.error(f"There is no database `{key.database}`.", suggest(key.database, sorted(self.databases)))
        if key in self.functions and not if_absent:
            raise name.error(f"A function named `{key.name}` exists already.", "Drop it first.")
        self.functions.setdefault(key, function)

    def drop_function(self, name: Syntax, lifetime: Lifetime) -> bool:
        """Whether there was one."""
        return self.functions.pop(self.function_key(name, lifetime), None) is not None

    def function(self, name: Syntax, current_database: str | None, only_system: bool) -> UserFunction | None:
        lifetimes: list[Lifetime] = ["system"] if len(name.texts) == 1 else []
        lifetimes += [] if only_system else ["temporary", "permanent"]
        for lifetime in lifetimes if self.functions else ():
            if found := self.functions.get(self.function_key(name, lifetime, current_database)):
                return _imported(found, name) if isinstance(found, str) else found
        return None

    def function_names(self, database: str | None = None) -> list[str]:
        """Of the user's functions that need no qualifier in this database."""
        return sorted({key.name for key in self.functions if key.database in ("", database or self.current_database)})

    @staticmethod
    def _check_catalog(name: Syntax, qualifiers: list[str]) -> None:
        if qualifiers not in ([], [CATALOG_NAME]):
            raise name.error(f"There is no catalog `{'.'.join(qualifiers)}`.", f"The only one is `{CATALOG_NAME}`.")


def _imported(full_name: str, use: Syntax) -> UserFunction:
    """This runs in the client, as all binding does."""
    try:
        found = pkgutil.resolve_name(full_name)
    except FAILURES as error:
        raise use.error(str(user_error(error, f"`{full_name}`", "to import"))) from None
    if not isinstance(declaration := getattr(found, "declaration", None), UserFunction):
        raise use.error(f"`{full_name}` is not a user-defined function.", "Wrap it with udf, udtf, udaf or udtaf.")
    return declaration
