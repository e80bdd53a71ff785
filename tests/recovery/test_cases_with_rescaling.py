"""Every stateful conformance case again, with two snapshots and restores in its middle, at other parallelisms."""

import re
from collections import defaultdict

import pytest

import tailrace.table
from tailrace.common.connectors.filesystem.reader import FileReader
from tailrace.taskmanager import snapshots
from tests.conformance import check
from tests.conformance.cases import all_cases
from tests.support.in_process import run_jobs_in_process

STATEFUL = re.compile(
    r"\b(GROUP BY|JOIN|OVER|DISTINCT|LIMIT|FETCH|ORDER BY|MATCH_RECOGNIZE|SESSION|UNION(?! ALL)|INTERSECT|EXCEPT|"
    r"EXISTS|IN \(SELECT|COUNT|SUM|MAX|MIN|PRIMARY KEY)\b"
)
BLOCKS_IN_A_FILE = 6
READS_BEFORE_RESCALING = (1, 3)


def stateful_cases():
    for case in all_cases():
        if (
            case.mode != "error"
            and STATEFUL.search(case.block.body)
            and not re.search(r"DESC(RIBE)? \w+;|SHOW ", case.block.body)
        ):
            yield pytest.param(case, id=case.name, marks=case.marks)


def faults_with_restores(case, folder, monkeypatch):
    """A case that depends on the order of arrival stays at parallelism 1, and must give the very same changelog."""
    start, *widths = (1, 1, 1) if case.serial else (2, 3, 1)
    rows_read, decode = defaultdict(set), FileReader._decode

    def decode_a_share(reader, path, wanted_bytes):
        return decode(reader, path, path.status().size // BLOCKS_IN_A_FILE + 4)

    def rescale(job):
        rows_read[job].add(job.rows_read())
        if job.requests < len(widths) and len(rows_read[job] - {0}) >= READS_BEFORE_RESCALING[job.requests]:
            job.take_checkpoint(then="rescale", parallelism=widths[job.requests])

    run_jobs_in_process(monkeypatch, rescale)
    case.write_files(folder)
    with monkeypatch.context() as patch:
        patch.setattr(FileReader, "_decode", decode_a_share)
        return case.faults(lambda mode, width: check.outcome(tailrace.table, case.script, mode, folder, width), start)


@pytest.mark.parametrize("case", list(stateful_cases()))
def test_case_survives_restores(case, tmp_path, monkeypatch):
    faults = faults_with_restores(case, tmp_path, monkeypatch)
    assert not faults, faults


def test_cases_notice_lost_state(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "read_table", lambda *_: ())
    sample = [each.values[0] for each in stateful_cases()][::25]
    noticed = [case for case in sample if faults_with_restores(case, tmp_path, monkeypatch)]
    assert len(noticed) > len(sample) / 2
