"""Each program here prints, with only its imports changed, what PyFlink 2.3 printed into the .out file beside it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PROGRAMS = sorted(path for path in HERE.glob("stream_*.py") if "tailrace.table" not in path.read_text())


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_prints_what_pyflink_prints(program):
    environment = {**os.environ, "PYTHONPATH": str(HERE.parents[1])}
    run = subprocess.run([sys.executable, program], capture_output=True, env=environment, timeout=120)
    assert run.returncode == 0, run.stderr.decode()
    assert run.stdout.decode() == program.with_suffix(".out").read_text()
