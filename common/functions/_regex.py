"""Running a Java regular expression: on Polars' engine where that gives Java's answer, and else on Python's."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from tailrace.common.functions._regex_parser import Parser
from tailrace.common.functions._regex_syntax import (
    UNBOUNDED,
    Anchor,
    Backreference,
    Character,
    CharacterSet,
    Group,
    InvalidPattern,
    Node,
    Repeat,
    escaped,
    lengths,
)
from tailrace.common.functions._repeats import Step, each_value, once_per_value

_LINE_END = "[\n\r\x85\u2028\u2029]"
_NOT_INSIDE_CRLF = r"(?!(?<=\r)\n)"
_RUST_ANCHORS = {"A": r"\A", "z": r"\z", "Z": r"\z", "d": r"\z", "b": r"\b", "B": r"\B"}
_PYTHON_ANCHORS = {
    "A": r"\A",
    "z": r"\Z",
    "Z": rf"{_NOT_INSIDE_CRLF}(?=(?:\r\n|{_LINE_END})?\Z)",
    "d": r"(?=\n?\Z)",
    "b": r"\b",
    "B": r"(?!\b)",
    "^": rf"(?:\A|(?<={_LINE_END})){_NOT_INSIDE_CRLF}(?!\Z)",
    "$": rf"{_NOT_INSIDE_CRLF}(?={_LINE_END}|\Z)",
}
_LONGEST_LOOK_BEHIND = 1000


class Regex:
    def __init__(self, pattern: str) -> None:
        parsed = Parser(pattern)
        self.tree, self.groups = parsed.tree, parsed.groups
        nodes = list(_nodes(self.tree))
        self._looks_for_last_line = any(node in (Anchor("Z"), Anchor("d")) for node in nodes)
        rust = _written(self.tree, _in_rust) if all(map(_rust_has, nodes)) else ""
        self.rust = rust if _compiles(rust) else ""
        """Empty where Rust's engine cannot stand in for Java's."""
        # Built at once only if it is sure to be needed, so that what neither engine can run is refused early.
        self._python = None if self.rust else self._compile_for_python()

    def _compile_for_python(self) -> re.Pattern[str]:
        try:
            return re.compile(_written(self.tree, functools.partial(_in_python, itertools.count())))
        except (re.error, OverflowError) as error:
            raise ValueError(f"a part that only Java can run: {getattr(error, 'msg', error)}") from None

    def matches(self, text: str) -> Iterator[re.Match[str]]:
        """Group n has the name gn. After an empty match, Java goes on at the next character."""
        self._python, at = self._python or self._compile_for_python(), 0
        while at <= len(text) and (found := self._python.search(text, at)):
            yield found
            at = found.end() + (not found[0])

    def step(self, on_column: Step | None, on_value: Callable[[str], Any], dtype: pl.DataType) -> Step:
        """`on_column` uses `rust`, and `on_value` uses `matches`."""
        slowly = each_value(on_value, dtype)
        if on_column is None or not self.rust:
            return slowly

        def run(texts: pl.Series) -> pl.Series:
            # Java's $ also matches before a line break at the very end.
            if self._looks_for_last_line and texts.str.tail(1).str.contains(_LINE_END).any():
                return slowly(texts)
            return on_column(texts)

        return run

    def step_on_all_matches(self, on_column: Step | None, on_value: Callable[[str], Any], dtype: pl.DataType) -> Step:
        """Rust's engine skips an empty match that touches the one before, and Java's does not."""
        never_empty = lengths(self.tree)[0] > 0
        return self.step(once_per_value(on_column) if on_column and never_empty else None, on_value, dtype)


@functools.lru_cache(256)
def compiled(pattern: str) -> Regex | None:
    """None for a pattern that is not valid. Raises ValueError for a valid one that cannot be run."""
    try:
        return Regex(pattern)
    except InvalidPattern:
        return None
    except ValueError as error:
        raise ValueError(f"the regular expression '{pattern}' is not supported, as it has {error}.") from None


def _nodes(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Repeat):
        yield from _nodes(node.node)
    elif isinstance(node, Group):
        for part in itertools.chain(*node.branches):
            yield from _nodes(part)


def _rust_has(node: Node) -> bool:
    match node:
        case Anchor(kind):
            return kind in _RUST_ANCHORS
        case Group(_, opening):
            return opening == "?:"
        case Repeat(inner, _, most, manner):
            # The engines leave a loop differently after a round that matched nothing.
            return manner != "+" and (most <= 1 or lengths(inner)[0] > 0)
    return not isinstance(node, Backreference)


def _compiles(rust: str) -> bool:
    try:
        pl.Series([""]).str.contains(rust)
    except pl.exceptions.PolarsError:
        return False
    return True


def _written(node: Node, special: Callable[[Node], str | None]) -> str:
    """What both engines spell alike is written here, and the rest by `special`."""
    if (text := special(node)) is not None:
        return text
    if isinstance(node, Repeat):
        most = "" if node.most == UNBOUNDED else node.most
        return f"(?:{_written(node.node, special)}){{{node.fewest},{most}}}{node.manner}"
    if isinstance(node, Group):
        inside = "|".join("".join(_written(part, special) for part in branch) for branch in node.branches)
        return f"({f'?P<g{node.number}>' if node.number else node.opening}{inside})"
    assert isinstance(node, Character)
    return escaped(node.text)


def _in_rust(node: Node) -> str | None:
    return (
        node.rust if isinstance(node, CharacterSet) else _RUST_ANCHORS[node.kind] if isinstance(node, Anchor) else None
    )


def _in_python(numbers: Iterator[int], node: Node) -> str | None:
    match node:
        case CharacterSet(rust):
            ranges = "".join(f"{escaped(chr(low))}-{escaped(chr(high))}" for low, high in members(rust))
            return f"[{ranges}]" if ranges else r"[^\s\S]"
        case Anchor(kind):
            return _PYTHON_ANCHORS[kind]
        case Backreference(number, any_case):
            return f"(?{'i' * any_case}:(?P=g{number}))"
        case Group(branches, "?<=" | "?<!" as opening) if len(set(lengths(Group(branches)))) > 1:
            # Python looks behind by one length only. So try each, and see that the match ends where the rest starts.
            fewest, most = lengths(Group(branches))
            if most > _LONGEST_LOOK_BEHIND:
                raise ValueError(f"a look-behind of more than {_LONGEST_LOOK_BEHIND} characters")
            inside, rest = _written(Group(branches), functools.partial(_in_python, numbers)), f"rest{next(numbers)}"
            tries = "|".join(rf"(?<=(?={inside}(?P={rest})\Z)(?s:.{{{back}}}))" for back in range(fewest, most + 1))
            return f"(?=(?P<{rest}>(?s:.*)))(?{opening[-1]}{tries})"
    return None


@functools.lru_cache(1024)
def members(rust: str) -> list[tuple[int, int]]:
    """The characters of a set as ranges of codes, found by asking Rust's engine about each."""
    if not _compiles(rust):
        raise InvalidPattern
    named = {int(code, 16) for code in re.findall(r"(?:\\U|\\x\{)([0-9a-f]+)", rust)}
    if re.search(r"\\[pdws]|\(\?i", rust.replace(r"\s\S", "")):
        codes = np.concatenate([np.arange(1, 0xD800), np.arange(0xE000, 0x110000)])
    else:
        # Past ASCII, membership can only change at a character that the set names.
        codes = np.array(
            sorted({*range(1, 129), *named, *(code + 1 for code in named)} - {0xD800, 0x110000} | {0xE000})
        )
    characters = pl.Series(["\0" + codes.astype("<u4").tobytes().decode("utf-32-le")]).str.split("").explode()
    inside = characters.str.contains(rust).to_numpy()
    edges = np.concatenate([[0], codes, [0x110000]])[np.flatnonzero(np.diff(inside, prepend=False, append=False))]
    return list(zip(edges[::2].tolist(), (edges[1::2] - 1).tolist(), strict=True))
