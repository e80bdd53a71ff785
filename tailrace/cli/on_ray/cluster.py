"""Starting, finding and stopping the actors."""

from __future__ import annotations

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tailrace.cli.on_ray import actors
from tailrace.cli.waiting import PATIENCE_S, eventually, joined
from tailrace.client.cluster import Cluster
from tailrace.client.local_cluster import LocalCluster
from tailrace.common.addresses import TcpAddress, plain_connection
from tailrace.common.errors import TailraceError
from tailrace.common.network import Unreachable
from tailrace.common.secret import ensure_secret, read_secret

_JOB_MANAGER = "jobmanager"
_PORT = 6123
_CONNECT_TIMEOUT_S = 5.0


class RayCluster:
    """The actors are named, and outlive the command that made them. One Ray cluster holds one set."""

    def __init__(self, address: str) -> None:
        self._address = address
        try:
            if address != "auto":  # Ray itself would go on trying for minutes.
                plain_connection(address, _CONNECT_TIMEOUT_S).close()
            ray.init(address, namespace="tailrace", logging_level=logging.ERROR, log_to_driver=False)
        except OSError as error:
            raise Unreachable(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None
        except (RayError, RuntimeError) as error:
            raise TailraceError(f"Ray at {address} cannot be used: {error}\n  Run this on one of its nodes.") from None

    def cpus_of_smallest_node(self) -> int:
        cpus = [int(node["Resources"].get("CPU", 0)) for node in actors.living_nodes()]
        return min(filter(None, cpus), default=1)

    def start(self, task_managers: int, slots: int, bind: str | None, folder: Path, flags: list[str]) -> LocalCluster:
        """`flags` are for the job manager."""
        if ray.util.list_named_actors():
            raise TailraceError(
                "A cluster is running on this Ray cluster already.\n"
                f"  Stop it first with `tailrace cluster stop --ray {self._address}`."
            )
        host, ports = TcpAddress.parse(bind) if bind else ("", [_PORT])
        if len(ports) > 1 or not ports[0]:
            raise TailraceError("On Ray, --bind needs one fixed port.")
        ensure_secret(secret_file := folder / "secret")
        # While this node lives Ray prefers it for the job manager, whose address then outlasts a restart.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        try:
            flags = [*flags, f"--state-dir={folder}"]
            first = _actor(actors.JobManager, _JOB_MANAGER, 0, here, str(secret_file), host, ports[0], flags)
            names = (f"taskmanager-{number}" for number in range(1, task_managers + 1))
            self._await_placement([_actor(actors.TaskManager, name, slots, "SPREAD", first, slots) for name in names])
            found = self._describe(first)
            cluster = _connect(found)
            if not eventually(lambda: joined(cluster) >= task_managers):
                raise TailraceError(
                    "The cluster did not start. Is the job manager's port free, and open between the nodes?\n"
                    "  The causes are in Ray's logs, in the files worker-*.err."
                )
        except BaseException:
            _kill_all()
            raise
        return found

    def find(self) -> LocalCluster | None:
        return self._describe(ray.get_actor(_JOB_MANAGER)) if _JOB_MANAGER in ray.util.list_named_actors() else None

    def stop(self, found: LocalCluster) -> None:
        """The task managers go first, since they need the job manager for their last checkpoints."""
        for name in set(ray.util.list_named_actors()) - {_JOB_MANAGER}:
            ray.get_actor(name).stop.remote()
        with suppress(TailraceError):
            cluster = _connect(found)
            eventually(lambda: not joined(cluster))
        _kill_all()

    def _describe(self, job_manager: Any) -> LocalCluster:
        address, secret_file = _get(job_manager.place.remote())
        return LocalCluster(address, secret_file, ray=self._address)

    def _await_placement(self, task_managers: list[Any]) -> None:
        asked = [each.problem.remote() for each in task_managers]
        placed, waiting = ray.wait(asked, num_returns=len(asked), timeout=PATIENCE_S)
        if problem := max(_get(placed), default=""):
            raise TailraceError(f"{problem}\n  Give --shared-dir a folder that every node mounts.")
        if waiting:
            raise TailraceError(
                f"Ray has found room for only {len(placed)} of the {len(asked)} task managers.\n"
                "  Each needs a free CPU for each of its slots, on one node. Ask for fewer, or add nodes."
            )


def _actor(kind: type, name: str, cpus: int, placement: Any, *args: Any) -> Any:
    for_good: dict[str, Any] = {"lifetime": "detached", "max_restarts": -1, "max_task_retries": -1}
    return ray.remote(kind).options(name=name, num_cpus=cpus, scheduling_strategy=placement, **for_good).remote(*args)


def _get(futures: Any) -> Any:
    try:
        return ray.get(futures, timeout=PATIENCE_S)
    except RayError as error:
        raise TailraceError(
            f"Ray cannot run tailrace: {error}\n  Every node needs the same version of tailrace[ray]."
        ) from None


def _connect(found: LocalCluster) -> Cluster:
    return Cluster(f"tcp://{found.address}", read_secret(Path(found.secret_file)))


def _kill_all() -> None:
    for name in ray.util.list_named_actors():
        ray.kill(ray.get_actor(name))
