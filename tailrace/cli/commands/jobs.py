"""Commands for submitted jobs."""

from __future__ import annotations

import click

from tailrace.cli.commands._options import FOLDER, cluster_options, json_option


@click.command("list")
@json_option
@cluster_options
def list_jobs(as_json: bool, settings: dict[str, str]) -> None:
    """List the jobs of a cluster, or without --jobmanager all of yours on this machine.

    Other commands take a JOB's name, or the start of its id.
    """
    from tailrace.cli import jobs

    jobs.show_all(settings, as_json)


@click.command()
@click.argument("job")
@json_option
@cluster_options
def status(job: str, as_json: bool, settings: dict[str, str]) -> None:
    """Show what a JOB is doing, or how it ended."""
    from tailrace.cli import jobs

    jobs.show_status(settings, job, as_json)


@click.command()
@click.argument("job")
@click.option("-f", "--follow", is_flag=True, help="Go on showing new lines until the job ends.")
@cluster_options
def logs(job: str, follow: bool, settings: dict[str, str]) -> None:
    """Show the latest events of a JOB, and what it has printed that no client has shown."""
    from tailrace.cli import jobs

    jobs.show_log(settings, job, follow)


@click.command()
@click.argument("job")
@cluster_options
def cancel(job: str, settings: dict[str, str]) -> None:
    """End a JOB at once. What it has not committed is discarded."""
    from tailrace.cli import jobs

    jobs.cancel(settings, job)


@click.command()
@click.argument("job")
@click.argument("directory", required=False, type=FOLDER)
@cluster_options
def savepoint(job: str, directory: str | None, settings: dict[str, str]) -> None:
    """Copy the state of a running JOB into a new folder in DIRECTORY, and show its path."""
    from tailrace.cli import jobs

    click.echo(jobs.take_checkpoint(settings, job, directory=directory or ""))


@click.command()
@click.argument("job")
@click.option("--savepoint", "directory", type=FOLDER, help="Also copy its state into a new folder here.")
@click.option(
    "--drain", is_flag=True, help="End the input first, which closes every window. The job cannot go on later."
)
@cluster_options
def stop(job: str, directory: str | None, drain: bool, settings: dict[str, str]) -> None:
    """Stop a running JOB at a checkpoint, and show the path to go on from."""
    from tailrace.cli import jobs

    path = jobs.take_checkpoint(settings, job, directory=directory, then="stop", drain=drain)
    if directory or not drain:
        click.echo(path)


@click.command()
@click.argument("job")
@click.option(
    "-p", "--parallelism", type=click.IntRange(1, 32_768), required=True, help="How many workers are to run it."
)
@cluster_options
def rescale(job: str, parallelism: int, settings: dict[str, str]) -> None:
    """Move a running JOB to another number of workers, at a checkpoint."""
    from tailrace.cli import jobs

    jobs.take_checkpoint(settings, job, then="rescale", parallelism=parallelism)


COMMANDS = [list_jobs, status, logs, cancel, savepoint, stop, rescale]
