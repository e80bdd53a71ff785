"""Commands for jobs that were submitted elsewhere."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import click
import msgspec

from tailrace.client.cluster import Cluster
from tailrace.client.connect import ADDRESS, LOCAL, cluster_for, named_address
from tailrace.client.embedded import announced_clusters
from tailrace.client.local_cluster import LocalCluster
from tailrace.common import messages
from tailrace.common.config import Config
from tailrace.common.errors import JobError, suggest
from tailrace.common.network import Unreachable
from tailrace.common.terminal import on_one_line, visible

_ANSWER_TIMEOUT_S = 3.0
_ASK_EVERY_S = 0.2


class Found(NamedTuple):
    cluster: Cluster
    status: messages.JobStatus

    def again(self) -> Found | None:
        """None if its cluster has ended with it."""
        if self.cluster.is_standing:
            statuses = self.cluster.jobs()
        else:
            answer = self.cluster.ask(messages.ListJobs())
            statuses = answer.jobs if isinstance(answer, messages.Jobs) else []
        return next((Found(self.cluster, each) for each in statuses if each.job == self.status.job), None)


def show_all(config: Config, as_json: bool) -> None:
    statuses = [status for _, status in _known(config)]
    if as_json:
        click.echo(json.dumps([status.plain() for status in statuses], indent=2))
    elif statuses:
        click.echo("\n".join(map(_line, statuses)))
    else:
        click.echo("No job is running.", err=True)


def show_status(config: Config, name: str, as_json: bool) -> None:
    from tailrace.cli.status import print_status

    cluster, status = find(config, name)
    report = cluster.expect(messages.Described, messages.Describe(status.job)).report
    if as_json:
        click.echo(json.dumps(status.plain() | {"report": msgspec.to_builtins(report)}, indent=2))
        return
    if report:
        print_status(report)
    else:
        click.echo(_line(msgspec.structs.replace(status, detail="")))
    if status.detail and not (report and status.ended_ms):
        click.echo(visible(status.detail))
    if status.ended_ms and status.folder:
        click.echo(f"To go on from its last checkpoint, run it with --from {visible(status.folder)}")


def show_log(config: Config, name: str, follow: bool) -> None:
    found: Found | None = find(config, name)
    start = 0
    while found:
        log = found.cluster.expect(messages.Log, messages.ReadLog(found.status.job, start))
        if log.lines:
            click.echo(visible("\n".join(log.lines)))
        if not follow or found.status.ended_ms:
            return
        time.sleep(_ASK_EVERY_S)
        found, start = found.again(), log.end


def cancel(config: Config, name: str) -> None:
    found: Found | None = find(config, name, running=True)
    while found and not found.status.ended_ms:
        found.cluster.send(messages.Cancel(found.status.job))
        time.sleep(_ASK_EVERY_S)
        found = found.again()
    click.echo(f"Job {found.status.phase.lower() if found else 'cancelled'}.", err=True)
    if found and found.status.folder:
        click.echo(f"To go on from its last checkpoint, run it with --from {visible(found.status.folder)}", err=True)


def take_checkpoint(config: Config, name: str, **wish: Any) -> str:
    cluster, status = find(config, name, running=True)
    return cluster.take_checkpoint(messages.TakeCheckpoint(status.job, **wish))


def find(config: Config, name: str, running: bool = False) -> Found:
    """A job that runs goes before one of the same name that has ended, and of those the latest."""
    known = list(_known(config))
    matches = [each for each in known if name and (each.status.name == name or each.status.job.startswith(name))]
    if not matches:
        labels = [label for _, status in known for label in (status.name, status.job) if label]
        raise JobError(f"No job `{name}` is running.\n  {visible(suggest(name, labels)) or 'See tailrace list.'}")
    candidates = [each for each in matches if not each.status.ended_ms]
    if not candidates and running:
        raise JobError(f"The job `{name}` is not running: it is {matches[-1].status.phase.lower()}.")
    candidates = candidates or (matches[-1:] if matches[-1].status.name == name else matches)
    if len(candidates) > 1:
        ids = ", ".join(status.job for _, status in candidates)
        raise JobError(f"`{name}` could be any of these jobs: {ids}.\n  Give its id.")
    return candidates[0]


def _known(config: Config) -> Iterator[Found]:
    if named_address(config) or LocalCluster.find():
        try:
            standing = cluster_for(config if named_address(config) else {ADDRESS.name: LOCAL})
            yield from (Found(standing, status) for status in standing.jobs())
        except Unreachable as error:
            if named_address(config):
                raise
            click.echo(error, err=True)
    for cluster in () if named_address(config) else announced_clusters():
        with suppress(Unreachable):
            jobs = cluster.expect(messages.Jobs, messages.ListJobs(), _ANSWER_TIMEOUT_S).jobs
            yield from (Found(cluster, status) for status in jobs if not status.ended_ms)


def _line(job: messages.JobStatus) -> str:
    details = (
        f"{job.phase.lower()}, parallelism {job.parallelism}, {job.restarts} restarts, checkpoint {job.checkpoint}"
    )
    cause = job.detail.strip().partition("\n")[0]
    return on_one_line(f"{job.job}  {job.name or '-'}  {details}" + f". {cause}" * bool(cause))
