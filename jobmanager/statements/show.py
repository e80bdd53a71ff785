"""SHOW TABLES and its like."""

from __future__ import annotations

import fnmatch
import glob

from tailrace.common.functions.aggregates import AGGREGATES
from tailrace.common.functions.registry import FUNCTIONS
from tailrace.jobmanager.binder import Binder
from tailrace.jobmanager.binder.catalog import CATALOG_NAME, Path, ViewDefinition
from tailrace.jobmanager.binder.scope import binds_call, binds_table_function
from tailrace.jobmanager.sql import Syntax
from tailrace.jobmanager.statements.describe import describe
from tailrace.jobmanager.statements.listing import Listing, runs_statement


@runs_statement("show")
def _show(binder: Binder, syntax: Syntax) -> Listing:
    what, place, name_filter = syntax.children
    if what.words == "COLUMNS" and place is None:
        raise syntax.error("SHOW COLUMNS needs a table.", "Write SHOW COLUMNS FROM name.")
    listing = describe(binder, place) if what.words == "COLUMNS" else _names(binder, what.words, place)
    if name_filter is None:
        return listing
    negation, operator, pattern = name_filter.children
    fold = str.lower if operator.words == "ILIKE" else str
    wildcards = fold(glob.escape(pattern.text).replace("%", "*").replace("_", "?"))
    return listing._replace(
        rows=[row for row in listing.rows if fnmatch.fnmatchcase(fold(row[0]), wildcards) != bool(negation)]
    )


def built_in_functions() -> set[str]:
    return set(filter(str.isidentifier, [*FUNCTIONS, *AGGREGATES, *binds_call.by_key, *binds_table_function.by_key]))


def _names(binder: Binder, what: str, place: Syntax | None) -> Listing:
    catalog = binder.catalog
    match what:
        case "CATALOGS":
            return Listing.of_text("catalog name", [CATALOG_NAME])
        case "DATABASES":
            return Listing.of_text("database name", sorted(catalog.databases))
        case "TABLES" | "VIEWS":
            database = catalog.database(place) if place else catalog.current_database
            names = catalog.names_in(database)
            views = [name for name in names if isinstance(catalog.get(Path(database, name)), ViewDefinition)]
            return Listing.of_text("table name", names) if what == "TABLES" else Listing.of_text("view name", views)
        case "FUNCTIONS" | "USER FUNCTIONS":
            own = catalog.function_names(catalog.database(place) if place else None)
            shown = {*own, *built_in_functions()} if what == "FUNCTIONS" else own
            return Listing.of_text("function name", sorted(shown))
        case "MODULES":
            return Listing.of_text("module name", ["core"])
    return Listing.of_text("jars", [])


@runs_statement("show_current")
def _show_current(binder: Binder, syntax: Syntax) -> Listing:
    current = {"CATALOG": CATALOG_NAME, "DATABASE": binder.catalog.current_database}
    if (kind := syntax.children[0].words) not in current:
        raise syntax.error(f"There is no current {kind.lower()}.", "Ask for the CATALOG or the DATABASE.")
    return Listing.of_text(f"current {kind.lower()} name", [current[kind]])
