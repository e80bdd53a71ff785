"""Running a file."""

from __future__ import annotations

from pathlib import Path

import click

from tailrace.cli.commands._options import job_options, output_option
from tailrace.cli.commands._variables import variables_option


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.argument("arguments", nargs=-1)
@job_options
@variables_option
@output_option
def run(
    file: Path,
    arguments: tuple[str, ...],
    settings: dict[str, str],
    origins: tuple[str, ...],
    variables: dict[str, str],
    output: str,
) -> None:
    """Run a SQL FILE, or standard input for -, or a Python program with its ARGUMENTS after --.

    Without --jobmanager or --detach, it runs on processes of its own. Results go to standard output, and all else to
    standard error. The exit status is 1 if a statement or a job fails. Ctrl-C stops at a checkpoint, and shows the
    command that goes on from there.
    """
    if arguments and file.suffix != ".py":
        raise click.UsageError("Only a Python program takes arguments.")
    from tailrace.client.connect import cluster_for

    cluster_for(settings)  # An embedded cluster's processes start while this one is still loading.
    from tailrace.cli.run import run_file

    raise SystemExit(run_file(file, arguments, settings, origins, output, variables))


COMMANDS = [run]
