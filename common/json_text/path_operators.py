"""The comparisons of a JSON path's filters, and the functions that may end a path."""

from __future__ import annotations

import operator
import re
import statistics
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from tailrace.common.json_text import documents

ABSENT: Any = object()
"""What a path finds where there is nothing, not even a null."""

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _equal(left: Any, right: Any) -> bool:
    """A number equals a text that spells it."""
    if _is_number(left) or _is_number(right):
        left, right = (
            Decimal(each) if isinstance(each, str) and _NUMBER.fullmatch(each) else each for each in (left, right)
        )
    return left is not ABSENT and _is_number(left) == _is_number(right) and left == right


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def holds(left: Any, right: Any) -> bool:
        alike = (_is_number(left) and _is_number(right)) or (isinstance(left, str) and isinstance(right, str))
        return alike and compare(left, right)

    return holds


def _matches(value: Any, pattern: Any) -> bool:
    text = documents.dump(value) if isinstance(value, int | Decimal) else value
    return isinstance(pattern, re.Pattern) and isinstance(text, str) and pattern.fullmatch(text) is not None


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(_equal(each, part) for each in whole)
    return isinstance(whole, str) and isinstance(part, str) and part in whole


# An operator comes before those that it starts with.
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": _equal,
    "!=": lambda left, right: not _equal(left, right),
    "<=": _ordering(operator.le),
    ">=": _ordering(operator.ge),
    "<": _ordering(operator.lt),
    ">": _ordering(operator.gt),
    "=~": _matches,
    "contains": _contains,
    "size": lambda value, size: isinstance(value, str | list) and len(value) == size,
    "empty": lambda value, wanted: isinstance(value, str | list | dict) and (not value) == wanted,
}


def _of_numbers(summarise: Callable[[list[float]], float]) -> Callable[[Any], float | None]:
    def apply(node: Any) -> float | None:
        try:
            numbers = [float(each) for each in node if _is_number(each)] if isinstance(node, list) else []
            return summarise(numbers) if numbers else None
        except (OverflowError, ValueError):
            return None

    return apply


FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["length", "size"], lambda node: len(node) if isinstance(node, list | dict) else None),
    "keys": lambda node: list(node) if isinstance(node, dict) else None,
    "first": lambda node: node[0] if isinstance(node, list) and node else None,
    "last": lambda node: node[-1] if isinstance(node, list) and node else None,
    "min": _of_numbers(min),
    "max": _of_numbers(max),
    "sum": _of_numbers(sum),
    "avg": _of_numbers(statistics.fmean),
}
