"""Running the `tailrace` command and Python programs as users do."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
TAILRACE = [sys.executable, "-m", "tailrace"]
PATIENCE_S = 60


def start(command, folder):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, env=environment, text=True, start_new_session=True, **pipes)


def start_sql(sql, folder, *options):
    (folder / "job.sql").write_text(sql)
    return start([*TAILRACE, "run", "job.sql", *options], folder)


def finish(process):
    """Its exit status, standard output and standard error."""
    try:
        out, err = process.communicate(timeout=PATIENCE_S)
    finally:
        process.kill()
    return process.returncode, out, err


@contextlib.contextmanager
def ended(process):
    """So that a test that fails leaves no job running."""
    with process:
        try:
            yield process
        finally:
            process.kill()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def processes(client, part):
    found = []
    for child in psutil.Process(client.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] * (f"tailrace.{part}" in child.cmdline())
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
