"""A standing cluster whose parts are processes of this machine."""

from __future__ import annotations

import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from tailrace.cli.waiting import PATIENCE_S, eventually, joined
from tailrace.client.cluster import Cluster
from tailrace.client.local_cluster import LocalCluster, Part, home
from tailrace.common import processes
from tailrace.common.addresses import TcpAddress, resolve, shown
from tailrace.common.errors import TailraceError
from tailrace.common.folders import state_folder
from tailrace.common.secret import ensure_secret

_SHARE_OF_MACHINE = 0.9


def start(task_managers: int, slots: int, bind: str | None, dashboard: Sequence[str]) -> LocalCluster:
    listening, reached = _addresses(bind)
    secret_file = str(home() / "secret")
    cluster = Cluster(str(reached), ensure_secret(Path(secret_file)))
    common = ["--secret-file", secret_file]
    state = ["--state-dir", str(home()), "--checkpoint-dir", str(state_folder() / "checkpoints")]
    worker = ["taskmanager", "--jobmanager", shown(str(reached)), "--slots", str(slots), *common]
    worker += ["--memory", str(int(processes.machine_bytes() * _SHARE_OF_MACHINE / task_managers))]
    # Only task managers of this machine can join on loopback.
    worker += ["--ipc"] if bind is None else ["--bind", listening.host, "--advertise", _advertised(listening.host)]
    commands = {"jobmanager": ["jobmanager", "--bind", shown(str(listening)), *state, *common, *dashboard]}
    commands |= {f"taskmanager-{number}": worker for number in range(1, task_managers + 1)}
    parts = {home() / f"{name}.log": words for name, words in commands.items()}
    children = {log: _spawn(words, log) for log, words in parts.items()}
    first, *others = (Part.of(child.pid) for child in children.values())
    local = LocalCluster(shown(str(reached)), secret_file, first, tuple(others))
    local.note()
    try:
        _await_start(cluster, task_managers, children)
    except BaseException:
        stop(local)
        raise
    return local


def stop(local: LocalCluster) -> None:
    """The task managers go first, since they need the job manager for their last checkpoints."""
    for parts in (local.task_managers, [local.job_manager] if local.job_manager else []):
        _signal(parts, psutil.Process.terminate)
        if not eventually(lambda parts=parts: not any(map(Part.process, parts))):  # type: ignore[misc]
            _signal(parts, psutil.Process.kill)


def _addresses(bind: str | None) -> tuple[TcpAddress, TcpAddress]:
    """Where the job manager listens, and where this machine reaches it."""
    host, ports = TcpAddress.parse(bind or "127.0.0.1:0")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((resolve(host), ports[0]), family=family) as probe:
            port = probe.getsockname()[1]
    except OSError as error:
        raise TailraceError(f"Cannot listen on {bind}: {error.strerror}.") from None
    ports = range(port, port + 1)
    return TcpAddress(host, ports), TcpAddress({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), ports)


def _advertised(host: str) -> str:
    return socket.gethostname() if host in ("0.0.0.0", "::") else host


def _spawn(words: Sequence[str], log: Path) -> subprocess.Popen[bytes]:
    with log.open("wb") as file:
        return processes.spawn("tailrace", *words, environment={}, output=file.fileno())


def _await_start(cluster: Cluster, task_managers: int, children: Mapping[Path, subprocess.Popen[bytes]]) -> None:
    def is_up() -> bool:
        for log in (log for log, child in children.items() if child.poll() is not None):
            raise TailraceError(f"The cluster did not start. {log} says:\n{log.read_text(errors='replace').strip()}")
        return joined(cluster) >= task_managers

    if not eventually(is_up):
        raise TailraceError(f"The cluster did not start within {PATIENCE_S:g} s. See the logs in {home()}.")


def _signal(parts: Sequence[Part], how: Callable[[psutil.Process], None]) -> None:
    for process in filter(None, map(Part.process, parts)):
        with suppress(psutil.NoSuchProcess):
            how(process)
