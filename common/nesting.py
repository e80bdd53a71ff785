"""The limit on how deeply a statement may nest, and the stack that this depth needs."""

from __future__ import annotations

import sys

MAX_DEPTH = 1_200
"""Levels of the syntax tree. A chain such as `a + b + c` takes one for each operator; AND and OR do not."""


def make_room() -> None:
    """Expressions are bound, rewritten and compiled by recursion, a few frames a level."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 10 * MAX_DEPTH))
