"""Commands for running jobs."""

from __future__ import annotations

import click

from tailrace.cli.commands._options import FOLDER
from tailrace.common.folders import savepoint_folder


@click.command("list")
def list_jobs() -> None:
    """List your running jobs. Other commands take a JOB's name, or the start of its id."""
    from tailrace.cli import jobs

    jobs.show_all()


@click.command()
@click.argument("job")
@click.argument("directory", required=False, type=FOLDER)
def savepoint(job: str, directory: str | None) -> None:
    """Copy the state of a running JOB into a new folder in DIRECTORY, and show its path."""
    from tailrace.cli import jobs

    click.echo(jobs.take_checkpoint(job, directory=directory or savepoint_folder()))


@click.command()
@click.argument("job")
@click.option("--savepoint", "directory", type=FOLDER, help="Also copy its state into a new folder here.")
@click.option(
    "--drain", is_flag=True, help="End the input first, which closes every window. The job cannot go on later."
)
def stop(job: str, directory: str | None, drain: bool) -> None:
    """Stop a running JOB at a checkpoint, and show the path to go on from."""
    from tailrace.cli import jobs

    path = jobs.take_checkpoint(job, directory=directory, then="stop", drain=drain)
    if directory or not drain:
        click.echo(path)


@click.command()
@click.argument("job")
@click.option("-p", "--parallelism", type=click.IntRange(min=1), required=True, help="How many workers are to run it.")
def rescale(job: str, parallelism: int) -> None:
    """Move a running JOB to another number of workers, at a checkpoint."""
    from tailrace.cli import jobs

    jobs.take_checkpoint(job, then="rescale", parallelism=parallelism)


COMMANDS = [list_jobs, savepoint, stop, rescale]
