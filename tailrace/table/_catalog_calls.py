"""The calls of a `TableEnvironment` that show or change its catalog. Each does what its SQL statement does."""

from __future__ import annotations

from tailrace.client.session import Session
from tailrace.jobmanager.binder.catalog import CATALOG_NAME, TableDefinition, ViewDefinition
from tailrace.jobmanager.sql import Syntax
from tailrace.jobmanager.statements.create_table import create
from tailrace.jobmanager.statements.objects import existing
from tailrace.table import _syntax
from tailrace.table._syntax import node, token, words
from tailrace.table.table_descriptor import TableDescriptor, definition_of
from tailrace.table.udf import wrapped


class CatalogCalls:
    _session: Session

    def create_table(self, path: str, descriptor: TableDescriptor, ignoreIfExists: bool = False) -> None:
        create(self._session.binder(), _syntax.path(path), definition_of(descriptor), False, ignoreIfExists)

    def create_temporary_table(self, path: str, descriptor: TableDescriptor, ignoreIfExists: bool = False) -> None:
        create(self._session.binder(), _syntax.path(path), definition_of(descriptor), True, ignoreIfExists)

    def drop_table(self, table_path: str, ignore_if_not_exists: bool = True) -> bool:
        """Like the other `drop` calls, it says whether there was one."""
        return self._drop("TABLE", table_path, False, ignore_if_not_exists)

    def drop_view(self, view_path: str, ignore_if_not_exists: bool = True) -> bool:
        return self._drop("VIEW", view_path, False, ignore_if_not_exists)

    def drop_temporary_table(self, table_path: str) -> bool:
        return self._drop("TABLE", table_path, True, True)

    def drop_temporary_view(self, view_path: str) -> bool:
        return self._drop("VIEW", view_path, True, True)

    def create_temporary_function(self, path: str, function: object) -> None:
        self._session.catalog.add_function(_syntax.path(path), wrapped(function).declaration, "temporary")

    def create_temporary_system_function(self, name: str, function: object) -> None:
        """It belongs to no database, and hides a built-in function of its name."""
        self._session.catalog.add_function(_syntax.path(name), wrapped(function).declaration, "system")

    def drop_function(self, path: str) -> bool:
        return self._session.catalog.drop_function(_syntax.path(path), "permanent")

    def drop_temporary_function(self, path: str) -> bool:
        return self._session.catalog.drop_function(_syntax.path(path), "temporary")

    def drop_temporary_system_function(self, name: str) -> bool:
        return self._session.catalog.drop_function(_syntax.path(name), "system")

    def list_catalogs(self) -> list[str]:
        return self._show("CATALOGS")

    def list_databases(self) -> list[str]:
        return self._show("DATABASES")

    def list_modules(self) -> list[str]:
        return self._show("MODULES")

    def list_tables(self) -> list[str]:
        """With the views, and with the temporary ones."""
        return self._show("TABLES")

    def list_views(self) -> list[str]:
        return self._show("VIEWS")

    def list_temporary_tables(self) -> list[str]:
        """With the temporary views."""
        return self._temporary(TableDefinition, ViewDefinition)

    def list_temporary_views(self) -> list[str]:
        return self._temporary(ViewDefinition)

    def list_functions(self) -> list[str]:
        return self._show("FUNCTIONS")

    def list_user_defined_functions(self) -> list[str]:
        return self._show("USER FUNCTIONS")

    def get_current_catalog(self) -> str:
        return CATALOG_NAME

    def get_current_database(self) -> str:
        return self._session.catalog.current_database

    def use_catalog(self, catalog_name: str) -> None:
        self._run(node("use_catalog", token(catalog_name)))

    def use_database(self, database_name: str) -> None:
        self._run(node("use", node("name", token(database_name))))

    def _run(self, statement: Syntax) -> list[str]:
        listing = self._session.execute(statement).listing
        return [row[0] for row in listing.rows] if listing else []

    def _show(self, what: str) -> list[str]:
        return self._run(node("show", words(what), None, None))

    def _temporary(self, *kinds: type) -> list[str]:
        catalog = self._session.catalog
        found = (path for path, definition in catalog.temporary.items() if isinstance(definition, kinds))
        return sorted(path.name for path in found if path.database == catalog.current_database)

    def _drop(self, kind: str, path: str, temporary: bool, if_exists: bool) -> bool:
        if place := existing(self._session.catalog, _syntax.path(path), kind, temporary, if_exists):
            del place.store[place.path]
        return place is not None
