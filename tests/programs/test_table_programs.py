"""The programs that use tables print what PyFlink 2.3 printed. They share this process, and so one cluster."""

import runpy
from pathlib import Path

import pytest

PROGRAMS = sorted(
    path
    for path in Path(__file__).parent.glob("*.py")
    if path.with_suffix(".out").exists() and "tailrace.table" in path.read_text()
)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_prints_what_pyflink_prints(program, capfd):
    runpy.run_path(str(program), run_name="__main__")
    assert capfd.readouterr().out == program.with_suffix(".out").read_text()
