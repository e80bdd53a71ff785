"""Running an endless job as a user would, and watching it from outside."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil


@contextlib.contextmanager
def running(sql: str, parallelism: int) -> Iterator[tuple[subprocess.Popen[str], Path]]:
    """The client, whose standard output is a pipe, and a folder that holds all of the job's files."""
    with tempfile.TemporaryDirectory(prefix="tailrace-benchmark-") as name:
        script = Path(name, "job.sql")
        script.write_text(f"SET 'pipeline.working-folder' = '{name}';\n{sql}")
        command = [sys.executable, "-m", "tailrace", "run", str(script), "-p", str(parallelism)]
        environment = {**os.environ, "XDG_STATE_HOME": name}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as client:
            try:
                yield client, Path(name)
            finally:
                client.terminate()
                client.wait()


def workers(client: subprocess.Popen[str]) -> list[psutil.Process]:
    if client.poll() is not None:
        raise SystemExit("The job has ended early.")
    found = []
    for child in psutil.Process(client.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] * ("tailrace.taskmanager.worker" in child.cmdline())
    return found
