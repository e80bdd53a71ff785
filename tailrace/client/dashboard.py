"""Telling the user where a cluster's dashboard is."""

from __future__ import annotations

import functools
import sys
from typing import TextIO

from tailrace.client.cluster import Cluster
from tailrace.common import messages, rest
from tailrace.common.config import Config


def open_dashboard(cluster: Cluster, config: Config) -> messages.DashboardLink:
    """One that is open already stays where it is."""
    return cluster.expect(messages.DashboardLink, messages.OpenDashboard(rest.settings_in(config)))


def invitation(link: messages.DashboardLink, stream: TextIO) -> str:
    """What is no terminal may be a log, so it gets no token."""
    if stream.isatty():
        return f"The dashboard is at {link.signed_in()}"
    return f"The dashboard is at {link.url} (`tailrace dashboard` prints a link with its token)."


def open_if_asked(cluster: Cluster, config: Config) -> None:
    """For an embedded cluster, which otherwise has no port."""
    if rest.PORT.name in config:
        _announce(open_dashboard(cluster, config))


@functools.cache
def _announce(link: messages.DashboardLink) -> None:
    print(invitation(link, sys.stderr), file=sys.stderr)
