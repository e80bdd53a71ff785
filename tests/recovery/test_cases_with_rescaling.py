"""Every stateful conformance case again, with two snapshots and restores in its middle, at other parallelisms."""

import re

import pytest

import tailrace.table
from tailrace.client import launcher
from tailrace.common import messages
from tailrace.common.connectors.filesystem import source
from tests.conformance import check
from tests.conformance.cases import all_cases
from tests.support.in_process import InProcessJob

STATEFUL = re.compile(
    r"\b(GROUP BY|JOIN|OVER|DISTINCT|LIMIT|FETCH|ORDER BY|MATCH_RECOGNIZE|SESSION|UNION(?! ALL)|INTERSECT|EXCEPT|EXISTS|"
    r"IN \(SELECT|COUNT|SUM|MAX|MIN|PRIMARY KEY)\b"
)
RESCALING_ROUNDS = (4, 9)


def stateful_cases():
    for case in all_cases():
        if (
            case.mode != "error"
            and STATEFUL.search(case.block.body)
            and not re.search(r"DESC(RIBE)? \w+;|SHOW ", case.block.body)
        ):
            yield pytest.param(case, id=case.name, marks=case.marks)


@pytest.mark.parametrize("case", list(stateful_cases()))
def test_case_survives_restores(case, tmp_path, monkeypatch):
    """A case that depends on the order of arrival stays at parallelism 1, and then must give the very same changelog."""
    widths = dict(zip(RESCALING_ROUNDS, (1, 1) if case.serial else (3, 1), strict=True))
    start = 1 if case.serial else 2

    def rescale(job):
        if job.rounds in widths:
            job.send(messages.TakeCheckpoint(job.id, then="rescale", parallelism=widths[job.rounds]))

    def start_job(roots, config, skipped):
        settings = {
            "execution.checkpointing.dir": str(tmp_path / "checkpoints"),
            "execution.checkpointing.interval": "1 h",
        }
        return InProcessJob(roots, config | settings, rescale)

    monkeypatch.setattr(launcher, "Job", start_job)
    monkeypatch.setattr(source, "_BLOCK_BYTES", 32)
    monkeypatch.setattr(source, "_GLANCE_BYTES", 32)
    case.write_files(tmp_path)
    faults = case.faults(
        lambda mode, parallelism: check.outcome(tailrace.table, case.script, mode, tmp_path, parallelism), start
    )
    assert not faults, faults
