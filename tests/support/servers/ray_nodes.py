"""A real Ray cluster of two nodes, in a network namespace that has only loopback."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.commands import ROOT, ended
from tests.support.hosts import namespace

NODES = HEAD, SECOND = "127.0.0.1", "127.0.0.2"
ADDRESS = f"{HEAD}:6379"

_START = f"""
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
node = dict(num_cpus=2, num_gpus=0, resources=dict(TPU=0), object_store_memory=80 << 20)
cluster.add_node(node_ip_address={HEAD!r}, gcs_server_port=6379, include_dashboard=False, **node)
cluster.add_node(node_ip_address={SECOND!r}, **node)
print("ready", flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def ray_nodes():
    """Gives the host, and the environment for commands on it."""
    with tempfile.TemporaryDirectory(prefix="ray-") as home, namespace("ray") as host:  # Its sockets' paths are long.
        # Without this file Ray asks the clouds' metadata servers where it is, even if usage reports are off.
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 1\n")
        environment = {
            **os.environ,
            "HOME": home,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
            "PYTHONPATH": str(ROOT),
            "RAY_AUTH_MODE": "token",
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Or it would find its own address by a route to the internet.
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with ended(subprocess.Popen(host.command(sys.executable, "-c", _START), env=environment, **pipes)) as nodes:
            assert b"ready\n" in nodes.stdout
            yield host, environment
