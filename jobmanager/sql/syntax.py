"""The syntax tree. `grammar.lark` says which kinds of node there are, and what their children are."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tailrace.common.errors import Span, SqlError


class Syntax:
    """A node, or a token: then `text` is its value, without any quotes."""

    __match_args__ = ("kind", "children")
    __slots__ = ("at", "children", "depth", "kind", "text")

    def __init__(self, kind: str, children: list[Any], text: str = "", at: Span | None = None) -> None:
        self.kind = str(kind)
        self.children = children
        self.text = text
        self.at = at
        self.depth = 0

    @property
    def texts(self) -> list[str]:
        """The tokens of a name, or of a list of names."""
        return [child.text for child in self.children if child is not None]

    @property
    def words(self) -> str:
        """The keywords of a node such as `join_kind`, or a function's name, in upper case."""
        return " ".join(self.texts).upper()

    def nodes(self) -> Iterator[Syntax]:
        return (child for child in self.children if isinstance(child, Syntax))

    def error(self, cause: str, fix: str = "") -> SqlError:
        return SqlError(cause, fix, self.at)

    def __repr__(self) -> str:
        return f"{self.kind}{self.children}" if self.children else self.text or self.kind
