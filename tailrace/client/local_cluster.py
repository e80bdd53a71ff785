"""The note that `tailrace cluster start` leaves, by which later commands find its cluster."""

from __future__ import annotations

import contextlib
from pathlib import Path

import msgspec
import psutil

from tailrace.common.errors import TailraceError
from tailrace.common.folders import state_folder


def home() -> Path:
    """For its note, its secret, its logs and its job manager's state."""
    return state_folder() / "cluster"


class Part(msgspec.Struct, frozen=True):
    pid: int
    born_s: float
    """Since the machine started, which no change of the clock moves. A later process may get the same id."""

    @staticmethod
    def of(pid: int) -> Part:
        return Part(pid, psutil.Process(pid).create_time() - psutil.boot_time())

    def process(self) -> psutil.Process | None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if abs(Part.of(self.pid).born_s - self.born_s) < 1.5 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


class LocalCluster(msgspec.Struct, frozen=True):
    address: str
    secret_file: str
    job_manager: Part | None = None
    task_managers: tuple[Part, ...] = ()
    ray: str = ""
    """The Ray cluster that runs its parts, if one does."""

    @staticmethod
    def find() -> LocalCluster | None:
        """None if none was started, or all of its processes have ended."""
        try:
            noted = msgspec.json.decode((home() / "cluster.json").read_bytes(), type=LocalCluster)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        parts = (noted.job_manager, *noted.task_managers)
        return noted if noted.ray or any(part and part.process() for part in parts) else None

    @staticmethod
    def require() -> LocalCluster:
        if found := LocalCluster.find():
            return found
        raise TailraceError(
            "No standing cluster is running on this machine.\n"
            "  Start one with `tailrace cluster start`, or name another with --jobmanager HOST:PORT."
        )

    def note(self) -> None:
        draft = home() / ".cluster.json"
        draft.write_bytes(msgspec.json.encode(self))
        draft.replace(home() / "cluster.json")

    def forget(self) -> None:
        (home() / "cluster.json").unlink(missing_ok=True)
