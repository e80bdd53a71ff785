"""The changelog of keys that have one row each.

An operator lays out a table of *versions*: the row of each touched key before a batch, and then its row after each
input row. Every change is then a pair of versions, and the output is one gather.
"""

from __future__ import annotations

import numpy as np

from tailrace.common.arrays import Flags, Ints, Smalls
from tailrace.common.batch import DELETE, INSERT, UPDATE_AFTER, UPDATE_BEFORE
from tailrace.common.kernels import kernel


@kernel
def changes_between_versions(
    exists: Flags, previous: Ints, changed: Flags, emits_before: bool
) -> tuple[Ints, Ints, Smalls]:
    """For each row to emit: the input row that caused it, its version and its kind."""
    size, count = 2 * len(previous), 0
    rows, versions, kinds = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int8)
    for row, old in enumerate(previous):
        new = len(exists) - len(previous) + row
        updated = exists[old] and exists[new] and changed[row]
        if (exists[old] and not exists[new]) or (updated and emits_before):
            rows[count], versions[count], kinds[count] = row, old, UPDATE_BEFORE if updated else DELETE
            count += 1
        if (exists[new] and not exists[old]) or updated:
            rows[count], versions[count], kinds[count] = row, new, UPDATE_AFTER if updated else INSERT
            count += 1
    return rows[:count], versions[:count], kinds[:count]
