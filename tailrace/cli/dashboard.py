"""Finding the cluster whose dashboard is wanted."""

from __future__ import annotations

from urllib.parse import urlsplit

import click

from tailrace.cli import jobs
from tailrace.client.cluster import Cluster
from tailrace.client.connect import ADDRESS, LOCAL, cluster_for, named_address
from tailrace.client.dashboard import open_dashboard
from tailrace.client.embedded import announced_clusters
from tailrace.client.local_cluster import LocalCluster
from tailrace.common.config import Config
from tailrace.common.errors import TailraceError
from tailrace.common.network import Refused, Unreachable

_LOOPBACK = {"127.0.0.1", "::1"}


def link(config: Config, job: str | None, only_token: bool) -> str:
    found = jobs.find(config, job) if job else None
    cluster = found.cluster if found else _only_cluster(config)
    opened = open_dashboard(cluster, config)
    if only_token:
        return opened.token
    if cluster.is_standing and urlsplit(opened.url).hostname in _LOOPBACK - {urlsplit(cluster.address).hostname}:
        click.echo("This address is as the job manager's machine sees it. From another, use a tunnel.", err=True)
    return opened.signed_in(found.status.job if found else "")


def _only_cluster(config: Config) -> Cluster:
    if named_address(config):
        return cluster_for(config)
    if LocalCluster.find():
        return cluster_for({ADDRESS.name: LOCAL})
    match list(filter(_answers, announced_clusters())):
        case [only]:
            return only
        case []:
            raise TailraceError(
                "Nothing is running on this machine.\n"
                "  Start a job or `tailrace cluster start` first, or name a cluster with --jobmanager HOST:PORT."
            )
    raise TailraceError("Several programs are running, each with its own dashboard.\n  Name a JOB. See tailrace list.")


def _answers(cluster: Cluster) -> bool:
    try:
        cluster.check()
    except (Unreachable, Refused):
        return False
    return True
