"""Errors and logs quote whatever users' code and servers have said, and that may hold a password."""

from __future__ import annotations

import functools
import re
from typing import Any

import msgspec

from tailrace.jobmanager.sql.passwords import without_passwords


def presentable(value: object) -> Any:
    """As lists and dicts, with every text masked."""
    return _masked(msgspec.to_builtins(value))


@functools.lru_cache(maxsize=1024)  # Each open page asks for the same texts every second.
def masked_text(text: str) -> str:
    blanked = without_passwords(text, blank="\0")
    return text if blanked == text else re.sub("\0+", "******", blanked)


def _masked(value: object) -> object:
    match value:
        case str():
            return masked_text(value)
        case list():
            return list(map(_masked, value))
        case dict():
            return {key: _masked(each) for key, each in value.items()}
    return value
