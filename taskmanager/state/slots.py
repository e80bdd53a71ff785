"""Dense slot numbers, and the parts that hold something for each."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TypeVar

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import NO_INTS, Flags, Ints, MutableInts
from tailrace.common.kernels import kernel


class Part(ABC):
    @abstractmethod
    def grow(self, capacity: int) -> None:
        """Make room for the slots below `capacity`. New ones are empty."""

    @abstractmethod
    def clear(self, slots: Ints) -> None:
        """Empty these slots, which are all different."""

    @abstractmethod
    def export(self, slots: Ints) -> pl.Series:
        """What each slot holds, as one plain value that mentions no slot or row number."""

    @abstractmethod
    def merge(self, slots: Ints, exported: pl.Series) -> None:
        """Add exported values to these slots, in order. Into an empty slot, this restores what was exported."""


_Part = TypeVar("_Part", bound=Part)


class Slots:
    """Hands out small numbers, and reuses those that were released."""

    def __init__(self) -> None:
        self.parts: dict[str, Part] = {}
        self.capacity = 0
        self._live: Flags = np.zeros(0, np.bool_)
        self._free: Ints = NO_INTS.copy()
        self._free_count = 0

    def __len__(self) -> int:
        return self.capacity - self._free_count

    def attach(self, name: str, part: _Part) -> _Part:
        """`name` labels the part in snapshots."""
        assert name not in self.parts
        self.parts[name] = part
        return part

    def live(self) -> Ints:
        return np.flatnonzero(self._live)

    def upcoming(self, count: int) -> Ints:
        """The slots that `allocate` would give."""
        reused = self._free[max(self._free_count - count, 0) : self._free_count][::-1]
        fresh = np.arange(self.capacity, self.capacity + count - len(reused))
        return np.concatenate([reused, fresh]) if len(reused) else fresh

    def allocate(self, count: int) -> Ints:
        slots = self.upcoming(count)
        reused = min(count, self._free_count)
        self._free_count -= reused
        if count > reused:
            self.capacity += count - reused
            self._live = arrays.grown(self._live, self.capacity)
            for part in self.parts.values():
                part.grow(self.capacity)
        self._live[slots] = True
        return slots

    def release(self, slots: Ints) -> None:
        """Empty these slots, which are live and all different, in every part."""
        if not len(slots):
            return
        for part in self.parts.values():
            part.clear(slots)
        self._live[slots] = False
        self._free = arrays.grown(self._free, self._free_count + len(slots))
        self._free[self._free_count : self._free_count + len(slots)] = slots[::-1]
        self._free_count += len(slots)

    def export(self, slots: Ints) -> pl.DataFrame:
        """A row for each slot, and a column for each part."""
        return pl.DataFrame({name: part.export(slots) for name, part in self.parts.items()} or None, height=len(slots))

    def merge(self, slots: Ints, exported: pl.DataFrame) -> None:
        for name, part in self.parts.items():
            part.merge(slots, exported[name])


class Numbers(Part):
    """An integer for each slot, for kernels to read and write. `values` is a new array after slots are added."""

    def __init__(self, empty: int = 0) -> None:
        self.values: Ints = NO_INTS.copy()
        self._empty = empty

    def grow(self, capacity: int) -> None:
        self.values = arrays.grown(self.values, capacity, self._empty)

    def clear(self, slots: Ints) -> None:
        self.values[slots] = self._empty

    def export(self, slots: Ints) -> pl.Series:
        return arrays.from_numbers(self.values[slots])

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        self.values[slots] = arrays.integers(exported)


_places = Numbers(empty=-1)  # Scratch space, shared because a worker runs its operators on one thread.


def distinct_slots(slots: Ints) -> tuple[Ints, Ints]:
    """The different slots in order of appearance, and each row's place among them."""
    _places.grow(int(slots.max(initial=0)) + 1)
    distinct, places = np.empty_like(slots), np.empty_like(slots)
    distinct = distinct[: _number(slots, _places.values, distinct, places)]
    _places.clear(distinct)
    return distinct, places


@kernel
def _number(slots: Ints, place_of: MutableInts, distinct: MutableInts, places: MutableInts) -> int:
    count = 0
    for row in range(len(slots)):
        slot = np.uint64(slots[row])
        if place_of[slot] < 0:
            place_of[slot] = count
            distinct[count] = slot
            count += 1
        places[row] = place_of[slot]
    return count
