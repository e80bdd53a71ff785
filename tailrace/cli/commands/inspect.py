"""Looking into stored state."""

from __future__ import annotations

import click

from tailrace.cli.commands._options import output_option, settings_option


@click.command()
@click.argument("path")
@click.option("--operator", type=click.IntRange(min=0), help="Show the state of the operator with this number.")
@settings_option
@output_option
def inspect(path: str, settings: dict[str, str], operator: int | None, output: str) -> None:
    """List the operators in a savepoint or a folder of checkpoints, local or on S3, with their keys and sizes."""
    from tailrace.cli.inspection import show

    show(path, operator, output, settings)


COMMANDS = [inspect]
