"""Declaring a table for a file."""

from __future__ import annotations

import click


@click.command()
@click.argument("file")
@click.option("--name", help="The table's name. By default the file's.")
@click.option(
    "--format", "format_name", type=click.Choice(["csv", "json", "parquet"]), help="By default, as it starts."
)
@click.option("--header/--no-header", default=None, help="Whether a CSV file has a header.")
@click.option("--charset", help="The encoding of a text file that is not UTF-8.")
@click.option("--rows", type=click.IntRange(min=1), help="Look at about this many rows, not at all.")
def infer(
    file: str, name: str | None, format_name: str | None, header: bool | None, charset: str | None, rows: int | None
) -> None:
    """Print a CREATE TABLE for a CSV, JSON or Parquet file."""
    from tailrace.cli.inference import create_table

    click.echo(create_table(file, name, format_name, header, charset, rows))


COMMANDS = [infer]
