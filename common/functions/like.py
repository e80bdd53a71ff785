"""LIKE and SIMILAR TO."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.expressions import Expr, Literal
from tailrace.common.functions._repeats import Step, per_pattern, refused_while_planning
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import TEXT, Signature, TypeRule, takes

_NAMED_CLASSES = {"SPACE": " ", "WHITESPACE": r" \t\n\x0b\f\r", "ALPHA": "a-zA-Z", "ALNUM": "a-zA-Z0-9"}
_NAMED_CLASSES |= {"UPPER": "A-Z", "LOWER": "a-z", "DIGIT": "0-9"}


def _matches(prepare: Callable[..., Step]) -> TypeRule:
    def rule(args: Sequence[Expr]) -> Signature | None:
        signature = takes(TEXT, TEXT, optional=[TEXT], gives=t.BOOLEAN)(args)
        patterns = [arg.value if isinstance(arg, Literal) else None for arg in args[1:]]
        if signature and None not in patterns:
            with refused_while_planning():
                prepare(*patterns)
        return signature

    return rule


def _characters(pattern: str, escape: str | None, escapable: str) -> list[tuple[str, bool]]:
    """The characters of a pattern, each with whether it was escaped."""
    if escape is not None and len(escape) != 1:
        raise ValueError(f"ESCAPE takes one character, not '{escape}'.")
    characters, rest = [], iter(pattern)
    for character in rest:
        following = next(rest, "") if character == escape else None
        if following is not None and (not following or following not in escapable + character):
            raise ValueError(f"in the pattern '{pattern}', {escape} must be followed by one of {escapable}{escape}.")
        characters.append((following or character, following is not None))
    return characters


def _regex_of(character: str, escaped: bool) -> str:
    return (not escaped and {"%": ".*", "_": "."}.get(character)) or pl.escape_regex(character)


def _matching(regex: str, pattern: str) -> Step:
    whole = f"(?s)^(?:{regex})$"
    try:
        pl.Series([""]).str.contains(whole)
    except pl.exceptions.ComputeError:
        raise ValueError(f"'{pattern}' is not a valid pattern.") from None
    return lambda texts: texts.str.contains(whole)


def _like(pattern: str, escape: str | None = None) -> Step:
    characters = _characters(pattern, escape, "%_")
    plain = [escaped or character not in "%_" for character, escaped in characters]
    shape = "".join("x" if is_plain else character for (character, _), is_plain in zip(characters, plain, strict=True))
    word = "".join(character for (character, _), is_plain in zip(characters, plain, strict=True) if is_plain)
    if re.fullmatch("x*", shape):
        return lambda texts: texts == word
    if re.fullmatch("x*%+", shape):
        return lambda texts: texts.str.starts_with(word)
    if re.fullmatch("%+x*", shape):
        return lambda texts: texts.str.ends_with(word)
    if re.fullmatch("%+x*%+", shape):
        return lambda texts: texts.str.contains(word, literal=True)
    return _matching("".join(_regex_of(*each) for each in characters), pattern)


@function(
    "text LIKE pattern [ESCAPE character]", _matches(_like), "% stands for any text, _ for one character.", name="LIKE"
)
def like(call: Invocation, text: pl.Expr, *pattern: pl.Expr) -> pl.Expr:
    return per_pattern(call, _like, [text], pattern)


def _similar(pattern: str, escape: str | None = None) -> Step:
    parts, depth = [], 0
    for character, escaped in _characters(pattern, escape, "[]()|^-+*_%?{}$.\\"):
        if not escaped and character in ("[]^-" if depth else "[()|*+?{},."):
            depth += (character == "[") - (character == "]")
            parts.append(character)
        else:
            parts.append(_regex_of(character, escaped or depth > 0))
    regex = re.sub(r"\[:(\w+):]", lambda name: f"[{_NAMED_CLASSES.get(name[1].upper(), '')}]", "".join(parts))
    return _matching(regex, pattern)


@function(
    "text SIMILAR TO pattern [ESCAPE character]",
    _matches(_similar),
    "As LIKE, but also with the . | * + ? {} () and [] of regular expressions.",
    name="SIMILAR",
)
def similar(call: Invocation, text: pl.Expr, *pattern: pl.Expr) -> pl.Expr:
    return per_pattern(call, _similar, [text], pattern)
