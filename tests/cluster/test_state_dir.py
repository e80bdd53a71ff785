import shutil
from pathlib import Path

import pytest

from tailrace.common import messages
from tailrace.common.errors import TailraceError
from tailrace.jobmanager.state_dir import Replaced, StateDir

STATUS = messages.JobStatus("abc", "name", "", 1, 0, 0, "/checkpoints/abc")
REQUEST = messages.Submit("abc", (), {"password": "open sesame"})


@pytest.fixture
def state(tmp_path):
    first = StateDir(tmp_path, "secret")
    first.take_over(0)
    first.record(STATUS, REQUEST)
    return first


def test_the_later_of_two_owns_the_jobs(state):
    later = StateDir(state.path, "secret")
    later.take_over(0)
    assert list(later.unfinished()) == [(STATUS, messages.encode(REQUEST))]
    with pytest.raises(Replaced):
        state.record(STATUS, REQUEST)


def test_one_with_another_secret_is_refused_and_drives_nobody_out(state):
    with pytest.raises(TailraceError, match=r"(?s)another secret.*--from /checkpoints/abc"):
        StateDir(state.path, "other").take_over(0)
    state.confirm_ownership()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda content: b"", "damaged"),
        (lambda content: content[:-1], "damaged"),
        (lambda content: content.replace(b"format 1", b"format 2"), "format version 2"),
    ],
)
def test_a_record_that_cannot_be_trusted_is_never_passed_over(state, change, complaint):
    record = state.path / "jobs/abc"
    record.write_bytes(change(record.read_bytes()))
    with pytest.raises(TailraceError, match=complaint):
        StateDir(state.path, "secret").take_over(0)


def test_a_directory_of_format_1_still_opens(tmp_path):
    """Never make these files again: they stand for those that users have."""
    shutil.copytree(Path(__file__).with_name("state_dir_format_1"), tmp_path / "jobs")
    state = StateDir(tmp_path, "secret")
    ((status, request),) = state.unfinished()
    assert status == STATUS and messages.decode(request) == REQUEST
    assert [(past.status.phase, past.ended.summary.rows_out) for past in state.past()] == [("FINISHED", 2)]
