"""What Tab offers."""

from __future__ import annotations

import re
from collections.abc import Iterator

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from tailrace.common.config import OPTIONS
from tailrace.common.datatypes import Kind, quoted
from tailrace.common.errors import Script
from tailrace.common.terminal import on_one_line
from tailrace.jobmanager.binder import Catalog
from tailrace.jobmanager.binder.catalog import Definition, Path, TableDefinition
from tailrace.jobmanager.sql.parser import RESERVED, keywords
from tailrace.jobmanager.sql.tokens import skim
from tailrace.jobmanager.statements.show import built_in_functions

TYPE_NAMES = {*(kind.name for kind in Kind if "INTERVAL" not in kind.name), "STRING", "BYTES", "INTEGER"}
_BEFORE_TABLE = {"FROM", "JOIN", "INTO", "OVERWRITE", "TABLE", "VIEW", "DESCRIBE"}


class SqlCompleter(Completer):
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        pieces = [(kind, at.text) for kind, at in skim(Script("", document.text_before_cursor))]
        kind, last = pieces[-1] if pieces else ("", "")
        if (kind == "space" and not last.isspace()) or (kind == "open" and last[0] == "/"):
            return
        typed = pieces.pop()[1] if kind in ("word", "open") else ""
        before = [_unquoted(text) for kind, text in pieces if kind != "space"]
        if typed.startswith("'"):
            if before and before[-1].upper() in ("SET", "RESET"):
                for name in sorted(name for name in OPTIONS if name.startswith(typed[1:])):
                    yield Completion(f"'{name}'", -len(typed), name)
            return
        words = [_unquoted(at.text) for kind, at in skim(Script("", document.text)) if kind != "space"]
        offered = set()
        for name, what in self._candidates(before, words):
            is_fixed = what in ("keyword", "function")
            text = (name.lower() if typed.islower() else name) if is_fixed else _as_sql(name)
            if name.lower().startswith(typed.lstrip("`").lower()) and text not in offered and text.isprintable():
                offered.add(text)
                yield Completion(text, -len(typed), display_meta=on_one_line(what))

    def _candidates(self, before: list[str], words: list[str]) -> Iterator[tuple[str, str]]:
        """Names, each with a word on what it is, the likeliest first."""
        catalog = self._catalog
        tables = self._tables(catalog.current_database)
        if before[-1:] == ["."] and len(before) > 1:
            owner = before[-2]
            aliased = (
                words[at - 1 - (words[at - 1].upper() == "AS")] for at in range(2, len(words)) if words[at] == owner
            )
            yield from _columns({name: tables[name] for name in (owner, *aliased) if name in tables})
            yield from ((name, "table") for name in catalog.names_in(owner))
            return
        if before and before[-1].upper() in _BEFORE_TABLE:
            yield from ((name, "table") for name in tables)
            yield from ((name, "database") for name in sorted(catalog.databases))
            yield from ((word, "keyword") for word in ("TABLE", "LATERAL", "UNNEST", "IF"))
            return
        if before and before[-1] != ";":
            yield from _columns({name: table for name, table in tables.items() if name in words} or tables)
            yield from ((name, "table") for name in tables)
            yield from ((name, "function") for name in (*catalog.function_names(), *sorted(built_in_functions())))
        yield from ((word, "keyword") for word in sorted(keywords() | TYPE_NAMES))

    def _tables(self, database: str) -> dict[str, Definition]:
        found = ((name, self._catalog.get(Path(database, name))) for name in self._catalog.names_in(database))
        return {name: table for name, table in found if table}


def _columns(tables: dict[str, Definition]) -> Iterator[tuple[str, str]]:
    for name, table in tables.items():
        columns = [column.name for column in table.columns] if isinstance(table, TableDefinition) else table.names
        yield from ((column, f"column of {name}") for column in columns)


def _unquoted(text: str) -> str:
    return text[1:-1].replace("``", "`") if text.startswith("`") else text


def _as_sql(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d]\w*", name) and name.upper() not in RESERVED else quoted(name)
