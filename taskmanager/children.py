"""A supervisor's worker processes."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import psutil

from tailrace.common import messages, processes
from tailrace.common.network import SECRET_VARIABLE
from tailrace.taskmanager.setup import Setup

_ENVIRONMENT = {
    # A slot is one core.
    "POLARS_MAX_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Let glibc reuse the memory of one batch for the next, where it would map and fault in new pages each time.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
_MOST_OUTPUT_BYTES = 1 << 16
"""Of one worker between two looks. A function that prints every row must not flood the job manager."""


class Child:
    def __init__(self, name: str, setup: Setup, secret: str) -> None:
        self.name, self._setup = name, setup
        self.process = processes.spawn(
            "tailrace.taskmanager.worker",
            name,
            msgspec.json.encode(setup).decode(),
            environment={**_ENVIRONMENT, SECRET_VARIABLE: secret},
            output=subprocess.PIPE if setup.shared else None,
        )
        self.output = self.process.stdout.fileno() if self.process.stdout else None
        """A pipe for `read`, until that has ended."""
        if self.output is not None:
            os.set_blocking(self.output, False)
        self._figures = psutil.Process(self.process.pid)
        self._unsent, self._skipped, self._last_line, self._killed_for = b"", 0, "", ""

    def read(self) -> None:
        with suppress(BlockingIOError):
            if self.output is not None:
                self._unsent += (data := os.read(self.output, _MOST_OUTPUT_BYTES))
                self.output = self.output if data else None
        if len(self._unsent) > _MOST_OUTPUT_BYTES:
            self._skipped += self._unsent.count(b"\n", 0, -_MOST_OUTPUT_BYTES)
            self._unsent = self._unsent[-_MOST_OUTPUT_BYTES:]

    def new_lines(self) -> list[str]:
        whole, _, self._unsent = (self._unsent + b"\n" * (self.output is None)).rpartition(b"\n")
        lines = [f"({self._skipped:,} lines were left out)"] * bool(self._skipped)
        lines, self._skipped = lines + whole.decode(errors="replace").splitlines(), 0
        self._last_line = lines[-1] if lines else self._last_line
        return lines

    def used_bytes(self) -> int:
        with suppress(psutil.Error):
            memory = self._figures.memory_info()
            return memory.rss - int(getattr(memory, "shared", 0))  # Pages of mapped files can be dropped at any time.
        return 0

    def cpu_percent(self) -> float:
        with suppress(psutil.Error):
            return self._figures.cpu_percent()
        return 0

    def kill(self, reason: str = "") -> None:
        self._killed_for = reason
        self.process.kill()

    def clear_up(self) -> None:
        self._setup.socket_of(self.name).unlink(missing_ok=True)
        shutil.rmtree(self._setup.files_of(self.name), ignore_errors=True)

    def cause_of_death(self) -> str:
        pid, status = self.process.pid, self.process.returncode
        if status >= 0:
            return f"process {pid} exited with status {status}" + f" ({self._last_line[:300]})" * bool(self._last_line)
        if self._killed_for:
            return f"process {pid} was ended, since {self._killed_for}"
        hint = ", as happens when it is frozen or memory runs out" if status == -signal.SIGKILL else ""
        return f"process {pid} was ended by {signal.Signals(-status).name}{hint}"


class Children:
    def __init__(self, memory_bytes: int) -> None:
        self.by_name: dict[str, Child] = {}
        self._memory_bytes = memory_bytes
        self._freeze_watch = processes.FreezeWatch()

    def load(self) -> messages.Load:
        children = self.by_name.values()
        cpu_percent, used_bytes = sum(map(Child.cpu_percent, children)), sum(map(Child.used_bytes, children))
        return messages.Load(os.cpu_count() or 1, cpu_percent, self._memory_bytes, used_bytes)

    def keep_within_memory(self) -> None:
        """A worker minds its own limit, but only between calls of users' code. The largest pays, not its neighbours."""
        used = {child: child.used_bytes() for child in self.by_name.values()}
        if sum(used.values()) > self._memory_bytes:
            largest = max(used, key=used.__getitem__)
            largest.kill(
                f"its task manager's {self._memory_bytes >> 20:,} MB of memory were used up, "
                f"and it had the most: {used[largest] >> 20:,} MB"
            )

    def take_dead(self) -> Iterator[Child]:
        self._freeze_watch.kill_frozen(child.process for child in self.by_name.values())
        for child in [child for child in self.by_name.values() if child.process.poll() is not None]:
            child.read()
            child.output = None
            processes.end([self.by_name.pop(child.name).process], 0)
            child.clear_up()
            yield child

    def end_all(self, grace_s: float) -> None:
        children, self.by_name = list(self.by_name.values()), {}
        for child in children if not grace_s else ():
            child.kill()
        processes.end([child.process for child in children], grace_s)
        for child in children:
            child.clear_up()
