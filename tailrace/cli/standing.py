"""`tailrace cluster start`, `status` and `stop`."""

from __future__ import annotations

import fcntl
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from tailrace.cli import on_this_machine
from tailrace.client.connect import ADDRESS, SECRET_FILE, cluster_for, named_address
from tailrace.client.dashboard import invitation, open_dashboard
from tailrace.client.local_cluster import LocalCluster, home
from tailrace.common import extras
from tailrace.common.addresses import shown
from tailrace.common.config import Config
from tailrace.common.errors import TailraceError
from tailrace.common.terminal import on_one_line
from tailrace.common.wording import counted

if TYPE_CHECKING:
    from tailrace.cli.on_ray.cluster import RayCluster


def start(
    task_managers: int, slots: int | None, bind: str | None, ray: str | None, shared_dir: Path | None, rest: Config
) -> None:
    flags = [f"--{name.replace('.', '-')}={value}" for name, value in rest.items()]
    with _alone():
        if running := LocalCluster.find():
            raise TailraceError(
                f"A cluster is running already, at {running.address}.\n  Stop it first with `tailrace cluster stop`."
            )
        if ray:
            on_ray = _on_ray(ray)
            slots = slots or on_ray.cpus_of_smallest_node()
            local = on_ray.start(task_managers, slots, bind, (shared_dir or home()).absolute(), flags)
            local.note()
        else:
            slots = slots or os.cpu_count() or 1
            local = on_this_machine.start(task_managers, slots, bind, flags)
    logs = "among Ray's" if ray else "beside that"
    click.echo(
        f"The cluster is running at {local.address}, with {counted(task_managers * slots, 'slot')}.\n"
        f"  Its secret file is {local.secret_file}, and its logs are {logs}.\n"
        f"  {invitation(open_dashboard(cluster_for(_config_for(local)), {}), sys.stdout)}\n"
        "  To give it a job: tailrace run FILE --jobmanager local [--detach]"
    )


def show_status(config: Config, as_json: bool, ray: str | None) -> None:
    cluster = cluster_for(config if named_address(config) and not ray else _config_for(_locate(ray)))
    task_managers, jobs = cluster.task_managers(), sum(not job.ended_ms for job in cluster.jobs())
    slots, free = sum(each.slots for each in task_managers), sum(each.free_slots for each in task_managers)
    link = open_dashboard(cluster, {})
    if as_json:
        totals = {"address": shown(cluster.address), "slots": slots, "free_slots": free, "jobs": jobs}
        totals["dashboard"] = link.url
        click.echo(json.dumps(totals | {"task_managers": msgspec.to_builtins(task_managers)}, indent=2))
        return
    click.echo(
        f"The job manager at {shown(cluster.address)} is running: {counted(len(task_managers), 'task manager')}, "
        f"{counted(slots, 'slot')} ({free} free), {counted(jobs, 'job')}."
    )
    for each in task_managers:
        load = each.load
        click.echo(
            f"  {on_one_line(each.name)}  {each.free_slots} of {each.slots} slots free, CPU {load.cpu_percent:.0f}%, "
            f"memory {load.used_bytes >> 20:,} of {load.memory_bytes >> 20:,} MB" + ", leaving" * each.leaving
        )
    click.echo(invitation(link, sys.stdout))


def stop(ray: str | None) -> None:
    with _alone():
        local = LocalCluster.find()
        if ray := ray or (local.ray if local else ""):
            if local and local.ray == ray:  # First, or a Ray cluster that is gone could never be forgotten.
                local.forget()
            on_ray = _on_ray(ray)
            local = on_ray.find()
        if local is None:
            click.echo(f"No standing cluster is running on {'Ray' if ray else 'this machine'}.", err=True)
            return
        unfinished = 0
        with suppress(TailraceError):
            unfinished = sum(not job.ended_ms for job in cluster_for(_config_for(local)).jobs())
        if ray:
            on_ray.stop(local)
        else:
            on_this_machine.stop(local)
            local.forget()
    later = f" The next `tailrace cluster start` takes up its {counted(unfinished, 'unfinished job')}."
    click.echo("The cluster has stopped." + later * bool(unfinished))


def _locate(ray: str | None) -> LocalCluster:
    """Ray may have moved the job manager, so it is asked, and the note is brought up to date."""
    noted = LocalCluster.find()
    if not (ray := ray or (noted.ray if noted else "")):
        return LocalCluster.require()
    if not (found := _on_ray(ray).find()):
        raise TailraceError(f"No standing cluster is running on Ray at {ray}.")
    if noted and noted.ray == ray:
        found.note()
    return found


def _on_ray(address: str) -> RayCluster:
    extras.require("ray", "--ray")
    from tailrace.cli.on_ray.cluster import RayCluster

    return RayCluster(address)


def _config_for(local: LocalCluster) -> Config:
    return {ADDRESS.name: local.address, SECRET_FILE.name: local.secret_file}


@contextmanager
def _alone() -> Iterator[None]:
    home().mkdir(mode=0o700, exist_ok=True)
    with (home() / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
