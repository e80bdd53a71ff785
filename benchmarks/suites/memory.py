"""The peak memory of all of an engine's processes."""

import bisect
import contextlib
import functools
import math
import os
import subprocess
import time
from typing import NamedTuple

import psutil

from suites.workspace import Workspace, parse, print_table

HEAPS_MB = [512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192]
_START_AND_WARM_UP_S = 25


class Peak(NamedTuple):
    seconds: float
    megabytes: int


def memory(workspace: Workspace) -> None:
    """Peak memory: tailrace's summed PSS, and Flink's RSS at the smallest heap that slows it by under 10%"""
    head = ["Query", "Flink's heap (MB)", "Flink (MB)", "tailrace (MB)", "Share"]
    print_table(head, (_row(workspace, query) for query in ("q4", "q9", "q20")))


def _row(workspace: Workspace, query: str) -> list:
    command = workspace.bench("pyflink", f"--only={query}")
    slowest_s = 1.1 * _peak(command, "rss").seconds

    @functools.cache
    def flink(heap_mb: int) -> Peak:
        return _peak(command, "rss", slowest_s + _START_AND_WARM_UP_S, JVM_ARGS=f"-Xmx{heap_mb}m -XX:+UseParallelGC")

    heap_mb = HEAPS_MB[bisect.bisect(HEAPS_MB[:-1], False, key=lambda heap_mb: flink(heap_mb).seconds < slowest_s)]
    theirs, ours = flink(heap_mb).megabytes, _peak(workspace.bench("tailrace", f"--only={query}"), "pss").megabytes
    return [query, heap_mb, theirs, ours, ours / theirs]


def _peak(command: list[str], measure: str, timeout_s: float = math.inf, **variables: str) -> Peak:
    """The time is infinite for a run that fails or is too slow."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    deadline, peak = time.monotonic() + timeout_s, 0
    with psutil.Popen(command, env=os.environ | variables, text=True, **pipes) as engine:
        while engine.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [engine, *engine.children(recursive=True)]
                sizes = (each.memory_full_info() if measure == "pss" else each.memory_info() for each in family)
                peak = max(peak, sum(getattr(each, measure) for each in sizes))
                for each in reversed(family) if time.monotonic() > deadline else ():
                    each.kill()
            time.sleep(0.05)
        times = [entry["seconds"] for entry in parse(engine.stdout.read()).values()]
    return Peak(min(times, default=math.inf), round(peak / 1e6))
