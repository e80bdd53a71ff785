"""State as a function sees it: each call reads or writes what belongs to the current key."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from tailrace.common.errors import DataError
from tailrace.common.streaming.functions import AggregateFunction
from tailrace.common.streaming.store import Scope, Table

_T = TypeVar("_T")
_In = TypeVar("_In")
_Out = TypeVar("_Out")
_K = TypeVar("_K")
_V = TypeVar("_V")


class State:
    def __init__(self, table: Table, scope: Scope) -> None:
        self._table = table
        self._scope = scope

    def clear(self) -> None:
        self._table.pop(self._scope.key, None)


class ValueState(State, Generic[_T]):
    def value(self) -> _T:
        """None if there is none."""
        return self._table.get(self._scope.key)  # type: ignore[return-value]

    def update(self, value: _T | None) -> None:
        if value is None:
            self.clear()
        else:
            self._table[self._scope.key] = value


class MergingState(State, Generic[_In, _Out]):
    """State that is added to, and that can be joined when windows merge."""

    def get(self) -> _Out:
        return self._table.get(self._scope.key)  # type: ignore[return-value]

    def add(self, value: _In) -> None:
        key = self._scope.key
        self._table[key] = self.added(self._table.get(key), value)

    def take_over(self, entries: Iterable[Any]) -> None:
        """Move what other entries hold into the current one."""
        for entry in entries:
            if (other := self._table.pop(entry, None)) is not None:
                held = self._table.get(self._scope.key)
                self._table[self._scope.key] = other if held is None else self.merged(held, other)

    def added(self, held: Any, value: _In) -> Any:
        raise NotImplementedError

    def merged(self, first: Any, second: Any) -> Any:
        raise NotImplementedError


AppendingState = MergingState


class ReducingState(MergingState[_T, _T]):
    def __init__(self, table: Table, scope: Scope, reduce: Callable[[_T, _T], _T]) -> None:
        super().__init__(table, scope)
        self._reduce = reduce

    def added(self, held: Any, value: _T) -> Any:
        return value if held is None else self._reduce(held, value)

    def merged(self, first: Any, second: Any) -> Any:
        return self._reduce(first, second)


class AggregatingState(MergingState[_In, _Out]):
    def __init__(self, table: Table, scope: Scope, function: AggregateFunction) -> None:
        super().__init__(table, scope)
        self._function = function

    def get(self) -> _Out:
        held = super().get()
        return held if held is None else self._function.get_result(held)

    def added(self, held: Any, value: _In) -> Any:
        return self._function.add(value, self._function.create_accumulator() if held is None else held)

    def merged(self, first: Any, second: Any) -> Any:
        return self._function.merge(first, second)


class ListState(MergingState[_T, Iterable[_T]]):
    def get(self) -> Iterable[_T]:
        return list(self._table.get(self._scope.key, ()))

    def add_all(self, values: Iterable[_T]) -> None:
        for value in values:
            self.add(value)

    def update(self, values: Iterable[_T]) -> None:
        values = list(values)
        self.clear()
        self.add_all(values)

    def added(self, held: Any, value: _T) -> Any:
        if held is None:
            return [value]
        held.append(value)
        return held

    def merged(self, first: Any, second: Any) -> Any:
        first += second
        return first

    def __iter__(self) -> Iterator[_T]:
        return iter(self.get())


class ReadOnlyBroadcastState(State, Generic[_K, _V]):
    """The reading half of a map."""

    def get(self, key: _K) -> _V:
        """None if there is none."""
        return self._entries().get(key)  # type: ignore[return-value]

    def contains(self, key: _K) -> bool:
        return key in self._entries()

    def items(self) -> Iterable[tuple[_K, _V]]:
        return list(self._entries().items())

    def keys(self) -> Iterable[_K]:
        return [key for key, _ in self.items()]

    def values(self) -> Iterable[_V]:
        return [value for _, value in self.items()]

    def is_empty(self) -> bool:
        return not self._entries()

    def clear(self) -> None:
        raise DataError("Broadcast state can be changed only in process_broadcast_element.")

    def __getitem__(self, key: _K) -> _V:
        return self.get(key)

    def __contains__(self, key: _K) -> bool:
        return self.contains(key)

    def __iter__(self) -> Iterator[_K]:
        return iter(self.keys())

    def _entries(self) -> Table:
        entries: Table = self._table.get(self._scope.key, _NO_ENTRIES)
        return entries


class MapState(ReadOnlyBroadcastState[_K, _V]):
    def put(self, key: _K, value: _V) -> None:
        entries = self._table.get(self._scope.key)
        if entries is None:
            self._table[self._scope.key] = {key: value}
        else:
            entries[key] = value

    def put_all(self, dict_value: Mapping[_K, _V]) -> None:
        for key, value in dict_value.items():
            self.put(key, value)

    def remove(self, key: _K) -> None:
        entries = self._entries()
        entries.pop(key, None)
        if not entries:
            self.clear()

    def clear(self) -> None:
        State.clear(self)

    def __setitem__(self, key: _K, value: _V) -> None:
        self.put(key, value)

    def __delitem__(self, key: _K) -> None:
        self.remove(key)


BroadcastState = MapState
_NO_ENTRIES: Table = {}
