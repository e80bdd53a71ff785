"""The `tailrace` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from __future__ import annotations

from pathlib import Path

import click


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"'{pair}' is not of the form key=value.")
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in pairs)}


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tailrace")
def main() -> None:
    """Run Flink SQL on a cluster of Python processes."""


@main.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "-p",
    "--parallelism",
    type=click.IntRange(min=1),
    help="How many workers run each job.  [default: one for each core]",
)
@click.option(
    "-D", "settings", metavar="KEY=VALUE", multiple=True, callback=_settings, help="Set an option, as SET does."
)
@click.option(
    "--output",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How results are shown.",
)
def run(file: Path, parallelism: int | None, settings: dict[str, str], output: str) -> None:
    """Run the statements of a SQL FILE, or of standard input for -.

    Results go to standard output, and all else to standard error. The exit status is 1 if a statement or a job fails.
    """
    from tailrace.client.embedded import embedded_cluster

    embedded_cluster()  # Its processes start while this one is still loading.
    from tailrace.cli.run import run_script

    if parallelism:
        settings["parallelism.default"] = str(parallelism)
    raise SystemExit(run_script(file, settings, output))
