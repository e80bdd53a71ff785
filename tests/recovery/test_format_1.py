"""Savepoints of format version 1, which every commit must restore. `format_1/jobs.py` wrote them."""

import shutil

import pytest

from tailrace.cli.inspection import show
from tailrace.common.checkpoints import files
from tests.recovery.format_1 import jobs


@pytest.mark.parametrize("parallelism", [1, 3])
@pytest.mark.parametrize("name", jobs.JOBS)
def test_a_stored_savepoint_ends_in_the_rows_of_an_undisturbed_run(name, parallelism, tmp_path):
    folder = shutil.copytree(jobs.HERE / name, tmp_path / name)
    jobs.relocate(folder / "savepoint", jobs.STORED_FOLDER, folder)
    rows = jobs.run(name, folder, parallelism, folder / "savepoint")
    assert rows == (folder / "rows.txt").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("output", ["table", "csv", "json"])
@pytest.mark.parametrize("name", jobs.JOBS)
def test_every_kind_of_state_can_be_inspected(name, output, capsys):
    path = jobs.HERE / name / "savepoint"
    for number, vertex in enumerate(files.locate(path).checkpoint.vertices):
        if any(subtask.tables or subtask.splits for subtask in vertex.subtasks):
            show(path, number, output)
            assert capsys.readouterr().out
