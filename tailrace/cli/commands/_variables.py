"""Options that say what a script starts from: values for its `${NAME}`s, and declarations."""

from __future__ import annotations

import re
from pathlib import Path

import click


def _variables(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all(re.match(r"[A-Za-z_][A-Za-z0-9_]*=", pair) for pair in pairs):
        raise click.BadParameter("Write NAME=VALUE, with letters, digits and _ in the name.")
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs)}


SQL_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
init_option = click.option(
    "-i", "--init", type=SQL_FILE, multiple=True, help="First take the declarations and options of this file."
)
variables_option = click.option(
    "--var",
    "variables",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_variables,
    help="The value of ${NAME} in the SQL. Other names are looked up in the environment.",
)
