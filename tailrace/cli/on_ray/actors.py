"""Ray's actors. Each runs one `tailrace` command and ends when that does, so that Ray starts it again."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from typing import Any

import ray
from ray.exceptions import RayError

from tailrace.common import processes
from tailrace.common.addresses import endpoint, shown

_PAUSE_S = 1.0
_SHARE_OF_MACHINE = 0.9


def living_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]


class _Command:
    def __init__(self, secret_file: str, *words: str) -> None:
        """Only the secret's path comes through Ray, which would send and store the secret itself in the clear."""
        self._secret_file, self._stopping = secret_file, False
        environment = {"TAILRACE_SECRET_FILE": secret_file}
        self._child = processes.spawn("tailrace.cli.on_ray.child", *words, environment=environment)
        threading.Thread(target=self._end_with_child, daemon=True).start()

    def problem(self) -> str:
        seen = os.path.exists(self._secret_file)
        return "" if seen else f"Ray's node {_own_node()['NodeManagerAddress']} does not see {self._secret_file}."

    def stop(self) -> None:
        self._stopping = True
        self._child.terminate()

    def _end_with_child(self) -> None:
        self._child.wait()
        time.sleep(_PAUSE_S)  # Ray would start a command that always fails as fast as it can.
        if not self._stopping:
            os._exit(1)


class JobManager(_Command):
    def __init__(self, secret_file: str, host: str, port: int, flags: list[str]) -> None:
        """Without a host, it listens on its node's address."""
        node = _own_node()["NodeManagerAddress"]
        self._address = shown(endpoint(node if host in ("", "0.0.0.0", "::") else host, port))
        bind = shown(endpoint(host or node, port))
        super().__init__(secret_file, "jobmanager", f"--bind={bind}", *flags)

    def place(self) -> tuple[str, str]:
        return self._address, self._secret_file


class TaskManager(_Command):
    def __init__(self, job_manager: Any, slots: int) -> None:
        address, secret_file = place = ray.get(job_manager.place.remote())
        node = _own_node()
        memory = int(processes.machine_bytes() * _SHARE_OF_MACHINE * slots / node["Resources"]["CPU"])
        options = {"jobmanager": address, "bind": node["NodeManagerAddress"], "slots": slots, "memory": memory}
        super().__init__(secret_file, "taskmanager", *(f"--{name}={value}" for name, value in options.items()))
        threading.Thread(target=self._follow, args=[job_manager, place], daemon=True).start()

    def _follow(self, job_manager: Any, place: tuple[str, str]) -> None:
        """Start again once Ray has moved the job manager to another node."""
        while True:
            time.sleep(_PAUSE_S)
            with contextlib.suppress(RayError):
                if ray.get(job_manager.place.remote()) != place:
                    self._child.kill()


def _own_node() -> dict[str, Any]:
    return next(node for node in living_nodes() if node["NodeID"] == ray.get_runtime_context().get_node_id())
