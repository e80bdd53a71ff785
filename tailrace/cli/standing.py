"""`tailrace cluster start`, `status` and `stop`."""

from __future__ import annotations

import fcntl
import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import click
import msgspec
import psutil

from tailrace.client.cluster import Cluster
from tailrace.client.connect import ADDRESS, LOCAL, cluster_for, named_address
from tailrace.client.local_cluster import LocalCluster, Part, home
from tailrace.common import processes
from tailrace.common.addresses import TcpAddress, resolve, shown
from tailrace.common.config import Config
from tailrace.common.errors import TailraceError
from tailrace.common.folders import state_folder
from tailrace.common.network import Unreachable
from tailrace.common.secret import ensure_secret
from tailrace.common.terminal import on_one_line
from tailrace.common.wording import counted

_PATIENCE_S = 90.0
_LOOK_EVERY_S = 0.05
_SHARE_OF_MACHINE = 0.9


def start(task_managers: int, slots: int, bind: str | None) -> None:
    with _alone():
        if running := LocalCluster.find():
            raise TailraceError(
                f"A cluster is running already, at {running.address}.\n  Stop it first with `tailrace cluster stop`."
            )
        listening, reached = _addresses(bind)
        secret_file = str(home() / "secret")
        cluster = Cluster(str(reached), ensure_secret(Path(secret_file)))
        common = ["--secret-file", secret_file]
        state = ["--state-dir", str(home()), "--checkpoint-dir", str(state_folder() / "checkpoints")]
        worker = ["taskmanager", "--jobmanager", shown(str(reached)), "--slots", str(slots), *common]
        worker += ["--memory", str(int(processes.machine_bytes() * _SHARE_OF_MACHINE / task_managers))]
        # Only task managers of this machine can join on loopback.
        worker += ["--ipc"] if bind is None else ["--bind", listening.host, "--advertise", _advertised(listening.host)]
        commands = {"jobmanager": ["jobmanager", "--bind", shown(str(listening)), *state, *common]}
        commands |= {f"taskmanager-{number}": worker for number in range(1, task_managers + 1)}
        parts = {home() / f"{name}.log": words for name, words in commands.items()}
        children = {log: _spawn(words, log) for log, words in parts.items()}
        first, *others = (Part.of(child.pid) for child in children.values())
        local = LocalCluster(shown(str(reached)), secret_file, first, tuple(others))
        local.note()
        try:
            _await_start(cluster, task_managers, children)
        except BaseException:
            _stop(local)
            raise
    click.echo(
        f"The cluster is running at {local.address}, with {task_managers * slots} slots.\n"
        f"  Its secret file is {secret_file}, and its logs are beside that.\n"
        "  To give it a job: tailrace run FILE --jobmanager local [--detach]"
    )


def show_status(config: Config, as_json: bool) -> None:
    cluster = cluster_for(config if named_address(config) else {ADDRESS.name: LOCAL})
    task_managers, jobs = cluster.task_managers(), sum(not job.ended_ms for job in cluster.jobs())
    slots, free = sum(each.slots for each in task_managers), sum(each.free_slots for each in task_managers)
    if as_json:
        totals = {"address": shown(cluster.address), "slots": slots, "free_slots": free, "jobs": jobs}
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


def stop() -> None:
    with _alone():
        if (local := LocalCluster.find()) is None:
            click.echo("No standing cluster is running on this machine.", err=True)
            return
        unfinished = 0
        with suppress(TailraceError):
            unfinished = sum(not job.ended_ms for job in cluster_for({ADDRESS.name: LOCAL}).jobs())
        _stop(local)
    later = f" The next `tailrace cluster start` takes up its {counted(unfinished, 'unfinished job')}."
    click.echo("The cluster has stopped." + later * bool(unfinished))


@contextmanager
def _alone() -> Iterator[None]:
    home().mkdir(mode=0o700, exist_ok=True)
    with (home() / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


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
        try:
            return len(cluster.task_managers()) >= task_managers
        except Unreachable:
            return False

    if not _eventually(is_up):
        raise TailraceError(f"The cluster did not start within {_PATIENCE_S:g} s. See the logs in {home()}.")


def _stop(local: LocalCluster) -> None:
    """The task managers go first, since they need the job manager for their last checkpoints."""
    for parts in (local.task_managers, [local.job_manager] if local.job_manager else []):
        _signal(parts, psutil.Process.terminate)
        if not _eventually(lambda parts=parts: not any(map(Part.process, parts))):  # type: ignore[misc]
            _signal(parts, psutil.Process.kill)
    local.forget()


def _signal(parts: Sequence[Part], how: Callable[[psutil.Process], None]) -> None:
    for process in filter(None, map(Part.process, parts)):
        with suppress(psutil.NoSuchProcess):
            how(process)


def _eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _PATIENCE_S
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(_LOOK_EVERY_S)
    return holds
