"""The `tailrace` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from tailrace.common.errors import TailraceError
from tailrace.common.folders import savepoint_folder


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TailraceError as error:
            from tailrace.cli.reports import error_report

            click.echo(error_report(error), err=True)
            raise SystemExit(1) from None


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"'{pair}' is not of the form key=value.")
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in pairs)}


_FOLDER = click.Path(file_okay=False, resolve_path=True)
_output_option = click.option(
    "--output",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How results are shown.",
)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tailrace")
def main() -> None:
    """Run Flink SQL and PyFlink programs on a cluster of Python processes."""


@main.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.argument("arguments", nargs=-1)
@click.option(
    "-p",
    "--parallelism",
    type=click.IntRange(min=1),
    help="How many workers run each job.  [default: one for each core]",
)
@click.option(
    "-D", "settings", metavar="KEY=VALUE", multiple=True, callback=_settings, help="Set an option, as SET does."
)
@_output_option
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


@main.command("list")
def list_jobs() -> None:
    """List your running jobs. Other commands take a JOB's name, or the start of its id."""
    from tailrace.cli import jobs

    jobs.show_all()


@main.command()
@click.argument("job")
@click.argument("directory", required=False, type=_FOLDER)
def savepoint(job: str, directory: str | None) -> None:
    """Copy the state of a running JOB into a new folder in DIRECTORY, and show its path."""
    from tailrace.cli import jobs

    click.echo(jobs.take_checkpoint(job, directory=directory or savepoint_folder()))


@main.command()
@click.argument("job")
@click.option("--savepoint", "directory", type=_FOLDER, help="Also copy its state into a new folder here.")
@click.option(
    "--drain", is_flag=True, help="End the input first, which closes every window. The job cannot go on later."
)
def stop(job: str, directory: str | None, drain: bool) -> None:
    """Stop a running JOB at a checkpoint, and show the path to go on from."""
    from tailrace.cli import jobs

    path = jobs.take_checkpoint(job, directory=directory, then="stop", drain=drain)
    if directory or not drain:
        click.echo(path)


@main.command()
@click.argument("job")
@click.option("-p", "--parallelism", type=click.IntRange(min=1), required=True, help="How many workers are to run it.")
def rescale(job: str, parallelism: int) -> None:
    """Move a running JOB to another number of workers, at a checkpoint."""
    from tailrace.cli import jobs

    jobs.take_checkpoint(job, then="rescale", parallelism=parallelism)


@main.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--operator", type=click.IntRange(min=0), help="Show the state of the operator with this number.")
@_output_option
def inspect(path: Path, operator: int | None, output: str) -> None:
    """List the operators in a savepoint or a folder of checkpoints, with their keys and sizes."""
    from tailrace.cli.inspection import show

    show(path, operator, output)
