"""Kills and freezes a job's own processes at random moments. Its files must equal those of an undisturbed run.

TAILRACE_FAULTS sets the number of faults for each kind of job, and TAILRACE_SEED the seed.
"""

import contextlib
import os
import random
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from tests.support.commands import eventually, files_in, finish, start

FAULTS = int(os.environ.get("TAILRACE_FAULTS", "2"))
SEED = int(os.environ.get("TAILRACE_SEED", "1"))
SECONDS_OF_INPUT = 1 + FAULTS * 0.6
PARTS = ["taskmanager.worker"] * 3 + ["taskmanager.supervisor", "jobmanager.server"]


def run(kind, folder, rate_factor=1):
    script = Path(__file__).with_name("chaos_job.py")
    return start(
        [sys.executable, str(script), kind, str(folder), str(SECONDS_OF_INPUT), str(rate_factor)], folder.parent
    )


def committed(folder):
    return set(folder.rglob("part-*"))


def lines_in(folder):
    return Counter(line for path in committed(folder) for line in path.read_text().splitlines())


def processes(client, part):
    found = []
    for child in psutil.Process(client.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] * (f"tailrace.{part}" in child.cmdline())
    return found


def await_commit_in_flight():
    """Return the moment a checkpoint's entry is being written: its files are prepared, and not yet committed."""
    deadline = time.monotonic() + 0.3
    while time.monotonic() < deadline and not any(Path(os.environ["XDG_STATE_HOME"]).glob("*/checkpoints/*/log/.*")):
        pass


@pytest.mark.parametrize("kind", ["window", "join", "top-n", "process-function"])
def test_files_are_exact_whatever_dies(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    rng, disturbed, calm = random.Random(f"{SEED} {kind}"), tmp_path / "disturbed", tmp_path / "calm"
    client, faults = run(kind, disturbed), []
    while len(faults) < FAULTS and client.poll() is None:
        known = committed(disturbed)
        eventually(lambda known=known: committed(disturbed) - known or client.poll() is not None)
        part, how = rng.choice(PARTS), rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGSTOP])
        with contextlib.suppress(psutil.Error, IndexError):
            victim = rng.choice(processes(client, part))
            await_commit_in_flight() if rng.random() < 0.5 else time.sleep(rng.random() * 0.1)
            victim.send_signal(how)
            faults.append(f"{how.name} {part}")
            if how == signal.SIGSTOP and rng.random() < 0.7:  # It wakes up before it is given up for dead.
                time.sleep(rng.random() * 0.5)
                victim.send_signal(signal.SIGCONT)
    status, _, err = finish(client)
    print(dict(Counter(faults)))
    assert (status, len(faults)) == (0, FAULTS), err

    assert finish(run(kind, calm, rate_factor=1000))[0] == 0
    assert lines_in(disturbed) == lines_in(calm) != Counter()
    assert not [name for name in files_in(disturbed) if "inprogress" in name]
    assert files_in(tmp_path / "state/tailrace/checkpoints") == []
