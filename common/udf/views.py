"""Collections for accumulators. They are held in memory, and saved with the accumulator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class DataView(ABC):
    @abstractmethod
    def clear(self) -> None: ...


@dataclass
class ListView(DataView, Generic[V]):
    _values: list[V] = field(default_factory=list)

    def get(self) -> Iterable[V]:
        return self._values

    def add(self, value: V) -> None:
        self._values.append(value)

    def add_all(self, values: Iterable[V]) -> None:
        self._values.extend(values)

    def clear(self) -> None:
        self._values = []

    def __iter__(self) -> Iterator[V]:
        return iter(self._values)


class MapView(dict[K, V], DataView):
    """As in a running PyFlink job, a key that is missing reads as None, and removing one does nothing."""

    def __missing__(self, key: K) -> None:
        return None

    def __delitem__(self, key: K) -> None:
        self.pop(key, None)

    def put(self, key: K, value: V) -> None:
        self[key] = value

    def put_all(self, dict_value: Mapping[K, V]) -> None:
        self.update(dict_value)

    def remove(self, key: K) -> None:
        del self[key]

    def contains(self, key: K) -> bool:
        return key in self

    def is_empty(self) -> bool:
        return not self
