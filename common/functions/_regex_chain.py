"""A fast way to the groups of the commonest patterns, such as `user=(\\w+)` or `[?&]page=(\\d+)(&|$)`.

Rust's engine finds a match quickly, but takes ten times as long to tell where its groups are. A chain is a pattern that
starts with a plain word, at most one character into it, and goes on with runs of characters that never have to give one
back. So a search for the word and one pass from there settle it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from tailrace.common.arrays import Flags, Ints
from tailrace.common.functions._regex import members
from tailrace.common.functions._regex_syntax import UNBOUNDED, Anchor, Character, CharacterSet, Group, Node, Repeat
from tailrace.common.functions._text_bytes import TextBytes

_EDGES = {"A": "start", "z": "end", "Z": "end", "d": "end"}


class _NoChain(Exception):
    pass


class _Link(NamedTuple):
    """A run of bytes. One with an edge also matches nothing at the start or the end of the text."""

    accepts: frozenset[int]
    fewest: int = 1
    most: int = 1
    edge: str = ""

    @property
    def is_one_byte(self) -> bool:
        return self.fewest == self.most == 1


@dataclass(frozen=True)
class Chain:
    word: bytes
    accepts: Flags
    """256 flags for each link."""
    links: Ints
    """For each link its fewest and most bytes, and whether it has an edge."""
    shape: Ints
    """The links at which the word starts and ends, and those at which the group does."""

    @staticmethod
    def of(tree: Group, group: int) -> Chain | None:
        links: list[_Link] = []
        bounds: dict[int | None, tuple[int, int]] = {}
        try:
            _flatten(tree, links, bounds)
        except _NoChain:
            return None
        plain = [link.is_one_byte and len(link.accepts) == 1 and not link.edge for link in links]
        lead = int(bool(links) and not plain[0])
        tail = [*plain, False, False].index(False, lead)
        if tail == lead or not links[0].is_one_byte or group not in bounds or not _is_settled(links):
            return None
        accepts = np.array([byte in link.accepts for link in links for byte in range(256)])
        numbers = np.array([(link.fewest, link.most, bool(link.edge)) for link in links], np.int64).ravel()
        word = bytes(min(link.accepts) for link in links[lead:tail])
        return Chain(word, accepts, numbers, np.array([lead, tail, *bounds[group]], np.int64))

    def extract(self, text: TextBytes) -> pl.Series:
        from tailrace.common.text_kernels import match_chain

        starts, ends = np.empty((2, text.size), np.int64)
        places, firsts = text.find(self.word, overlapping=True)
        match_chain(text.offsets, text.data, places, firsts, self.accepts, self.links, self.shape, starts, ends)
        return text.stretches(starts, ends)


def _flatten(node: Node, links: list[_Link], bounds: dict[int | None, tuple[int, int]]) -> None:
    first = len(links)
    match node:
        case Character(text):
            links += [_Link(frozenset([byte])) for byte in text.encode()]
        case CharacterSet():
            links.append(_Link(_bytes_of(node)))
        case Anchor(kind) if kind in _EDGES:
            links.append(_Link(frozenset(), edge=_EDGES[kind]))
        case Repeat(inner, fewest, most, ""):
            links.append(_Link(_bytes_of(inner, uncounted=fewest <= 1 and most == UNBOUNDED), fewest, most))
        case Group((branch,), "?:"):
            for part in branch:
                _flatten(part, links, bounds)
        case Group(((Anchor(kind),), (other,)) | ((other,), (Anchor(kind),)), "?:") if kind in _EDGES:
            links.append(_Link(_bytes_of(other), edge=_EDGES[kind]))
        case _:
            raise _NoChain
    if isinstance(node, Group):
        bounds[node.number] = (first, len(links))


def _bytes_of(node: Node, *, uncounted: bool = False) -> frozenset[int]:
    """Bytes can stand for the characters past ASCII only if all of those belong, and they are not being counted."""
    if not isinstance(node, Character | CharacterSet):
        raise _NoChain
    ranges = members(node.rust) if isinstance(node, CharacterSet) else [(ord(node.text), ord(node.text))]
    if ranges and ranges[-1][1] > 127 and not (uncounted and ranges[-1][0] <= 128 and ranges[-1][1] == 0x10FFFF):
        raise _NoChain
    return frozenset(byte for low, high in ranges for byte in range(low, min(high, 255) + 1))


def _is_settled(links: list[_Link]) -> bool:
    """Whether the next byte always tells which link takes it."""
    for number, link in enumerate(links):
        if link.edge and number != (0 if link.edge == "start" else len(links) - 1):
            return False
        for following in links[number + 1 :] if link.fewest != link.most or link.edge else ():
            if link.accepts & following.accepts:
                return False
            if following.fewest:
                break
    return True
