"""Commands for the jobs that run in other terminals."""

from __future__ import annotations

from typing import Any

import click

from tailrace.client.cluster import Cluster, announced_clusters
from tailrace.common import messages
from tailrace.common.errors import JobError, suggest

_ANSWER_TIMEOUT_S = 3.0


def show_all() -> None:
    running = _running()
    for _, job in running:
        details = (
            f"{job.phase.lower()}, parallelism {job.parallelism}, {job.restarts} restarts, checkpoint {job.checkpoint}"
        )
        click.echo(f"{job.job}  {job.name or '-'}  {details}")
    if not running:
        click.echo("No job is running.", err=True)


def take_checkpoint(name: str, **wish: Any) -> str:
    running = _running()
    matches = [(cluster, job) for cluster, job in running if name and (job.name == name or job.job.startswith(name))]
    if not matches:
        known = [label for _, job in running for label in (job.name, job.job) if label]
        raise JobError(f"No job `{name}` is running.\n  {suggest(name, known) or 'See tailrace list.'}")
    if len(matches) > 1:
        raise JobError(
            f"`{name}` could be any of these jobs: {', '.join(job.job for _, job in matches)}.\n  Give its id."
        )
    ((cluster, job),) = matches
    return cluster.take_checkpoint(messages.TakeCheckpoint(job.job, **wish))


def _running() -> list[tuple[Cluster, messages.JobStatus]]:
    answers = ((cluster, cluster.ask(messages.ListJobs(), _ANSWER_TIMEOUT_S)) for cluster in announced_clusters())
    return [(cluster, job) for cluster, answer in answers if isinstance(answer, messages.Jobs) for job in answer.jobs]
