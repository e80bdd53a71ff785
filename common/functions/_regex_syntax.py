"""Java's regular expressions as trees.

A set of characters is kept in the syntax of Rust's engine, which has all of Java's ways to build one. Flags are
applied while parsing, so no node depends on any.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias


class InvalidPattern(Exception):
    """Java would refuse it too."""


@dataclass(frozen=True)
class Character:
    text: str


@dataclass(frozen=True)
class CharacterSet:
    rust: str


@dataclass(frozen=True)
class Anchor:
    """A, z, Z, b and B as after a backslash; ^ and $ at each line; and d, which is Z where only \\n ends a line."""

    kind: str


@dataclass(frozen=True)
class Group:
    """Alternatives. It is plain (?:), atomic (?>), a look around, or one that captures and so has a number."""

    branches: tuple[tuple[Node, ...], ...]
    opening: str = "?:"
    number: int | None = None


@dataclass(frozen=True)
class Repeat:
    node: Node
    fewest: int
    most: int
    manner: str
    """Empty if greedy, ? if reluctant, + if possessive."""


@dataclass(frozen=True)
class Backreference:
    number: int
    any_case: bool


Node: TypeAlias = Character | CharacterSet | Anchor | Group | Repeat | Backreference
UNBOUNDED = 2**31


def lengths(node: Node) -> tuple[int, int]:
    """The fewest and the most characters that a node can match."""
    match node:
        case Character() | CharacterSet():
            return 1, 1
        case Repeat(inner, fewest, most):
            return lengths(inner)[0] * fewest, min(lengths(inner)[1] * most, UNBOUNDED)
        case Group(branches, "?:" | "?>"):
            spans = [[lengths(part) for part in branch] for branch in branches]
            return min(sum(low for low, _ in span) for span in spans), max(
                sum(high for _, high in span) for span in spans
            )
    return 0, UNBOUNDED * isinstance(node, Backreference)


def escaped(character: str) -> str:
    """The same in both engines, inside a set or outside."""
    code = ord(character)
    if character.isascii() and character.isalnum():
        return character
    return f"\\x{code:02x}" if code < 128 else f"\\U{code:08x}"
