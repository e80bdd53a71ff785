"""One JSON value as Python objects, read and written as Flink's JSON library does it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

MAX_DEPTH = 200
"""Deeper text counts as broken. Code that walks a document may recurse this deep."""

_HALF_PAIR = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile(r"\\\\|\\u00[01][a-f]")


def parse(text: str, fraction: Callable[[str], Any] = Decimal) -> Any:
    """Raises ValueError unless the text is one JSON value."""
    try:
        document = json.loads(text, parse_float=fraction, parse_constant=_refuse)
    except (RecursionError, ArithmeticError):
        raise ValueError("The JSON text is nested too deeply, or has a number that is too large.") from None
    if text.count("[") + text.count("{") > MAX_DEPTH:
        level = [document]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in children_of(node)]
        if any(isinstance(node, dict | list) for node in level):
            raise ValueError(f"The JSON text is nested more than {MAX_DEPTH} deep.")
    return document


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not JSON.")


def children_of(node: Any) -> list[Any]:
    return list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else []


def dump(node: Any, sort_keys: bool = True) -> str:
    if isinstance(node, dict):
        keys = sorted(node, key=key_order) if sort_keys else node
        return "{" + ",".join([f"{dump(key)}:{dump(node[key], sort_keys)}" for key in keys]) + "}"
    if isinstance(node, list):
        return "[" + ",".join([dump(child, sort_keys) for child in node]) + "]"
    if isinstance(node, str):
        quoted = json.dumps(whole_characters(node), ensure_ascii=False)
        return _CONTROL.sub(lambda escape: escape[0][:2] + escape[0][2:].upper(), quoted)
    if isinstance(node, float):
        return _double(node)
    return str(node) if isinstance(node, Decimal) else json.dumps(node)


def key_order(key: str) -> bytes:
    """Java sorts text by its UTF-16 code units."""
    return key.encode("utf-16-be", "surrogatepass")


def whole_characters(text: str) -> str:
    """An escape can spell half a surrogate pair, which UTF-8 cannot hold."""
    return _HALF_PAIR.sub("?", text)


def _double(number: float) -> str:
    if math.isinf(number):
        return '"Infinity"' if number > 0 else '"-Infinity"'
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, exponent = f"{Decimal(repr(number)).normalize():E}".split("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"
