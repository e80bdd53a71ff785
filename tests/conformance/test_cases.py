"""Every case of every .cases file, on a real cluster. README.md describes the files."""

import argparse
from pathlib import Path

import pytest

import tailrace.table
from tests.conformance import check

HERE = Path(__file__).parent


def cases():
    for path in sorted(HERE.glob("*/*.cases")):
        blocks, setup = check.parse(path), ""
        files = {block.words[1]: block.body + "\n" for block in blocks if block.words[0] == "file"}
        for block in blocks:
            if block.words[0] == "setup":
                setup += block.body.rstrip().rstrip(";") + ";\n"
            elif block.words[0] == "case":
                case = check.Block(block.header.removeprefix("## "), block.body, block.expected)
                for parallelism in (1,) if "serial" in case.words else (1, 3):
                    name = f"{path.parent.name}/{path.stem}/{case.words[0]}-p{parallelism}"
                    yield pytest.param(files, setup, case, parallelism, id=name)


@pytest.mark.parametrize(("files", "setup", "case", "parallelism"), cases())
def test_case(files, setup, case, parallelism, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")

    def run(mode, parallelism):
        return check.outcome(tailrace.table, setup + case.body, mode, tmp_path, parallelism)

    faults = check.verdict(case, run, argparse.Namespace(parallelism=parallelism))
    assert not faults, "\n".join(faults)
