"""Savepoints of format version 1, which every commit must restore. `format_1/jobs.py` wrote them."""

import shutil

import pytest

from tailrace.cli.inspection import show
from tailrace.common.checkpoints import files
from tailrace.taskmanager import snapshots
from tailrace.taskmanager.operators import Operator
from tests.recovery.format_1 import jobs

WITHOUT_STATE = """
    AssignFixedWindows AssignTimestamps AwaitEach Calculate CodesToKinds CollectRecords EmitElements ExpandRows
    FollowWatermark KindsToCodes LookUp MakeColumns MakeRecords Map MarkLate PassOn RemoveUpdateBefore UnnestRows
    WriteRecords WriteRows
"""
TOO_BRIEF = "SortByClock"  # It holds rows for one millisecond, in the same way as SortByEventTime.


def descendants(base):
    return {each for child in base.__subclasses__() for each in (child, *descendants(child))}


def restored(name, tmp_path, parallelism):
    folder = shutil.copytree(jobs.HERE / name, tmp_path / name)
    jobs.relocate(folder / "savepoint", jobs.STORED_FOLDER, folder)
    return jobs.run(name, folder, parallelism, folder / "savepoint")


@pytest.mark.parametrize("parallelism", [1, 3])
@pytest.mark.parametrize("name", jobs.JOBS)
def test_a_stored_savepoint_ends_in_the_rows_of_an_undisturbed_run(name, parallelism, tmp_path):
    expected = (jobs.HERE / name / "rows.txt").read_text(encoding="utf-8").splitlines()
    assert restored(name, tmp_path, parallelism) == expected


def test_the_savepoints_hold_the_state_of_every_operator(tmp_path, monkeypatch):
    filled, restore = set(), snapshots.restore

    def noting(task, *rest):
        restore(task, *rest)
        if any(map(len, task.context.states.values())):
            filled.update(type(task.operator).__mro__)

    monkeypatch.setattr(snapshots, "restore", noting)
    for name in jobs.JOBS:
        restored(name, tmp_path, 1)
    missing = {each.__name__ for each in descendants(Operator) - filled}
    assert missing <= {*WITHOUT_STATE.split(), TOO_BRIEF}, "Add a job with this state to format_1/jobs.py."


@pytest.mark.parametrize("output", ["table", "csv", "json"])
@pytest.mark.parametrize("name", jobs.JOBS)
def test_every_kind_of_state_can_be_inspected(name, output, capsys):
    path = jobs.HERE / name / "savepoint"
    for number, vertex in enumerate(files.locate(path).checkpoint.vertices):
        if any(subtask.tables or subtask.splits for subtask in vertex.subtasks):
            show(path, number, output)
            assert capsys.readouterr().out
