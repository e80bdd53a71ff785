"""One JSON value as Python objects, read and written as Flink's JSON library does it."""

from __future__ import annotations

import functools
import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import polars as pl

MAX_DEPTH = 200
"""Deeper text counts as broken. Code that walks a document may recurse this deep."""

_SPACES = " \t\n\r"
_HALF_PAIR = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile(r"\\\\|\\u00[01][a-f]")


class _Plain(Decimal):
    """A fraction in a VARIANT, which is written with neither an exponent nor trailing zeros."""

    def __str__(self) -> str:
        return f"{self:f}".rstrip("0").removesuffix(".") if self else "0"


def _exact(number: str) -> Decimal | float:
    try:
        return Decimal(number)
    except ArithmeticError:  # Its exponent is absurd.
        return float(number)


def _integer(digits: str) -> int | Decimal:
    """Python refuses to make an int of thousands of digits."""
    return int(digits) if len(digits) < 100 else Decimal(digits)


def parse(text: str, fraction: Callable[[str], Any] = _exact, unique_keys: bool = False) -> Any:
    """The first value of a text: Flink's functions look no further. Raises ValueError if it starts with none."""
    text = text.lstrip(_SPACES)
    try:
        document, end = _decoder(fraction, unique_keys).raw_decode(text)
    except (RecursionError, ValueError) as error:
        raise ValueError(f"{text[:200]!r} is not valid JSON: {error}.") from None
    if not isinstance(document, dict | list | str) and text[end : end + 1] not in _SPACES:
        raise ValueError(f"{text[:200]!r} is not valid JSON.")
    if text.count("[") + text.count("{") > MAX_DEPTH:
        level = [document]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in children_of(node)]
        if any(isinstance(node, dict | list) for node in level):
            raise ValueError(f"The JSON text is nested more than {MAX_DEPTH} deep.")
    return document


@functools.cache
def _decoder(fraction: Callable[[str], Any], unique_keys: bool) -> json.JSONDecoder:
    return json.JSONDecoder(
        parse_float=fraction,
        parse_int=_integer,
        parse_constant=_refuse,
        object_pairs_hook=_without_repeats if unique_keys else None,
    )


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not a number")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object has a key twice")
    return members


def variant(text: str, allow_duplicate_keys: bool = False) -> str:
    """The one spelling that a VARIANT column holds for a value."""
    return dump(parse(text, _variant_fraction, not allow_duplicate_keys))


def variant_or_none(text: str, allow_duplicate_keys: bool = False) -> str | None:
    try:
        return variant(text, allow_duplicate_keys)
    except ValueError:
        return None


def _variant_fraction(text: str) -> Decimal | float:
    return float(text) if "e" in text.lower() or len(text) > 40 else _Plain(text)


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
    return _decimal(node) if isinstance(node, Decimal) else json.dumps(node)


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


def usual_numbers(numbers: pl.Series) -> pl.Series:
    """The texts of numbers as Java's BigDecimal prints them. That changes only exponents, tiny numbers and -0."""
    rows = numbers.str.contains(r"[eE]|^-?0\.0{6}|^-[0.]+$").arg_true()
    return (
        numbers.clone().scatter(rows, [dump(_exact(each)) for each in numbers.gather(rows)]) if len(rows) else numbers
    )


def _decimal(number: Decimal) -> str:
    return str(number if number or isinstance(number, _Plain) else number.copy_abs())
