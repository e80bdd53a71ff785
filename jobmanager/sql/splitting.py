"""Finding where statements end, in text that may be wrong or unfinished."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from tailrace.common.errors import Script, Span
from tailrace.jobmanager.sql.tokens import skim


class Piece(NamedTuple):
    at: Span
    ended: bool
    """Whether its last semicolon has come."""


def split_statements(script: Script) -> Iterator[Piece]:
    words: list[str] = []
    start = end = 0
    for kind, at in skim(script):
        if kind == "space" or (at.text == ";" and not words):
            continue
        start, end = start if words else at.start, at.end
        if at.text == ";" and (words[-2:] == [";", "END"] or not _opens_set(words)):
            yield Piece(Span(script, start, end), ended=True)
            words = []
        else:
            words.append(at.text.upper())
    if words:
        yield Piece(Span(script, start, end), ended=False)


def _opens_set(words: list[str]) -> bool:
    """A statement set has semicolons inside it."""
    head = itertools.takewhile(lambda word: word not in ("INSERT", ";"), words)
    return words[0] in ("BEGIN", "EXECUTE", "EXPLAIN", "STATEMENT") and ("STATEMENT", "SET") in itertools.pairwise(head)
