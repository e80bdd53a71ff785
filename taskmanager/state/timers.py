"""A time at which each slot falls due."""

from __future__ import annotations

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import NO_INTS, Ints, MutableInts
from tailrace.common.batch import END_OF_TIME
from tailrace.common.kernels import kernel
from tailrace.taskmanager.state.slots import Numbers

NEVER = END_OF_TIME
_BLOCK = 256


class Timers(Numbers):
    """Keeps a lower bound for each block of slots. That makes moving a timer free, where a heap would pay for it."""

    def __init__(self) -> None:
        super().__init__(empty=NEVER)
        self._bounds: Ints = NO_INTS.copy()

    def set(self, slots: Ints, times: Ints) -> None:
        self.values[slots] = NEVER
        self.advance(slots, times)

    def advance(self, slots: Ints, times: Ints) -> None:
        """Bring timers forward; a later time changes nothing."""
        _advance(slots, times, self.values, self._bounds)

    def earliest(self) -> int:
        """No timer is due before this."""
        return int(self._bounds.min(initial=NEVER))

    def pop(self, now: int) -> tuple[Ints, Ints]:
        """Unset the timers that are due. Returns their slots and times, in no particular order."""
        return _pop(min(now, NEVER - 1), self.values, self._bounds)

    def grow(self, capacity: int) -> None:
        super().grow(capacity)
        self._bounds = arrays.grown(self._bounds, len(self.values) // _BLOCK + 1, NEVER)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        self.advance(slots, arrays.integers(exported))


@kernel
def _advance(slots: Ints, times: Ints, due: MutableInts, bounds: MutableInts) -> None:
    for row, slot in enumerate(slots):
        due[slot] = min(due[slot], times[row])
        bounds[slot // _BLOCK] = min(bounds[slot // _BLOCK], times[row])


@kernel
def _pop(now: int, due: MutableInts, bounds: MutableInts) -> tuple[Ints, Ints]:
    most = 0
    for bound in bounds:
        most += _BLOCK * (bound <= now)
    slots, times, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    for block in range(len(bounds)):
        if bounds[block] <= now:
            earliest = NEVER
            for slot in range(block * _BLOCK, min((block + 1) * _BLOCK, len(due))):
                if due[slot] <= now:
                    slots[count], times[count], due[slot] = slot, due[slot], NEVER
                    count += 1
                earliest = min(earliest, due[slot])
            bounds[block] = earliest
    return slots[:count], times[:count]
