"""What a source provides if its rows can be looked up by key, for `JOIN t FOR SYSTEM_TIME AS OF proctime`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from tailrace.common import options
from tailrace.common.arrays import Ints
from tailrace.common.batch import Batch
from tailrace.common.connectors._interface import Source, Subtask
from tailrace.common.datatypes import DataType
from tailrace.common.errors import SqlError
from tailrace.common.options import Option

CACHE = Option(
    "lookup.cache",
    options.one_of("NONE", "PARTIAL"),
    "NONE",
    "With PARTIAL, each worker remembers what its lookups found, within the limits that follow.",
)
CACHED_KEYS = Option(
    "lookup.partial-cache.max-rows",
    options.integer(1),
    0,
    "How many keys the cache holds. Those used least lately go first.",
    formerly="lookup.cache.max-rows",
)
AFTER_WRITE = Option(
    "lookup.partial-cache.expire-after-write",
    options.duration_ms,
    0,
    "A key is looked up again when its rows are this old.",
    formerly="lookup.cache.ttl",
)
AFTER_ACCESS = Option(
    "lookup.partial-cache.expire-after-access", options.duration_ms, 0, "A key is forgotten if unused for this long."
)
CACHES_MISSES = Option(
    "lookup.partial-cache.cache-missing-key",
    options.boolean,
    True,
    "Whether the cache also remembers that a key has no rows.",
    formerly="lookup.cache.caching-missing-key",
)
CACHE_OPTIONS: list[Option[Any]] = [CACHE, CACHED_KEYS, AFTER_WRITE, AFTER_ACCESS, CACHES_MISSES]


class Caching(NamedTuple):
    """0 is no limit."""

    most_keys: int
    after_write_ms: int
    after_access_ms: int
    keeps_misses: bool


def caching_of(settings: Mapping[str, str]) -> Caching | None:
    """The older spellings switch the cache on by themselves."""
    limits = [option.read(settings) for option in (CACHED_KEYS, AFTER_WRITE, AFTER_ACCESS)]
    older = [name in settings for name in (CACHED_KEYS.formerly, AFTER_WRITE.formerly)]
    if any(older) and not all(older):
        raise SqlError(
            f"The options '{CACHED_KEYS.formerly}' and '{AFTER_WRITE.formerly}' only go together.", "Set both."
        )
    if CACHE.read(settings) == "NONE" and not (all(older) and all(limits[:2])):
        return None
    if not any(limits):
        raise SqlError(
            f"The option '{CACHE.name}' asks for a cache, but nothing limits it.",
            f"Set '{CACHED_KEYS.name}', '{AFTER_WRITE.name}' or '{AFTER_ACCESS.name}'.",
        )
    return Caching(limits[0], limits[1], limits[2], CACHES_MISSES.read(settings))


class Matches(NamedTuple):
    rows: Batch
    keys: Ints
    """For each row, the number of the key that found it."""


class Lookup(ABC):
    @abstractmethod
    def find(self, keys: Batch) -> Future[Matches]:
        """Start looking for keys, which are all different and hold no NULL. Never blocks."""

    @abstractmethod
    def close(self) -> None:
        """Must be harmless to repeat."""


class LookupSource(Source):
    caching: Caching | None = None

    @abstractmethod
    def lookup(self, key: Sequence[int], types: Sequence[DataType], reads: Sequence[int], subtask: Subtask) -> Lookup:
        """Finds the physical columns `reads` by the columns `key`. The keys' `types` may be wider than the columns'."""
