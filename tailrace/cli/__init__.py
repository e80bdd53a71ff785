"""The `tailrace` command."""

from __future__ import annotations

from typing import Any

import click

from tailrace.cli import commands
from tailrace.common.errors import TailraceError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TailraceError as error:
            from tailrace.cli.reports import error_report

            click.echo(error_report(error), err=True)
            raise SystemExit(1) from None


@click.group(
    cls=_Commands, commands=list(commands.declared()), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="tailrace")
def main() -> None:
    """Run Flink SQL and PyFlink programs on a cluster of Python processes."""
