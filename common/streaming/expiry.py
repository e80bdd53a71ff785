"""State with a time to live. Each value, list element and map entry is kept as a pair with the time when it expires."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from tailrace.common.streaming.states import ListState, MapState
from tailrace.common.streaming.store import Scope, Table
from tailrace.common.time import Length, Time, millis

_T = TypeVar("_T")
_K = TypeVar("_K")


@dataclass(frozen=True)
class StateTtlConfig:
    """Expired state is never returned, and is always removed in the background, whatever clean-up is asked for."""

    class UpdateType(enum.Enum):
        Disabled, OnCreateAndWrite, OnReadAndWrite = range(3)

    class StateVisibility(enum.Enum):
        ReturnExpiredIfNotCleanedUp, NeverReturnExpired = range(2)

    class TtlTimeCharacteristic(enum.Enum):
        ProcessingTime = 0

    class Builder:
        def __init__(self, ttl: Length) -> None:
            self._config = StateTtlConfig(0, StateTtlConfig.UpdateType["OnCreateAndWrite"])
            self.set_ttl(ttl)

        def set_ttl(self, ttl: Length) -> Self:
            self._config = replace(self._config, ttl_ms=millis(ttl, "The time to live", least=1))
            return self

        def set_update_type(self, update_type: StateTtlConfig.UpdateType) -> Self:
            self._config = replace(self._config, update_type=update_type)
            return self

        def update_ttl_on_create_and_write(self) -> Self:
            return self.set_update_type(StateTtlConfig.UpdateType["OnCreateAndWrite"])

        def update_ttl_on_read_and_write(self) -> Self:
            return self.set_update_type(StateTtlConfig.UpdateType["OnReadAndWrite"])

        def build(self) -> StateTtlConfig:
            return self._config

        def _as_it_is(self, *args: object, **kwargs: object) -> Self:
            return self

        set_state_visibility = return_expired_if_not_cleaned_up = never_return_expired = _as_it_is
        set_ttl_time_characteristic = use_processing_time = disable_cleanup_in_background = _as_it_is
        cleanup_full_snapshot = cleanup_incrementally = cleanup_in_rocksdb_compact_filter = _as_it_is

    ttl_ms: int
    update_type: UpdateType

    @staticmethod
    def new_builder(ttl: Length) -> StateTtlConfig.Builder:
        return StateTtlConfig.Builder(ttl)

    def get_ttl(self) -> Time:
        return Time(self.ttl_ms)

    def get_update_type(self) -> UpdateType:
        return self.update_type

    def is_enabled(self) -> bool:
        return self.update_type.name != "Disabled"


class Expiry:
    def __init__(self, config: StateTtlConfig, now_ms: Callable[[], int]) -> None:
        self.now_ms = now_ms
        self.ttl_ms = config.ttl_ms
        self.reading_renews = config.update_type.name == "OnReadAndWrite"

    def fresh(self, value: Any) -> tuple[Any, int]:
        return value, self.now_ms() + self.ttl_ms

    def read(self, table: Table, key: Any) -> tuple[Any, int] | None:
        pair: tuple[Any, int] | None = table.get(key)
        if pair is None or pair[1] <= self.now_ms():
            return None
        if self.reading_renews:
            table[key] = self.fresh(pair[0])
        return pair

    def alive(self, table: Table) -> Table:
        now_ms = self.now_ms()
        return {key: pair for key, pair in table.items() if pair[1] > now_ms}


class ExpiringValues:
    """Takes the place of the table of a state that holds one value for each key."""

    def __init__(self, table: Table, expiry: Expiry) -> None:
        self._table = table
        self._expiry = expiry

    def get(self, key: Any) -> Any:
        return (self._expiry.read(self._table, key) or (None,))[0]

    def pop(self, key: Any, default: None) -> Any:
        value = self.get(key)
        self._table.pop(key, None)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        self._table[key] = self._expiry.fresh(value)

    def sweep(self) -> None:
        for key in self._table.keys() - self._expiry.alive(self._table).keys():
            del self._table[key]


class ExpiringList(ListState[_T]):
    def __init__(self, table: Table, scope: Scope, expiry: Expiry) -> None:
        super().__init__(table, scope)
        self._expiry = expiry

    def get(self) -> Iterable[_T]:
        values = [value for value, _ in self._alive(self._table.get(self._scope.key, ()))]
        if self._expiry.reading_renews:
            self.update(values)
        return values

    def added(self, held: Any, value: Any) -> Any:
        return super().added(held, self._expiry.fresh(value))  # type: ignore[arg-type]

    def sweep(self) -> None:
        _keep_only(self._table, self._alive)

    def _alive(self, pairs: Iterable[tuple[_T, int]]) -> list[tuple[_T, int]]:
        now_ms = self._expiry.now_ms()
        return [pair for pair in pairs if pair[1] > now_ms]


class ExpiringMap(MapState[_K, Any]):
    def __init__(self, table: Table, scope: Scope, expiry: Expiry) -> None:
        super().__init__(table, scope)
        self._expiry = expiry

    def get(self, key: _K) -> Any:
        return (self._expiry.read(self._entries(), key) or (None,))[0]

    def contains(self, key: _K) -> bool:
        return self._expiry.read(self._entries(), key) is not None

    def items(self) -> Iterable[tuple[_K, Any]]:
        entries = self._entries()
        return [(key, pair[0]) for key in list(entries) if (pair := self._expiry.read(entries, key))]

    def is_empty(self) -> bool:
        now_ms = self._expiry.now_ms()
        return all(pair[1] <= now_ms for pair in self._entries().values())

    def put(self, key: _K, value: Any) -> None:
        super().put(key, self._expiry.fresh(value))

    def sweep(self) -> None:
        _keep_only(self._table, self._expiry.alive)


def _keep_only(table: Table, alive: Callable[[Any], Any]) -> None:
    for key, held in list(table.items()):
        if kept := alive(held):
            table[key] = kept
        else:
            del table[key]
