"""The option that gives a script's `${NAME}` a value."""

from __future__ import annotations

import re

import click


def _variables(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all(re.match(r"[A-Za-z_][A-Za-z0-9_]*=", pair) for pair in pairs):
        raise click.BadParameter("Write NAME=VALUE, with letters, digits and _ in the name.")
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs)}


variables_option = click.option(
    "--var",
    "variables",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_variables,
    help="The value of ${NAME} in the SQL. Other names are looked up in the environment.",
)
