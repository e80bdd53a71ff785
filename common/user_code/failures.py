"""Errors in user code, shown with the user's own frames and none of ours."""

from __future__ import annotations

import os
import reprlib
import traceback
from collections.abc import Iterator

from tailrace.common.errors import DataError, TailraceError

FAILURES = (Exception, SystemExit)
"""What to catch around user code. `sys.exit` there must not end the worker."""

_OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 300
_BRIEF.maxtuple = _BRIEF.maxlist = _BRIEF.maxdict = 20
brief = _BRIEF.repr


class UserCodeError(DataError):
    pass


def user_error(error: BaseException, name: str, doing: str, *subjects: object) -> UserCodeError:
    """Reads as "<name> failed <doing> <subjects>", as in `user_error(error, "Map `parse`", "on the record", line)`."""
    if isinstance(error, UserCodeError):
        return error
    report = traceback.TracebackException.from_exception(error)
    for each in _chain(report):
        each.stack[:] = [frame for frame in each.stack if not frame.filename.startswith(_OUR_FOLDER)]
    text = str(error) if isinstance(error, TailraceError) and not report.stack else "".join(report.format())
    return UserCodeError(" ".join([name, "failed", doing, *map(brief, subjects)]) + f":\n{text.rstrip()}")


def _chain(report: traceback.TracebackException | None) -> Iterator[traceback.TracebackException]:
    while report:
        yield report
        report = report.__cause__ or report.__context__
