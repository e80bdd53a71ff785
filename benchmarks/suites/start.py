"""How long small things take."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from suites.workspace import Workspace, print_table

EXAMPLE = Path(__file__).parents[2] / "examples/clicks.sql"
TEN_ROWS = (
    f"SELECT MOD(n, 3), SUM(n) FROM (VALUES {', '.join(f'({n})' for n in range(10))}) AS t (n) GROUP BY MOD(n, 3)"
)
PROGRAM = f"""
import sys, time
from ENGINE.table import EnvironmentSettings, TableEnvironment
env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
for _ in range(int(sys.argv[1])):
    start = time.perf_counter()
    env.execute_sql({TEN_ROWS!r}).print()
    print("seconds", time.perf_counter() - start, flush=True)
"""


def start(workspace: Workspace) -> None:
    """Small jobs, in seconds"""
    tailrace = [sys.executable, "-m", "tailrace"]

    def program(engine: str, jobs: int) -> list[str]:
        return [workspace.python(engine), "-c", PROGRAM.replace("ENGINE", engine), str(jobs)]

    def warm(engine: str) -> float:
        lines = subprocess.run(program(engine, 11), check=True, capture_output=True, text=True).stdout.splitlines()
        return statistics.median(float(line.split()[1]) for line in lines if line.startswith("seconds"))

    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "ten.sql")).write_text(TEN_ROWS)
        Path(folder, "examples").symlink_to(EXAMPLE.parent)
        cold = _seconds([*tailrace, "run", EXAMPLE], runs=1, cwd=folder, env=os.environ | {"XDG_CACHE_HOME": folder})
        ours = [_seconds([*tailrace, "run", script]), warm("tailrace")]
    flink = [_seconds(program("pyflink", 1)), warm("pyflink")]
    names = ["a job of ten rows, from the shell", "the same in a warm program"]
    rows = [[name, slow, f"{fast:.3f}", slow / fast] for name, slow, fast in zip(names, flink, ours, strict=True)]
    rows += [
        ["`tailrace --help`", "", _seconds([*tailrace, "--help"]), ""],
        ["the example, with an empty cache", "", cold, ""],
    ]
    print_table(["Work", "PyFlink", "tailrace", "Ratio"], rows)


def _seconds(command: list, runs: int = 5, **options: object) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, **options)
        times.append(time.perf_counter() - began)
    return statistics.median(times)
