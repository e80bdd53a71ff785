"""The SQL shell."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from tailrace.cli.commands._options import job_options, output_option
from tailrace.cli.commands._variables import SQL_FILE, init_option, variables_option


@click.command()
@click.option("-f", "file", type=SQL_FILE, help="Run this file, and leave.")
@init_option
@job_options
@variables_option
@output_option
def sql(
    file: Path | None,
    init: tuple[Path, ...],
    settings: dict[str, str],
    origins: tuple[str, ...],
    variables: dict[str, str],
    output: str,
) -> None:
    """Type SQL at a prompt, and watch its results change.

    With -f, or with a pipe for input, the statements are run as by `tailrace run`.
    """
    at_prompt = file is None and sys.stdin.isatty()
    if at_prompt and origins:
        raise click.UsageError("--from needs a script. At the prompt, SET 'execution.state-recovery.path'.")
    if file is None and settings.get("python.files", "").endswith(".sql"):
        raise click.UsageError("--file sends a file along with the jobs. To run a script, use -f.")
    from tailrace.client.connect import cluster_for

    cluster_for(settings)  # An embedded cluster's processes start while this one is still loading.
    from tailrace.cli.progress import progress_shown
    from tailrace.cli.run import Reports, run_jobs
    from tailrace.cli.script import run_script

    def work(reports: Reports) -> None:
        if at_prompt:
            from tailrace.cli.shell.loop import run_shell

            run_shell(init, output, variables)
        else:
            with progress_shown(reports.unreported):
                run_script(file or Path("-"), output, variables, reports, init)

    raise SystemExit(run_jobs(work, file.stem if file else "", settings, origins))


COMMANDS = [sql]
