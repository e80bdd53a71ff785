"""`tailrace dashboard`, and the options of the commands that start one."""

from __future__ import annotations

import functools
from typing import Any

import click

from tailrace.cli.commands._options import Command, cluster_options

_REST_OPTIONS = {
    "port": ("PORT", "The dashboard's port, or a range.  [default: the first that is free from 8081 on]"),
    "bind-address": ("HOST", "Where the dashboard listens.  [default: 127.0.0.1]"),
    "allowed-hosts": ("NAMES", "The dashboard's names besides localhost, as behind a proxy. Commas separate them."),
    "token-file": ("FILE", "The dashboard's token. It is made if it is missing.  [default: derived from the secret]"),
}


def rest_options(command: Command) -> Command:
    """Gives the command `rest`, with the `rest.*` options that were chosen."""

    @functools.wraps(command)
    def with_rest(**others: Any) -> Any:
        given = {f"rest.{name}": others.pop(f"rest_{name.replace('-', '_')}") for name in _REST_OPTIONS}
        return command(rest={name: value for name, value in given.items() if value}, **others)

    for name, (metavar, help) in reversed(_REST_OPTIONS.items()):
        envvar = f"TAILRACE_REST_{name.replace('-', '_').upper()}"
        click.option(f"--rest-{name}", metavar=metavar, envvar=envvar, show_envvar=True, help=help)(with_rest)
    return with_rest


@click.command()
@click.argument("job", required=False)
@click.option("--token", "only_token", is_flag=True, help="Print only the token, for the API and Prometheus.")
@cluster_options
@rest_options
def dashboard(job: str | None, only_token: bool, settings: dict[str, str], rest: dict[str, str]) -> None:
    """Print the link to the dashboard of a JOB, or of the cluster.

    An embedded cluster begins to serve its dashboard now, as the --rest options say.
    """
    from tailrace.cli import dashboard

    click.echo(dashboard.link(settings | rest, job, only_token))


COMMANDS = [dashboard]
