"""Kills and freezes a job's own processes at random moments. Its files must equal those of an undisturbed run.

TAILRACE_FAULTS sets the number of faults, which the kinds of job share, and TAILRACE_SEED the seed.
"""

import contextlib
import glob
import itertools
import os
import random
import signal
import sys
import time
from collections import Counter

import psutil
import pytest

from tests.recovery import chaos_job
from tests.support.commands import ended, eventually, files_in, finish, processes, start

KINDS = ["window", "join", "top-n", "process-function"]
FAULTS = -(-int(os.environ.get("TAILRACE_FAULTS", "4")) // len(KINDS))
SEED = int(os.environ.get("TAILRACE_SEED", "1"))
SECONDS_OF_INPUT = min(1 + FAULTS * 0.5, 20)
PARTS = ["taskmanager.worker"] * 3 + ["taskmanager.supervisor", "jobmanager.server"]


def run(kind, folder):
    return start([sys.executable, chaos_job.__file__, kind, str(folder), str(SECONDS_OF_INPUT)], folder.parent)


def committed(folder):
    return set(glob.glob("**/part-*", root_dir=folder, recursive=True))


def lines_in(folder):
    return Counter(line for name in committed(folder) for line in (folder / name).read_text().splitlines())


def await_commit_in_flight():
    """Return the moment a checkpoint's entry is being written: its files are prepared, and not yet committed."""
    deadline = time.monotonic() + 0.3
    while time.monotonic() < deadline:
        if glob.glob("*/checkpoints/*/log/.*", root_dir=os.environ["XDG_STATE_HOME"]):
            return True
    return False


def disturb(client, folder, rng, most):
    """Every other fault waits for new output. The rest may come while the job is still recovering."""
    faults = []
    while len(faults) < most and client.poll() is None:
        known = committed(folder)
        if len(faults) % 2:
            time.sleep(rng.random())
        else:
            eventually(lambda known=known: committed(folder) - known or client.poll() is not None)
        part, how = rng.choice(PARTS), rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGSTOP])
        with contextlib.suppress(psutil.Error, IndexError):
            victim = rng.choice(processes(client, part))
            in_commit = await_commit_in_flight() if rng.random() < 0.5 else time.sleep(rng.random() * 0.1)
            victim.send_signal(how)
            faults.append(f"{how.name} {part}{' before a commit' if in_commit else ''}")
            if how == signal.SIGSTOP and rng.random() < 0.7:  # It wakes up before it is given up for dead.
                time.sleep(rng.random() * 0.5)
                victim.send_signal(signal.SIGCONT)
    return faults


@pytest.mark.parametrize("kind", KINDS)
def test_files_are_exact_whatever_dies(kind, tmp_path, monkeypatch):
    chaos_job.main(kind, tmp_path / "calm", SECONDS_OF_INPUT, speed=1000)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    rng, faults = random.Random(f"{SEED} {kind}"), []
    expected = lines_in(tmp_path / "calm")
    assert expected
    runs = itertools.count()
    while len(faults) < FAULTS:
        folder = tmp_path / f"run-{next(runs)}-after-{len(faults)}-faults"
        with ended(run(kind, folder)) as client:
            faults += disturb(client, folder, rng, FAULTS - len(faults))
            status, _, err = finish(client)
        assert status == 0, err
        found = lines_in(folder)
        assert (expected - found, found - expected) == ({}, {}), err
        assert not [name for name in files_in(folder) if "inprogress" in name], err
        assert files_in(tmp_path / "state/tailrace/checkpoints") == [], err
    print(f"{kind}: {len(faults)} faults: {dict(Counter(faults))}")
