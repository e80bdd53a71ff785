"""Looking into stored state."""

from __future__ import annotations

from pathlib import Path

import click

from tailrace.cli.commands._options import output_option


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--operator", type=click.IntRange(min=0), help="Show the state of the operator with this number.")
@output_option
def inspect(path: Path, operator: int | None, output: str) -> None:
    """List the operators in a savepoint or a folder of checkpoints, with their keys and sizes."""
    from tailrace.cli.inspection import show

    show(path, operator, output)


COMMANDS = [inspect]
