"""The statements that start no job: those that change or show the catalog and the configuration."""

from __future__ import annotations

from collections.abc import Callable

from tailrace.jobmanager.binder import Binder
from tailrace.jobmanager.sql import Syntax
from tailrace.jobmanager.statements import alter, describe, objects, settings, show
from tailrace.jobmanager.statements.create_table import create_table_as
from tailrace.jobmanager.statements.listing import DONE, Listing, runs_statement

__all__ = ["DONE", "Listing", "alter", "create_table_as", "describe", "objects", "run_statement", "show"]


def run_statement(binder: Callable[[], Binder], config: dict[str, str], statement: Syntax) -> Listing:
    # SET and RESET get no binder, so that they can mend a configuration that would be refused.
    if statement.kind in ("set", "reset"):
        return settings.run(config, statement)
    return runs_statement.bind(binder(), statement) or DONE
