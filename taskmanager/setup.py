"""What a supervisor tells its workers."""

from __future__ import annotations

import mmap
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

# Unlike `time.monotonic`, these go on while the machine sleeps.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_PUT_OFF_EVERY_S = 0.1


class Setup(msgspec.Struct, frozen=True):
    job_manager: str
    folder: str
    """A private one, which the supervisor removes."""
    shared: bool = False
    """It serves the jobs of many clients, under a job manager that may give it up."""
    slot_bytes: int = 0
    bind: str = ""
    """Where workers listen for rows. If empty, in the folder."""
    advertised_host: str = ""
    port_shift: int = 0
    """From the port that a worker listens on to the one that others reach it by."""

    def socket_of(self, worker: str) -> Path:
        return Path(self.folder, worker)

    def files_of(self, worker: str) -> Path:
        """For those that travel with its job."""
        return Path(self.folder, f"{worker}-files")


class Lease:
    """How long the job manager is sure to count on this task manager. Past that, others may be doing its work.

    It lies in shared memory, so that a worker knows even when its supervisor is frozen, or wakes up before it.
    """

    def __init__(self, folder: str) -> None:
        with (Path(folder) / "lease").open("a+b") as file:
            file.truncate(8)
            self._until_ms = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")

    def renew(self, until_ms: int) -> None:
        self._until_ms[0] = until_ms

    def is_valid(self) -> bool:
        return clock_ms() < self._until_ms[0]

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """The kernel ends this process when the lease runs out: one that was frozen meanwhile takes no further step.

        A thread puts that off as the lease is renewed, so nothing in here may hold the GIL for seconds.
        """
        done = threading.Event()

        def set_alarm() -> None:
            signal.setitimer(signal.ITIMER_REAL, max(self._until_ms[0] - clock_ms(), 0.001) / 1000)

        def put_off() -> None:
            while not done.wait(_PUT_OFF_EVERY_S):
                set_alarm()

        set_alarm()
        (thread := threading.Thread(target=put_off, daemon=True, name="lease")).start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            signal.setitimer(signal.ITIMER_REAL, 0)


def clock_ms() -> int:
    return time.clock_gettime_ns(_CLOCK) // 1_000_000
