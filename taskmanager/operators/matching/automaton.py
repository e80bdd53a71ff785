"""The loops that follow attempts to match.

Every row starts an attempt, which does not depend on the others. It has a *thread* for each way to deal its rows to the
variables, and the thread that completes first is its match. Rows are known by position, one partition after another.
"""

from __future__ import annotations

import numpy as np

from tailrace.common.arrays import INT64_MAX, INT64_MIN, Flags, Ints, MutableInts, Smalls
from tailrace.common.kernels import kernel
from tailrace.taskmanager.state.words import copy_run

# A thread is these numbers, the last of which is followed by the counts of the other variables.
START, NEXT_ROW, VARIABLE, DEADLINE, STATUS, COUNTS = range(6)

# Statuses. The first three also say whether a row fits a variable.
NO, YES, UNKNOWN, ASKING, WAITING, COMPLETE = range(6)

NO_MATCH = INT64_MAX


@kernel
def advance(
    threads: Ints,
    least: Ints,
    most: Ints,
    greedy: Flags,
    fits: Smalls,
    times: Ints,
    moments: Ints,
    limits: Ints,
    now: int,
    patience: int,
    ends: MutableInts,
    failed_at: MutableInts,
) -> Ints:
    """Run each thread and its offspring until they fail, complete, wait for rows, or must ask whether a row fits.

    `fits` has what is known for each variable and row, and `limits` where each row's partition ends. A thread's
    offspring pause once they have asked `patience` questions. By first row, `ends` gets the position after each
    attempt's match, and `failed_at` the moment at which its last thread failed. Returns the threads that are left.
    """
    width, last_required = COUNTS + len(least), 0
    for variable in range(len(least)):
        last_required = variable if least[variable] else last_required
    left, used, stack = np.empty(len(threads), np.int64), 0, np.empty(width * len(least), np.int64)
    for root in range(0, len(threads), width):
        copy_run(threads, root, root + width, stack, 0)
        at, asked = 0, 0
        while at >= 0:
            start, row, variable = stack[at + START], stack[at + NEXT_ROW], stack[at + VARIABLE]
            status, count, kept = stack[at + STATUS], stack[at + COUNTS + variable], True
            if status == COMPLETE or row >= ends[start]:
                kept = status == COMPLETE
            elif (now if row == limits[start] else times[row]) >= stack[at + DEADLINE]:
                failed_at[start], kept = max(failed_at[start], stack[at + DEADLINE]), False
            elif row == limits[start]:
                stack[at + STATUS] = WAITING
            elif asked < patience:
                fit = status if status <= YES else fits[variable * len(times) + row] if count < most[variable] else NO
                if fit == UNKNOWN:
                    stack[at + STATUS], asked = ASKING, asked + 1
                else:
                    stack[at + STATUS] = UNKNOWN
                    leaves = least[variable] <= count and variable + 1 < len(least) and not (fit and greedy[variable])
                    if fit:
                        if leaves:
                            copy_run(stack, at, at + width, stack, at + width)
                        stack[at + COUNTS + variable], stack[at + NEXT_ROW] = count + 1, row + 1
                        if variable >= last_required and count + 1 >= least[variable]:
                            stack[at + STATUS], ends[start] = COMPLETE, row + 1
                        at += width * leaves  # The copy goes first: if it completes, this one need not go on.
                    if leaves:
                        stack[at + VARIABLE] += 1
                    if fit or leaves:
                        continue
                    failed_at[start], kept = max(failed_at[start], moments[row]), False
            if kept:
                if used == len(left):
                    left = np.concatenate((left, left))
                used = copy_run(stack, at, at + width, left, used)
            at -= width
    return left[:used]


@kernel
def choose(offsets: Ints, resumes: Ints, undecided: Flags, decided_at: Ints) -> tuple[Ints, Ints, Ints]:
    """Take each partition's attempts in order, up to one that is undecided, and skip as its matches say.

    `resumes` has the row to skip to for each attempt with a match. Returns the first row of each match that counts, the
    moment at which all attempts before it were decided too, and for each partition the first row that is still needed.
    """
    starts, moments, count = np.empty(len(resumes), np.int64), np.empty(len(resumes), np.int64), 0
    needed = np.empty(len(offsets) - 1, np.int64)
    for partition in range(len(needed)):
        row, moment = offsets[partition], INT64_MIN
        while row < offsets[partition + 1] and not undecided[row]:
            moment = max(moment, decided_at[row])
            if resumes[row] == NO_MATCH:
                row += 1
            else:
                starts[count], moments[count] = row, moment
                row, count = max(resumes[row], row + 1), count + 1
        needed[partition] = row
    return starts[:count], moments[:count], needed
