"""Starting child processes that end when their parent does, however it dies."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import psutil

FROZEN_AFTER_S = 3.0
_PR_SET_PDEATHSIG = 1


def spawn(
    module: str, *args: str, environment: Mapping[str, str], output: int | None = None
) -> subprocess.Popen[bytes]:
    """Run one of our modules in a new interpreter.

    A fork would hang in Polars, and `multiprocessing` would run the user's script again. The child has a session of
    its own, so that Ctrl-C reaches only the client, which then stops things in order.
    """
    # The child must import the same tailrace as we did, and nothing from a working folder that happens to shadow it.
    home = str(Path(sys.modules["tailrace"].__path__[0]).parent)
    start = (
        f"import runpy, sys; {home!r} in sys.path or sys.path.insert(0, {home!r}); "
        "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
    )
    return subprocess.Popen(
        [sys.executable, "-P", "-c", start, module, *args],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=None if output is None else subprocess.STDOUT,
        env={**os.environ, **environment},
        start_new_session=True,
    )


def when_parent_ends(action: Callable[[], object]) -> None:
    """Run `action` on another thread once the parent has closed our standard input, as its death does."""
    if sys.platform == "linux":  # A process that is stopped would never notice, unless that death wakes it.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGCONT))
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(lifeline, 1)
        action()

    threading.Thread(target=watch, daemon=True, name="lifeline").start()


def end(children: list[subprocess.Popen[bytes]], grace_s: float) -> None:
    """Tell children that we are gone, and kill those that do not follow."""
    for child in children:
        assert child.stdin is not None
        child.stdin.close()
        child.send_signal(signal.SIGCONT)
    for child in children:
        try:
            child.wait(grace_s)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
        if child.stdout:
            child.stdout.close()


def machine_bytes() -> int:
    """A container sees all of its host's memory, but may use only what its control group allows."""
    limits = [psutil.virtual_memory().total]
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return int(min(limits))


def _is_stopped(child: subprocess.Popen[bytes]) -> bool:
    try:
        return child.poll() is None and psutil.Process(child.pid).status() == psutil.STATUS_STOPPED
    except psutil.NoSuchProcess:  # Another thread has just waited for it.
        return False


class FreezeWatch:
    """Kills children that have been stopped for long, so that they are replaced. A busy one is never taken for dead."""

    def __init__(self) -> None:
        self._stopped_since: dict[int, float] = {}

    def kill_frozen(self, children: Iterable[subprocess.Popen[bytes]]) -> None:
        now = time.monotonic()
        stopped = list(filter(_is_stopped, children))
        self._stopped_since = {child.pid: self._stopped_since.get(child.pid, now) for child in stopped}
        for child in stopped:
            if now - self._stopped_since[child.pid] > FROZEN_AFTER_S:
                child.kill()
