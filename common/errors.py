"""The errors that users see. Each names a place, a cause and, where there is one, a fix."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class TailraceError(Exception):
    """A fault that its message explains, so it is shown without a traceback."""


class DataError(TailraceError):
    """A record or a value that a running job cannot take."""


class JobError(TailraceError):
    """A job that did not finish."""


class Script(NamedTuple):
    """SQL text, and the name that errors call it by."""

    name: str
    text: str


class Span(NamedTuple):
    """A stretch of a script."""

    script: Script
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.script.text[self.start : self.end]

    def __str__(self) -> str:
        name, text = self.script
        line = text.count("\n", 0, self.start) + 1
        column = self.start - text.rfind("\n", 0, self.start)
        return f"{name}:{line}:{column}"


class SqlError(TailraceError):
    """A statement, an option or an API call that is refused before anything runs."""

    def __init__(self, cause: str, fix: str = "", at: Span | str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.at = at

    def __str__(self) -> str:
        place = f"{self.at}: " if self.at else ""
        return place + self.cause + (f"\n  {self.fix}" if self.fix else "")


@contextmanager
def located(at: Span | str | None) -> Iterator[None]:
    """Give a place to the errors of code that knows nothing of SQL text."""
    try:
        yield
    except SqlError as error:
        error.at = error.at or at
        raise


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[close[0]] if close else None


def suggest(name: str, known: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest known one, or else a list of them if it is short."""
    names = list(dict.fromkeys(known))
    if close := nearest(name, names):
        return f"Did you mean `{close}`?"
    return f"Choose from: {', '.join(names)}." if 0 < len(names) <= 20 else ""
