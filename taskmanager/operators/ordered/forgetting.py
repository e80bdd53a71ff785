"""When a partition of a bounded RANGE is forgotten, and what that means for rows behind the watermark.

Flink forgets a partition at a deadline, one and a half frames after a row, and moves the deadline when a row's frame
would outlast it. A row that comes after the deadline starts a new *life*, however old it is. A deadline that was moved
still passes, and rows from before it are then late. None of this touches a row that is ahead of the watermark.
"""

from __future__ import annotations

import numpy as np

from tailrace.common import arrays
from tailrace.common.arrays import Flags, Ints, MutableInts
from tailrace.common.batch import START_OF_TIME, Batch
from tailrace.common.kernels import kernel
from tailrace.taskmanager.state import KeyedState, Numbers, Timers, distinct_slots
from tailrace.taskmanager.state.timers import NEVER

_MARK = START_OF_TIME
"""The time of what is no row, but waits among the rows until a moved deadline has passed."""


class Forgetting:
    def __init__(self, partitions: KeyedState, time: int, reach_ms: int) -> None:
        self._partitions = partitions
        self._time = time
        self._reach_ms = reach_ms
        self._ends = partitions.attach("end", Timers())
        self._on_arrival = [partitions.attach(name, Numbers()) for name in ("deadline", "moved deadline", "life")]
        self._on_release = [
            partitions.attach(name, Numbers(START_OF_TIME)) for name in ("released life", "newest", "late through")
        ]

    def on_arrival(self, slots: Ints, batch: Batch, times: Ints, next_move: Ints) -> tuple[Batch, Ints]:
        """The rows and marks to hold, and when each falls due. A last column has a row's life, or a mark's deadline."""
        ends, state = self._ends.values, (part.values for part in self._on_arrival)
        lives, moved, passes_at = _arrive(slots, times, next_move, self._reach_ms, ends, *state)
        touched = distinct_slots(slots)[0]
        self._ends.set(touched, ends[touched])

        held, due = Batch([*batch.columns, arrays.from_numbers(lives)], batch.size), np.maximum(times, next_move)
        if not len(movers := np.flatnonzero(passes_at != NEVER)):
            return held, due
        marks = [*arrays.gather(batch.columns, movers), arrays.from_numbers(moved[movers])]
        marks[self._time] = arrays.from_numbers(np.full(len(movers), _MARK), marks[self._time].dtype)
        return Batch.concat([held, Batch(marks, len(movers))]), np.concatenate([due, passes_at[movers] + 1])

    def on_release(self, slots: Ints, held: Batch, times: Ints, due: Ints) -> tuple[Flags, Flags, Flags]:
        """Which of these are rows; which of them are late; and which start their partition afresh."""
        lives, state = arrays.integers(held.columns[-1]), (part.values for part in self._on_release)
        return times != _MARK, *_release(slots, times, due, lives, self._reach_ms, *state)

    def forget(self, watermark: int) -> None:
        self._partitions.release(self._ends.pop(watermark)[0])


@kernel
def _arrive(
    slots: Ints,
    times: Ints,
    next_move: Ints,
    reach: int,
    ends: MutableInts,
    deadline: MutableInts,
    moved_deadline: MutableInts,
    life: MutableInts,
) -> tuple[Ints, Ints, Ints]:
    """Each row's life, named after the watermark at its start; any deadline that it moves, and when that passes."""
    lives, moved, passes_at = np.empty_like(slots), np.empty_like(slots), np.full(len(slots), NEVER)
    for row, slot in enumerate(slots):
        later = times[row] + reach + reach // 2 + 1
        if ends[slot] == NEVER or ends[slot] < next_move[row]:
            life[slot], moved_deadline[slot] = next_move[row], START_OF_TIME
            deadline[slot], ends[slot] = later, max(later, next_move[row])
        elif deadline[slot] <= times[row] + reach and not times[row] <= moved_deadline[slot] < next_move[row]:
            if later > ends[slot]:
                moved[row], passes_at[row], ends[slot] = deadline[slot], ends[slot], later
            moved_deadline[slot], deadline[slot] = deadline[slot], later
        lives[row] = life[slot]
    return lives, moved, passes_at


@kernel
def _release(
    slots: Ints,
    times: Ints,
    due: Ints,
    lives: Ints,
    reach: int,
    life: MutableInts,
    newest: MutableInts,
    late_through: MutableInts,
) -> tuple[Flags, Flags]:
    late, restarts = np.zeros(len(slots), np.bool_), np.zeros(len(slots), np.bool_)
    for row, slot in enumerate(slots):
        if times[row] == _MARK:
            late_through[slot] = lives[row]
            continue
        # A split that runs ahead can end a life early, while rows of the other splits still need the frame.
        if lives[row] != life[slot] and due[row] > newest[slot] + reach:
            restarts[row], late_through[slot] = True, START_OF_TIME
        late[row] = times[row] <= late_through[slot]
        if not late[row]:
            life[slot], newest[slot] = lives[row], max(newest[slot], times[row])
    return late, restarts
