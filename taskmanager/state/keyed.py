"""The key index: a hash table from keys of any type to slots."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import NO_INTS, Ints, MutableInts
from tailrace.common.datatypes import DataType
from tailrace.common.intrinsics import prefetch, shift_right
from tailrace.common.kernels import inlined, kernel
from tailrace.taskmanager.state.slots import Slots
from tailrace.taskmanager.state.words import Words, copy_run, decode, encode, hash_run

# A cell of the table holds the high half of a key's hash, above its slot + 1. An empty cell is 0.
_LOW_HALF = 0xFFFFFFFF
_LOOK_AHEAD = 24
_CACHED_CELLS = 1 << 18


class Found(NamedTuple):
    slots: Ints
    """One for each row."""
    new_rows: Ints
    """The rows that brought a new key."""


class KeyedState(Slots):
    """Slots that stand for keys. NULL is a key like any other."""

    def __init__(self, types: Sequence[DataType]) -> None:
        super().__init__()
        self.types = types
        self.words: Ints = NO_INTS.copy()
        """The key of a slot is `words[starts[slot]:ends[slot]]`, in the encoding of `words.py`."""
        self.starts: Ints = NO_INTS.copy()
        self.ends: Ints = NO_INTS.copy()
        self._table = np.zeros(16, np.int64)
        self._words_used = 0
        self._words_dead = 0

    def lookup(self, keys: Sequence[pl.Series], size: int) -> Found:
        """The slot of each of `size` keys. New keys get empty slots."""
        return self.lookup_words(encode(keys, self.types, size))

    def lookup_words(self, keys: Words) -> Found:
        size = len(keys.starts) - 1
        if 2 * (len(self) + size) > len(self._table):
            # NumPy allocates it, since unlike Numba it asks for huge pages.
            old, self._table = self._table, np.zeros(1 << (2 * (len(self) + size)).bit_length(), np.int64)
            _rehash(old, self._table)
        self.words = arrays.grown(self.words, self._words_used + len(keys.words))
        self.starts = arrays.grown(self.starts, self.capacity + size)
        self.ends = arrays.grown(self.ends, self.capacity + size)
        found = self._search(keys, self.upcoming(size))
        self.allocate(len(found.new_rows))
        return found

    def find(self, keys: Sequence[pl.Series], size: int) -> Ints:
        """The slot of each key, or -1 for an unknown one."""
        return self._search(encode(keys, self.types, size), NO_INTS).slots

    def keys(self, slots: Ints) -> list[pl.Series]:
        return decode(self.words, self.starts[slots], self.types)

    def release(self, slots: Ints) -> None:
        super().release(slots)
        if not len(self) and len(slots) > len(self._table) // 64:
            self._table[:], self._words_used, self._words_dead = 0, 0, 0
            return
        self._words_dead += _remove(slots, self._table, self.words, self.starts, self.ends)
        if 2 * self._words_dead > self._words_used + self.capacity // 8:
            self._words_used, self._words_dead = self._words_used - self._words_dead, 0
            self.words = _compacted(self.live(), self.words, self.starts, self.ends, 2 * self._words_used)

    def snapshot(self) -> pl.DataFrame:
        """A plain table: the keys as k0, k1, ..., and a column for each part."""
        slots = self.live()
        return self.export(slots).with_columns(arrays.frame_of(self.keys(slots), "k").get_columns())

    def restore(self, snapshot: pl.DataFrame) -> None:
        keys = [snapshot[f"k{index}"] for index in range(len(self.types))]
        self.merge(self.lookup(keys, snapshot.height).slots, snapshot)

    def _search(self, keys: Words, spare: Ints) -> Found:
        slots, new_rows, self._words_used = _search(
            *keys, keys.hashes(), spare, self._table, self.words, self._words_used, self.starts, self.ends
        )
        return Found(slots, new_rows)


@inlined
def _home(cell: int, table: Ints) -> int:
    return shift_right(cell, 32) & (len(table) - 1)


@inlined
def _same(keys: Ints, start: int, end: int, words: Ints, at: int) -> bool:
    while start < end and keys[np.uint64(start)] == words[np.uint64(at)]:
        start += 1
        at += 1
    return start == end


@inlined
def _prefetch_key(hashes: Ints, row: int, table: Ints, words: Ints, starts: Ints) -> None:
    """A search follows cell, start and words. Each is asked for some rows after the one before it."""
    prefetch(starts, (table[_home(hashes[row + _LOOK_AHEAD // 2], table)] & _LOW_HALF) - 1)
    hashed = hashes[row + _LOOK_AHEAD // 4]
    cell = table[_home(hashed, table)]
    if cell and not (cell ^ hashed) & ~_LOW_HALF:
        prefetch(words, starts[(cell & _LOW_HALF) - 1])


@kernel
def _search(
    keys: Ints,
    key_starts: Ints,
    hashes: Ints,
    spare: Ints,
    table: MutableInts,
    words: MutableInts,
    words_used: int,
    starts: MutableInts,
    ends: MutableInts,
) -> tuple[Ints, Ints, int]:
    """An unknown key gets the next `spare` slot, or -1 if none were given."""
    slots, new_rows, added = np.empty(len(hashes), np.int64), np.empty(len(spare), np.int64), 0
    for row in range(len(hashes)):
        prefetch(table, _home(hashes[np.uint64(min(row + _LOOK_AHEAD, len(hashes) - 1))], table))
        if len(table) > _CACHED_CELLS and row + _LOOK_AHEAD < len(hashes):
            _prefetch_key(hashes, row, table, words, starts)
        start, end = key_starts[row], key_starts[row + 1]
        tag, place, slot = hashes[row] & ~_LOW_HALF, _home(hashes[row], table), -1
        while table[np.uint64(place)]:
            cell = table[np.uint64(place)]
            candidate = (cell & _LOW_HALF) - 1
            if cell & ~_LOW_HALF == tag and _same(keys, start, end, words, starts[np.uint64(candidate)]):
                slot = candidate
                break
            place = (place + 1) & (len(table) - 1)
        if slot < 0 and len(spare):
            slot, new_rows[added] = spare[added], row
            added += 1
            table[place] = tag | (slot + 1)
            starts[slot] = words_used
            words_used = ends[slot] = copy_run(keys, start, end, words, words_used)
        slots[row] = slot
    return slots, new_rows[:added], words_used


@kernel
def _remove(slots: Ints, table: MutableInts, words: Ints, starts: Ints, ends: Ints) -> int:
    """Returns how many words were freed. Later cells move up into each hole, so no tombstones pile up."""
    mask, freed, homes = len(table) - 1, 0, np.empty(len(slots), np.int64)
    for row, slot in enumerate(slots):
        prefetch(words, starts[slots[min(row + _LOOK_AHEAD, len(slots) - 1)]])
        freed += ends[slot] - starts[slot]
        homes[row] = _home(hash_run(words, starts[slot], ends[slot]), table)
    for row, slot in enumerate(slots):
        prefetch(table, homes[min(row + _LOOK_AHEAD, len(slots) - 1)])
        hole = homes[row]
        while table[hole] & _LOW_HALF != slot + 1:
            hole = (hole + 1) & mask
        place = (hole + 1) & mask
        while table[place]:
            if (place - _home(table[place], table)) & mask >= (place - hole) & mask:
                table[hole] = table[place]
                hole = place
            place = (place + 1) & mask
        table[hole] = 0
    return freed


@kernel
def _rehash(old: Ints, table: MutableInts) -> None:
    for cell in old:
        if cell:
            place = _home(cell, table)
            while table[place]:
                place = (place + 1) & (len(table) - 1)
            table[place] = cell


@kernel
def _compacted(live: Ints, words: Ints, starts: MutableInts, ends: MutableInts, size: int) -> Ints:
    packed, at = np.empty(size, np.int64), 0
    for slot in live:
        end = copy_run(words, starts[slot], ends[slot], packed, at)
        starts[slot], ends[slot], at = at, end, end
    return packed
