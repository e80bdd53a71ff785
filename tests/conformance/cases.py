"""The cases of all .cases files, for tests that run them."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.conformance import check

WRONGLY_EXPECTED = {
    "relational/aggregates/aggregates_over_retracting_input": "the recording lost the counts of a MULTISET<BIGINT>",
    "relational/over/lag_with_offset_and_default": "Flink shows a lagged NULL as -1",
}
"""README.md has the details."""


@dataclass
class Case:
    name: str
    block: check.Block
    files: dict[str, str]
    script: str

    @property
    def mode(self):
        return self.block.words[1]

    @property
    def serial(self):
        return "serial" in self.block.words

    @property
    def marks(self):
        return (
            [pytest.mark.xfail(reason=WRONGLY_EXPECTED[self.name], strict=True)]
            if self.name in WRONGLY_EXPECTED
            else []
        )

    def write_files(self, folder):
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")

    def faults(self, run, parallelism):
        return "\n".join(check.verdict(self.block, run, argparse.Namespace(parallelism=parallelism)))


def all_cases():
    for path in sorted(Path(__file__).parent.glob("*/*.cases")):
        blocks, setup = check.parse(path), ""
        files = {block.words[1]: block.body + "\n" for block in blocks if block.words[0] == "file"}
        for block in blocks:
            if block.words[0] == "setup":
                setup += block.body.rstrip().rstrip(";") + ";\n"
            elif block.words[0] == "case":
                case = check.Block(block.header.removeprefix("## "), block.body, block.expected)
                yield Case(f"{path.parent.name}/{path.stem}/{case.words[0]}", case, files, setup + case.body)
