"""Running a file."""

from __future__ import annotations

from pathlib import Path

import click

from tailrace.cli.commands._options import output_option, settings_option


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.argument("arguments", nargs=-1)
@click.option(
    "-p",
    "--parallelism",
    type=click.IntRange(min=1),
    help="How many workers run each job.  [default: one for each core]",
)
@settings_option
@output_option
@click.option(
    "--from",
    "origins",
    multiple=True,
    type=click.Path(exists=True, resolve_path=True),
    help="Go on from a savepoint or a folder of checkpoints.",
)
@click.option("--allow-non-restored-state", is_flag=True, help="Drop stored state that fits nothing in the job.")
@click.option("--fresh", is_flag=True, help="Start over although an unfinished run has committed output.")
def run(
    file: Path,
    arguments: tuple[str, ...],
    parallelism: int | None,
    settings: dict[str, str],
    output: str,
    origins: tuple[str, ...],
    allow_non_restored_state: bool,
    fresh: bool,
) -> None:
    """Run a SQL FILE, or standard input for -, or a Python program with its ARGUMENTS after --.

    Results go to standard output, and all else to standard error. The exit status is 1 if a statement or a job fails.
    Ctrl-C stops at a checkpoint, and shows the command that goes on from there.
    """
    if arguments and file.suffix != ".py":
        raise click.UsageError("Only a Python program takes arguments.")
    if fresh and origins:
        raise click.UsageError("Give --from or --fresh, not both.")
    from tailrace.client.embedded import embedded_cluster

    embedded_cluster()  # Its processes start while this one is still loading.
    from tailrace.cli.run import run_file
    from tailrace.common import config

    flags = {
        config.PARALLELISM.name: parallelism,
        config.IGNORE_UNCLAIMED.name: allow_non_restored_state,
        config.START_FRESH.name: fresh,
    }
    settings |= {name: str(value) for name, value in flags.items() if value}
    raise SystemExit(run_file(file, arguments, settings, origins, output))


COMMANDS = [run]
