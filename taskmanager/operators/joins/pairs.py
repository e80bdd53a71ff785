"""Pairing rows with the entries of lists, a bounded piece at a time, and the changes that follow from those pairs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tailrace.common.arrays import NO_INTS, Flags, Ints, MutableInts, Smalls
from tailrace.common.batch import BATCH_ROWS, DELETE, INSERT
from tailrace.common.kernels import kernel
from tailrace.common.plan.join_ops import LEFT, JoinKind, pads
from tailrace.taskmanager.state.lists import NONE, Lists

# When a row is emitted without a partner. The matches of a row that is shown LATER are only counted for now.
NEVER, UNMATCHED, MATCHED, LATER = range(4)


def shown_alone(kind: JoinKind, side: int) -> int:
    if kind in ("semi", "anti") and side == LEFT:
        return MATCHED if kind == "semi" else UNMATCHED
    return UNMATCHED if pads(kind, side) else NEVER


class Within(NamedTuple):
    """Admits the entries whose time is from a row's own to `span` after it."""

    row_times: Ints = NO_INTS
    entry_times: Ints = NO_INTS
    span: int = 0


class Pairs(NamedTuple):
    rows: Ints
    entries: Ints
    finished: range
    """The rows that have no pairs beyond these, and were not finished before."""


def candidates(owners: Ints, lists: Lists, within: Within) -> Iterator[Pairs]:
    """Each row with the entries of its owners. `owners` has a line for each row, in which -1 stands for none."""
    size, fan = owners.shape
    position, entry = 0, NONE
    while position < size * fan:
        start = position // fan
        rows, entries, position, entry = _walk(
            owners.ravel(), fan, position, entry, lists.first.values, lists.next.values, *within, BATCH_ROWS
        )
        yield Pairs(rows, entries, range(start, position // fan))


@kernel
def _walk(
    owners: Ints,
    fan: int,
    position: int,
    entry: int,
    first: Ints,
    after: Ints,
    row_times: Ints,
    entry_times: Ints,
    span: int,
    most: int,
) -> tuple[Ints, Ints, int, int]:
    """Starts at `entry` of the owner at `position`, or at its first for NONE. Also returns where to go on."""
    rows, entries, count = np.empty(most, np.int64), np.empty(most, np.int64), 0
    while position < len(owners):
        row = position if fan == 1 else position // fan
        if entry == NONE and owners[position] >= 0:
            entry = first[owners[position]]
        while entry != NONE:
            if not len(row_times) or 0 <= entry_times[entry] - row_times[row] <= span:
                if count == most:
                    return rows, entries, position, entry
                rows[count], entries[count] = row, entry
                count += 1
            entry = after[entry]
        position += 1
    return rows[:count], entries[:count], position, entry


@kernel
def changes(
    rows: Ints,
    entries: Ints,
    start: int,
    stop: int,
    kinds: Smalls,
    settled: Flags,
    row_matches: MutableInts,
    entry_matches: MutableInts,
    rows_alone: int,
    entries_alone: int,
    shows_pairs: bool,
) -> tuple[Ints, Ints, Smalls]:
    """Counts the matches of both sides, and returns the row, the entry and the kind of each change; -1 is padding.

    The rows from `start` to `stop` have all their pairs by now. Those that are `settled` may be shown alone.
    """
    size, count, pair = 2 * len(rows) + stop - start, 0, 0
    out_rows, out_entries, out_kinds = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int8)
    for row in range(start, min(stop + 1, len(kinds))):
        kind, adds = kinds[row], kinds[row] & 1 == 0
        while pair < len(rows) and rows[pair] == row:
            entry, turns = entries[pair], False
            pair += 1
            row_matches[row] += 1
            if entries_alone != NEVER:
                before = entry_matches[entry]
                entry_matches[entry] = before + 1 if adds else max(before - 1, 0)
                turns = before == (0 if adds else 1)
            if turns and entries_alone == UNMATCHED and adds:
                out_rows[count], out_entries[count], out_kinds[count] = -1, entry, DELETE
                count += 1
            if shows_pairs or (turns and entries_alone == MATCHED):
                out_rows[count], out_entries[count], out_kinds[count] = row, entry, kind
                count += 1
            if turns and entries_alone == UNMATCHED and not adds:
                out_rows[count], out_entries[count], out_kinds[count] = -1, entry, INSERT
                count += 1
        if row < stop and settled[row] and rows_alone == (MATCHED if row_matches[row] else UNMATCHED):
            out_rows[count], out_entries[count], out_kinds[count] = row, -1, kind
            count += 1
    return out_rows[:count], out_entries[:count], out_kinds[:count]
