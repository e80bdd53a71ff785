"""Creating and dropping views, functions and databases, dropping tables, and USE."""

from __future__ import annotations

from typing import NamedTuple

from tailrace.common.errors import suggest
from tailrace.jobmanager.binder import Binder, Catalog
from tailrace.jobmanager.binder.catalog import CATALOG_NAME, Definition, Lifetime, Path, TableDefinition, ViewDefinition
from tailrace.jobmanager.binder.relations import new_names
from tailrace.jobmanager.sql import Syntax
from tailrace.jobmanager.statements.listing import runs_statement


class Place(NamedTuple):
    store: dict[Path, Definition]
    path: Path


def place_for(
    catalog: Catalog, name: Syntax, temporary: object, if_not_exists: object = None, replacing: Syntax | None = None
) -> Place | None:
    """Where a new table or view goes; None if it is there already and that is fine."""
    path, store = catalog.path(name), catalog.temporary if temporary else catalog.permanent
    if path.database not in catalog.databases and not temporary:
        raise name.error(f"There is no database `{path.database}`.", suggest(path.database, sorted(catalog.databases)))
    if replacing and replacing.words == "REPLACE" and path not in store:
        raise name.error(f"There is no table `{path.name}` to replace.", "Use CREATE OR REPLACE.")
    if path not in store or replacing:
        return Place(store, path)
    if if_not_exists:
        return None
    raise name.error(f"A table or view named `{path.name}` exists already.", "Drop it first, or add IF NOT EXISTS.")


def existing(catalog: Catalog, name: Syntax, kind: str, temporary: object, if_exists: object = None) -> Place | None:
    """Where a TABLE or VIEW is; None if it is not there and that is fine."""
    path, store = catalog.path(name), catalog.temporary if temporary else catalog.permanent
    if path in catalog.temporary and not temporary:
        raise name.error(
            f"`{path.name}` is temporary.", f"Such a one cannot be altered, and is dropped by DROP TEMPORARY {kind}."
        )
    if path in store and isinstance(store[path], TableDefinition) == (kind == "TABLE"):
        return Place(store, path)
    if if_exists:
        return None
    fix = suggest(path.name, [each.name for each in store if each != path])
    raise name.error(f"There is no {'temporary ' * bool(temporary)}{kind.lower()} `{path.name}`.", fix)


def view_of(
    binder: Binder, query: Syntax, column_names: Syntax | None = None, comment: Syntax | None = None
) -> ViewDefinition:
    selected = binder.query(query).names
    names = tuple(new_names(selected, column_names))
    return ViewDefinition(
        query, binder.catalog.current_database, tuple(selected), names, comment.text if comment else None
    )


@runs_statement("create_view")
def _create_view(binder: Binder, syntax: Syntax) -> None:
    replacing, temporary, if_not_exists, name, column_names, comment, query = syntax.children
    view = view_of(binder, query, column_names, comment)
    if place := place_for(binder.catalog, name, temporary, if_not_exists, replacing):
        if isinstance(place.store.get(place.path), TableDefinition):
            raise name.error(f"`{place.path.name}` is a table, which a view cannot replace.")
        place.store[place.path] = view


@runs_statement("create_database")
def _create_database(binder: Binder, syntax: Syntax) -> None:
    if_not_exists, name, *_ = syntax.children
    database = binder.catalog.database(name, must_exist=False)
    if database in binder.catalog.databases and not if_not_exists:
        raise name.error(f"The database `{database}` exists already.", "Add IF NOT EXISTS.")
    binder.catalog.databases.add(database)


@runs_statement("create_function")
def _create_function(binder: Binder, syntax: Syntax) -> None:
    temporary, if_not_exists, name, full_name, language, *_ = syntax.children
    if language is None or language.text.upper() != "PYTHON":
        raise (language or syntax).error(
            "Only functions in Python can be created.",
            "Write CREATE FUNCTION name AS 'module.function' LANGUAGE PYTHON.",
        )
    binder.catalog.add_function(name, full_name.text, _lifetime(temporary), if_not_exists)


def _lifetime(temporary: Syntax | None) -> Lifetime:
    return "permanent" if temporary is None else "system" if "SYSTEM" in temporary.words else "temporary"


@runs_statement("drop")
def _drop(binder: Binder, syntax: Syntax) -> None:
    temporary, kind, if_exists, name, behaviour = syntax.children
    if kind.words == "DATABASE":
        _drop_database(binder.catalog, name, if_exists, cascade=behaviour is not None and behaviour.words == "CASCADE")
    elif kind.words == "FUNCTION":
        if not binder.catalog.drop_function(name, _lifetime(temporary)) and not if_exists:
            raise name.error(f"There is no {_lifetime(temporary)} function `{name.texts[-1]}`.")
    elif kind.words not in ("TABLE", "VIEW"):
        raise kind.error(f"DROP {kind.words} is not supported.")
    elif place := existing(binder.catalog, name, kind.words, temporary, if_exists):
        del place.store[place.path]


def _drop_database(catalog: Catalog, name: Syntax, if_exists: object, cascade: bool) -> None:
    database = catalog.database(name, must_exist=not if_exists)
    contents = [path for path in catalog.permanent if path.database == database]
    functions = [key for key in catalog.functions if (key.lifetime, key.database) == ("permanent", database)]
    if database == catalog.current_database:
        raise name.error(f"The database `{database}` is in use.", "USE another first.")
    if (contents or functions) and not cascade:
        raise name.error(f"The database `{database}` is not empty.", "Add CASCADE to drop its tables too.")
    for path in contents:
        del catalog.permanent[path]
    for key in functions:
        del catalog.functions[key]
    catalog.databases.discard(database)


@runs_statement("use")
def _use(binder: Binder, syntax: Syntax) -> None:
    binder.catalog.current_database = binder.catalog.database(syntax.children[0])


@runs_statement("use_catalog")
def _use_catalog(binder: Binder, syntax: Syntax) -> None:
    if syntax.texts != [CATALOG_NAME]:
        raise syntax.error(f"There is no catalog `{syntax.texts[0]}`.", f"The only one is `{CATALOG_NAME}`.")


@runs_statement("jar")
def _jar(binder: Binder, syntax: Syntax) -> None:
    """Scripts add jars for connectors, and those are built in."""
