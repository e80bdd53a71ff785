"""Every case of every .cases file, on a real cluster. README.md describes the files."""

import pytest

import tailrace.table
from tests.conformance import check
from tests.conformance.cases import all_cases

RUNS = [
    pytest.param(case, parallelism, id=f"{case.name}-p{parallelism}", marks=case.marks)
    for case in all_cases()
    for parallelism in ((1,) if case.serial else (1, 3))
]


@pytest.mark.parametrize(("case", "parallelism"), RUNS)
def test_case(case, parallelism, tmp_path):
    case.write_files(tmp_path)
    faults = case.faults(
        lambda mode, width: check.outcome(tailrace.table, case.script, mode, tmp_path, width), parallelism
    )
    assert not faults, faults
