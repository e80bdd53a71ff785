"""The latest rows of each slot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tailrace.common.arrays import NO_INTS, Flags, Ints, MutableInts, Smalls
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType
from tailrace.common.kernels import kernel
from tailrace.taskmanager.state.lists import NONE, Lists
from tailrace.taskmanager.state.slots import Numbers, distinct_slots
from tailrace.taskmanager.state.values import Values

NO_FLAGS: Flags = np.zeros(0, np.bool_)


class Steps(NamedTuple):
    """Rows in the order in which they enter and leave. Those that a new row pushes out come just before it."""

    slots: Ints
    rows: Batch
    signs: Smalls


class SlidingRows(Lists):
    """Holds the rows whose position is at most `reach` before that of the newest."""

    def __init__(self, types: Sequence[DataType], reach: int) -> None:
        super().__init__()
        self._reach = reach
        self._rows = self.entries.attach("row", Values(types))
        self._positions = self.entries.attach("position", Numbers())

    def slide(
        self, slots: Ints, columns: Sequence[pl.Series], times: Ints = NO_INTS, restarts: Flags = NO_FLAGS
    ) -> Steps:
        """Add rows. Without `times`, positions count the rows. A row that `restarts` pushes out all before it."""
        added = self.append(slots)
        self._rows.put(added, columns)
        touched, places = distinct_slots(slots)
        oldest, links = self.first.values[touched], (self.next.values, self.previous.values)
        entries, signs = _slide(
            places, added, times, restarts, self._reach, len(self.entries), oldest, self._positions.values, *links
        )
        steps = Steps(self.owner.values[entries], Batch(self._rows.take(entries), len(entries)), signs)
        self.remove(entries[signs < 0])
        return steps


@kernel
def _slide(
    places: Ints,
    added: Ints,
    times: Ints,
    restarts: Flags,
    reach: int,
    held: int,
    oldest: MutableInts,
    positions: MutableInts,
    after: Ints,
    before: Ints,
) -> tuple[Ints, Smalls]:
    entries, signs, count = np.empty(len(added) + held, np.int64), np.empty(len(added) + held, np.int8), 0
    for row, entry in enumerate(added):
        if len(times):
            positions[entry] = times[row]
        elif before[entry] != NONE:
            positions[entry] = positions[before[entry]] + 1
        leaving, restart = oldest[places[row]], len(restarts) > 0 and restarts[row]
        while leaving != entry and (restart or positions[leaving] < positions[entry] - reach):
            entries[count], signs[count], leaving = leaving, -1, after[leaving]
            count += 1
        entries[count], signs[count], oldest[places[row]] = entry, 1, leaving
        count += 1
    return entries[:count], signs[:count]
