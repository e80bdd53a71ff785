"""`tailrace check` and `tailrace explain`. Neither starts a cluster or opens a table."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import click

import tailrace.cli.shell.settings  # noqa: F401 (so that these options are checked too)
from tailrace.cli.reports import error_report
from tailrace.cli.script import CLIENT_STATEMENTS, fit_to_show, read_script, script_variables
from tailrace.client.launcher import LAUNCHER
from tailrace.client.session import Session
from tailrace.common.config import Config
from tailrace.common.connectors import CONNECTOR_NAME, connector, sink_of, source_of
from tailrace.common.errors import Script, Span, SqlError, TailraceError, located
from tailrace.common.plan.tables import TableSpec, Write
from tailrace.common.terminal import visible
from tailrace.common.wording import counted
from tailrace.jobmanager.binder import tables
from tailrace.jobmanager.binder.catalog import TableDefinition
from tailrace.jobmanager.sql import Syntax, parse_script
from tailrace.jobmanager.sql.splitting import split_statements
from tailrace.jobmanager.sql.tokens import check_length, skim
from tailrace.jobmanager.sql.variables import Variables
from tailrace.jobmanager.statements.settings import assign

_DECLARATION = re.compile(r"(?:CREATE|REPLACE) (?:\w+ ){0,3}?(?:TABLE|VIEW) (?:IF NOT EXISTS )?(?:\S+ \. )*(\S+)", re.I)


def check_files(files: Sequence[Path], settings: Mapping[str, str], given: Mapping[str, str], draws_plans: bool) -> int:
    """The files are taken in turn, in one session. Returns the exit status."""
    with script_variables(given) as variables:
        for key, value in settings.items():
            assign(LAUNCHER.defaults, key, value)
        review = Review(variables)
        scripts = list(map(read_script, files))
        for script in scripts:
            review.read(script)
        review.check_unused_tables()
    for at, plan in review.plans if draws_plans else ():
        click.echo(visible(f"-- {at}\n{variables.hidden(plan)}"))
    in_order = sorted(review.errors, key=lambda each: (scripts.index(each[0].script), each[0].start))
    errors = dict.fromkeys(error_report(fit_to_show(error, variables)) for _, error in in_order)
    for error in errors:
        click.echo(f"{error}\n", err=True)
    if errors or not draws_plans:
        unchecked = f" {review.unchecked} of them cannot be checked until the rest is mended." * bool(review.unchecked)
        click.echo(f"{counted(len(errors), 'error')} in {counted(review.count, 'statement')}.{unchecked}", err=True)
    elif not review.plans:
        click.echo("There is no query or INSERT to explain.", err=True)
    return int(bool(errors))


class Review:
    def __init__(self, variables: Variables) -> None:
        self.plans: list[tuple[Span, str]] = []
        self.errors: list[tuple[Span, TailraceError]] = []
        """Each with the statement that has it."""
        self.count = 0
        self.unchecked = 0
        """Statements that need a table or a view whose declaration has an error."""
        self._variables = variables
        self._session = Session()
        self._undeclared: set[str] = set()
        self._used: set[str] = set()

    def read(self, script: Script) -> None:
        check_length(script)
        for at, _ in split_statements(script):
            self.count += 1
            try:
                with located(at):
                    self._rehearse(at)
            except TailraceError as error:
                place = error.at if isinstance(error, SqlError) else None
                if isinstance(place, Span) and "There is no" in str(error) and self._undeclared & set(_words(place)):
                    self.unchecked += 1
                else:
                    self.errors.append((at, error))
                if declaration := _DECLARATION.match(" ".join(_words(at))):
                    self._undeclared.add(declaration[1])

    def check_unused_tables(self) -> None:
        """Options are read when a table is used. Those of the others must do for reading or for writing."""
        catalog = self._session.catalog
        for path, table in (*catalog.permanent.items(), *catalog.temporary.items()):
            if isinstance(table, TableDefinition) and path.name not in self._used and table.options:
                try:
                    with tables.option_errors(table):
                        _read_options(tables.spec_of(path.name, table), self._session.binder().config)
                except SqlError as error:
                    assert table.at is not None
                    self.errors.append((table.at, error))

    def _rehearse(self, at: Span) -> None:
        (statement,) = parse_script(at.script, self._variables, at)
        statement = statement.children[-1] if statement.kind == "explain" else statement
        self._used.update(_tables_used(statement))
        if statement.kind not in CLIENT_STATEMENTS and (roots := self._session.rehearse(statement)):
            self.plans.append((at, self._session.explain(roots)))


def _read_options(table: TableSpec, config: Config) -> None:
    offered = connector(CONNECTOR_NAME.require(table.options))
    try:
        source_of(table, config)
    except SqlError as as_source:
        try:
            sink_of(Write(table, "append"), config)
        except SqlError as as_sink:
            raise (as_source if offered.source else as_sink) from None


def _tables_used(syntax: Syntax) -> Iterator[str]:
    if syntax.kind in ("table", "whole_table", "insert", "like_table"):
        yield from (child.texts[-1] for child in syntax.nodes() if child.kind == "name")
    for child in syntax.nodes():
        yield from _tables_used(child)


def _words(at: Span) -> list[str]:
    return [each.text.strip("`") for kind, each in skim(Script("", at.text)) if kind != "space"]
