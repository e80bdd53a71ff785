"""Options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click

from tailrace.common import options

Command = Callable[..., Any]


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"'{pair}' is not of the form key=value.")
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in pairs)}


class _Location(click.Path):
    """A path, made absolute, or an s3:// URL. It may be on another machine, so it is not looked at."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return options.absolute(options.location(value))
        except ValueError as wanted:
            self.fail(f"It must be {wanted}.", param, ctx)


def _parallelism(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is None or text == "auto" or (text.isascii() and text.isdigit() and text.strip("0")):
        return text
    raise click.BadParameter(f"'{text}' is neither a number above 0 nor 'auto'.")


FOLDER = _Location()
output_option = click.option(
    "--output",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How results are shown.",
)


settings_option = click.option(
    "-D", "settings", metavar="KEY=VALUE", multiple=True, callback=_settings, help="Set an option, as SET does."
)
json_option = click.option("--json", "as_json", is_flag=True, help="For programs.")
job_manager_option = click.option(
    "--jobmanager",
    "job_manager",
    metavar="HOST:PORT",
    envvar="TAILRACE_JOBMANAGER",
    show_envvar=True,
    help="The job manager of a standing cluster, or `local` for that of `tailrace cluster start`.",
)
secret_file_option = click.option(
    "--secret-file",
    metavar="FILE",
    envvar="TAILRACE_SECRET_FILE",
    show_envvar=True,
    help="A copy of the job manager's secret file.",
)


def cluster_options(command: Command) -> Command:
    """Gives the command `settings`, a configuration for `cluster_for`. Any that it has from -D are added to."""

    @job_manager_option
    @secret_file_option
    @functools.wraps(command)
    def with_settings(job_manager: str | None, secret_file: str | None, **others: Any) -> Any:
        named = {"jobmanager.rpc.address": job_manager, "security.secret-file": secret_file}
        settings = {key: value for key, value in named.items() if value} | others.pop("settings", {})
        if "security.secret-file" in settings:  # A program may change its working folder.
            settings["security.secret-file"] = options.absolute(settings["security.secret-file"])
        return command(settings=settings, **others)

    return with_settings


def job_options(command: Command) -> Command:
    """For a command that starts jobs. Gives it `settings` and `origins`."""

    @click.option(
        "-p",
        "--parallelism",
        metavar="N|auto",
        callback=_parallelism,
        help="How many workers run each job. With auto, it follows the slots there are.  [default: one for each core]",
    )
    @settings_option
    @cluster_options
    @click.option("-d", "--detach", is_flag=True, help="Leave INSERTs to a standing cluster, and show their ids.")
    @click.option("--file", "files", multiple=True, metavar="PATH", help="A file or folder to travel with the job.")
    @click.option("--from", "origins", multiple=True, type=FOLDER, help="Go on from a savepoint or checkpoints.")
    @click.option("--allow-non-restored-state", is_flag=True, help="Drop stored state that fits nothing in the job.")
    @click.option("--fresh", is_flag=True, help="Start over although an unfinished run has committed output.")
    @functools.wraps(command)
    def with_settings(
        settings: dict[str, str],
        parallelism: str | None,
        detach: bool,
        files: tuple[str, ...],
        allow_non_restored_state: bool,
        fresh: bool,
        **others: Any,
    ) -> Any:
        if fresh and others["origins"]:
            raise click.UsageError("Give --from or --fresh, not both.")
        flags = {
            "parallelism.default": parallelism != "auto" and parallelism,
            "scheduler-mode": parallelism == "auto" and "reactive",
            "execution.attached": detach and "false",
            "jobmanager.rpc.address": detach and settings.get("jobmanager.rpc.address", "local"),
            "python.files": ",".join(map(options.absolute, files)),
            "execution.state-recovery.ignore-unclaimed-state": allow_non_restored_state,
            "execution.state-recovery.fresh": fresh,
        }
        return command(settings=settings | {name: str(value) for name, value in flags.items() if value}, **others)

    return with_settings
