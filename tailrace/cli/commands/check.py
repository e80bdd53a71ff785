"""Looking at a script without running it."""

from __future__ import annotations

from pathlib import Path

import click

from tailrace.cli.commands._options import settings_option
from tailrace.cli.commands._variables import SQL_FILE, init_option, variables_option


@click.command()
@click.argument("file", type=SQL_FILE)
@init_option
@settings_option
@variables_option
def check(file: Path, init: tuple[Path, ...], settings: dict[str, str], variables: dict[str, str]) -> None:
    """Report every error in a SQL FILE, without running it or touching any data.

    The exit status is 1 if there is one.
    """
    from tailrace.cli.check import check_files

    raise SystemExit(check_files([*init, file], settings, variables, draws_plans=False))


@click.command()
@click.argument("file", type=SQL_FILE)
@init_option
@settings_option
@variables_option
def explain(file: Path, init: tuple[Path, ...], settings: dict[str, str], variables: dict[str, str]) -> None:
    """Draw the plan of each job in a SQL FILE, without running it or touching any data."""
    from tailrace.cli.check import check_files

    raise SystemExit(check_files([*init, file], settings, variables, draws_plans=True))


COMMANDS = [check, explain]
