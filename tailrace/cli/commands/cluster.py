"""Standing clusters: their parts one by one, or all at once on this machine."""

from __future__ import annotations

import logging
import os
import signal
import sys
from pathlib import Path
from typing import Any

import click

from tailrace.cli.commands._options import FOLDER, Command, cluster_options, json_option
from tailrace.cli.commands.dashboard import rest_options
from tailrace.common import options

_PATH = click.Path(path_type=Path)
_SLOTS = click.IntRange(1, 32_768)


def _option(name: str, envvar: str = "", **details: Any) -> Command:
    """Each has an environment variable, which is named after it unless `envvar` says otherwise."""
    envvar = f"TAILRACE_{envvar or name.removeprefix('--').replace('-', '_').upper()}"
    return click.option(name, envvar=envvar, show_envvar=True, show_default=True, **details)


_ray_option = _option("--ray", metavar="ADDRESS", help="A Ray cluster that runs the parts: HOST:PORT, or auto.")


def _size(_context: click.Context, _option: click.Parameter, text: str | None) -> int:
    try:
        return options.size_bytes(text) if text else 0
    except ValueError as wanted:
        raise click.BadParameter(f"It must be {wanted}.") from None


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("tailrace").setLevel(logging.INFO)


@click.command()
@_option("--bind", metavar="HOST:PORT", default="127.0.0.1:6123", help="Where clients and task managers reach it.")
@_option("--state-dir", type=_PATH, required=True, help="Where it keeps its jobs, to take them up after a restart.")
@_option("--secret-file", type=_PATH, required=True, help="The cluster's secret. The file is made if it is missing.")
@_option(
    "--checkpoint-dir", type=FOLDER, help="For jobs that name none.  [default: checkpoints in the state directory]"
)
@_option(
    "--heartbeat-timeout",
    metavar="SECONDS",
    type=click.FloatRange(3, 86_400),
    default=10,
    help="A task manager that is silent for so long is given up.",
)
@rest_options
def jobmanager(
    bind: str,
    state_dir: Path,
    secret_file: Path,
    checkpoint_dir: str | None,
    heartbeat_timeout: float,
    rest: dict[str, str],
) -> None:
    """Run a cluster's job manager, which plans jobs and sees them through."""
    for number in (signal.SIGTERM, signal.SIGINT):  # All that matters is stored, so there is nothing to finish.
        signal.signal(number, lambda *_: sys.exit(0))
    _log_to_stderr()
    from tailrace.jobmanager.standing import serve

    serve(bind, state_dir.absolute(), secret_file, checkpoint_dir, heartbeat_timeout, rest)


@click.command()
@_option("--jobmanager", metavar="HOST:PORT", required=True, help="It is waited for if it is not there yet.")
@_option("--secret-file", type=_PATH, required=True, help="A copy of the job manager's secret file.")
@_option("--slots", type=_SLOTS, help="How many workers it may run.  [default: one for each core]")
@_option("--memory", metavar="SIZE", callback=_size, help="For all its workers.  [default: 90% of the machine's]")
@_option(
    "--bind",
    "DATA_BIND",
    metavar="HOST[:PORTS]",
    help="Where its workers listen for rows.  [default: its address towards the job manager]",
)
@_option("--data-ports", metavar="FIRST-LAST", help="At least one for each slot.  [default: any that are free]")
@_option("--advertise", metavar="HOST[:FIRST]", help="How others reach the workers, if not by --bind and --data-ports.")
@_option("--ipc", is_flag=True, help="Send rows through local sockets. All task managers must be on this machine.")
@_option("--grace", metavar="SECONDS", type=click.FloatRange(0, 86_400), default=60, help="The longest handover.")
def taskmanager(
    jobmanager: str,
    secret_file: Path,
    slots: int | None,
    memory: int,
    bind: str | None,
    data_ports: str | None,
    advertise: str | None,
    ipc: bool,
    grace: float,
) -> None:
    """Run a task manager, which lends this machine to a cluster. SIGTERM hands its work over at a checkpoint."""
    _log_to_stderr()
    from tailrace.taskmanager.standing import DataAddress, serve

    slots = slots or os.cpu_count() or 1
    data = None if ipc else DataAddress.parse(bind or "", data_ports or "", advertise or "", slots)
    serve(jobmanager, secret_file, slots, memory, data, grace)


@click.group()
def cluster() -> None:
    """A standing cluster, here or on Ray. Give it jobs with `run --detach` or `run --jobmanager local`."""


@cluster.command()
@_option("--task-managers", type=click.IntRange(1, 1000), default=1, help="How many.")
@_option("--slots", type=_SLOTS, help="Of each task manager.  [default: one for each core]")
@_option("--bind", metavar="HOST:PORT", help="For the job manager.  [default: a free port on 127.0.0.1; on Ray, 6123]")
@_ray_option
@_option("--shared-dir", type=_PATH, help="With --ray: a folder on every node, for the state and the secret.")
@rest_options
def start(
    task_managers: int,
    slots: int | None,
    bind: str | None,
    ray: str | None,
    shared_dir: Path | None,
    rest: dict[str, str],
) -> None:
    """Start it in the background. It takes up the jobs that it had when it was stopped."""
    from tailrace.cli import standing

    standing.start(task_managers, slots, bind, ray, shared_dir, rest)


@cluster.command()
@json_option
@cluster_options
@_ray_option
def status(as_json: bool, ray: str | None, settings: dict[str, str]) -> None:
    """Show its task managers and slots, or those of another cluster. The exit status is 1 if it does not answer."""
    from tailrace.cli import standing

    standing.show_status(settings, as_json, ray)


@cluster.command()
@_ray_option
def stop(ray: str | None) -> None:
    """Stop it, after a checkpoint of each job."""
    from tailrace.cli import standing

    standing.stop(ray)


COMMANDS = [jobmanager, taskmanager, cluster]
