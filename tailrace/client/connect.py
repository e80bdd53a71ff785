"""Which cluster a configuration means."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from tailrace.client.cluster import Cluster
from tailrace.client.dashboard import open_if_asked
from tailrace.client.embedded import embedded_cluster
from tailrace.client.local_cluster import LocalCluster
from tailrace.common import options
from tailrace.common.addresses import TcpAddress, endpoint, shown
from tailrace.common.config import Config, declare
from tailrace.common.errors import TailraceError
from tailrace.common.secret import read_secret

LOCAL, EMBEDDED = "local", "embedded"

ADDRESS = declare(
    "jobmanager.rpc.address",
    str,
    "",
    "The standing cluster that runs the jobs: its job manager's HOST or HOST:PORT, or 'local' for the one of "
    "`tailrace cluster start`. By default $TAILRACE_JOBMANAGER, or else 'embedded': processes of the program's own.",
)
PORT = declare("jobmanager.rpc.port", options.integer(1, 65_535), 6123, "The port, if the address has none.")
SECRET_FILE = declare(
    "security.secret-file",
    options.local_path,
    "",
    "A copy of the job manager's secret file. By default $TAILRACE_SECRET_FILE.",
)
ATTACHED = declare(
    "execution.attached",
    options.boolean,
    True,
    "If false, as with --detach, the client leaves each INSERT to the standing cluster and does not wait for it.",
)


def cluster_for(config: Config) -> Cluster:
    """The embedded one, unless the configuration or the environment names another. That one has been reached."""
    address = named_address(config)
    if not address:
        open_if_asked(embedded := embedded_cluster(), config)
        return embedded
    secret_file = SECRET_FILE.read(config) or os.environ.get("TAILRACE_SECRET_FILE")
    if address == LOCAL:
        local = LocalCluster.require()
        address, secret_file = local.address, local.secret_file
    elif ":" not in address or address.endswith("]"):
        address = endpoint(address.strip("[]"), PORT.read(config))
    address = str(TcpAddress.parse(address))
    cluster = _standing(address, read_secret(Path(secret_file or _own_secret_file(address))), os.getpid())
    cluster.check()
    return cluster


def named_address(config: Config) -> str:
    """Empty for the embedded cluster."""
    address = (ADDRESS.read(config) or os.environ.get("TAILRACE_JOBMANAGER", "")).strip()
    return "" if address == EMBEDDED else address


def _own_secret_file(address: str) -> str:
    local = LocalCluster.find()
    if local and shown(address).replace("localhost:", "127.0.0.1:") == local.address:
        return local.secret_file
    raise TailraceError(
        f"The job manager at {shown(address)} admits only those who have its secret.\n"
        f"  Give a copy of its secret file with --secret-file, TAILRACE_SECRET_FILE or '{SECRET_FILE.name}'."
    )


@functools.cache
def _standing(address: str, secret: str, process: int) -> Cluster:
    """A forked process cannot use its parent's sockets."""
    return Cluster(address, secret)
