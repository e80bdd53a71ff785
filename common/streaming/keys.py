"""Python objects as keys.

The engine knows a key by its bucket: a number that is the same in every process, and for keys that are equal. Buckets
are then dealt to key groups like any BIGINT column. Stored state depends on them, so they do not change.
"""

from __future__ import annotations

import dataclasses
import datetime
import enum
import itertools
from array import array
from collections.abc import Iterable, Mapping, Sequence, Set
from numbers import Number
from typing import Any
from zlib import crc32

import numpy as np

from tailrace.common.arrays import Ints
from tailrace.common.errors import DataError
from tailrace.common.row import Row
from tailrace.common.streaming.records import ATOMS, detached

BUCKETS = 4093
"""A prime, so that round numbers spread too."""


class _Frozen(tuple[Any, ...]):
    """Stands in for a key that could change, or that Python would compare by identity or not hash at all."""

    original: Any


def dictionary_keys(keys: list[Any]) -> list[Any]:
    """Keys in a form that a dict compares by content. Nearly always, that is the form they have."""
    kinds = set(map(type, keys))
    if kinds == {tuple}:
        kinds = set(map(type, itertools.chain.from_iterable(keys)))
    return keys if kinds <= ATOMS else list(map(_dictionary_key, keys))


def user_key(key: Any) -> Any:
    """The reverse of `dictionary_keys`."""
    return key.original if type(key) is _Frozen else key


def buckets_of(keys: Sequence[Any]) -> Ints:
    kinds = set(map(type, keys))
    hashes: Iterable[int]
    if kinds == {int}:
        hashes = map(hash, keys)
    elif kinds == {str} and all(map(str.isascii, keys)):
        hashes = map(crc32, map(str.encode, keys))
    else:
        hashes = map({key: _stable_hash(key) for key in set(keys)}.__getitem__, keys)
    return np.fromiter(hashes, np.int64, len(keys)) % BUCKETS


def _dictionary_key(key: Any) -> Any:
    if type(key) in ATOMS:
        return key
    content = _content(key)
    frozen = _Frozen(content if type(content) is tuple else (content,))
    frozen.original = detached(key)
    return frozen


def _content(value: Any) -> Any:
    """Atoms, in tuples and frozen sets."""
    if type(value) in ATOMS:
        return value
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, Number | str | bytes | datetime.date):
        return value
    if isinstance(value, tuple | list | Row | bytearray):
        return tuple(map(_content, value))
    if isinstance(value, Set | Mapping):
        return frozenset(map(_content, value.items() if isinstance(value, Mapping) else value))
    if dataclasses.is_dataclass(value):
        return tuple(_content(getattr(value, field.name)) for field in dataclasses.fields(value) if field.compare)
    if not callable(value) and (state := value.__getstate__()) is not None:
        return _content(state)
    raise DataError(f"A {type(value).__name__} cannot be a key. Use a number, a text, or a tuple of such.")


def _stable_hash(key: Any) -> int:
    """Python's own hash of a number is the same everywhere. That of a tuple has changed between versions."""
    if isinstance(key, str):
        return crc32(key.encode(errors="surrogatepass"))
    if isinstance(key, Number):
        return hash(key) if key == key else 0
    if isinstance(key, tuple):
        return crc32(array("q", map(_stable_hash, key)))
    if isinstance(key, frozenset):
        return crc32(array("q", sorted(map(_stable_hash, key))))
    if isinstance(key, datetime.datetime) and key.tzinfo:
        return hash(key.timestamp())
    return crc32(key if isinstance(key, bytes) else str(key).encode())
