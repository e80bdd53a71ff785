from __future__ import annotations

import random

import numpy as np
import polars as pl
import pytest

from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints, MutableInts
from tailrace.common.kernels import kernel
from tailrace.taskmanager.state import Numbers, Order, Ordered
from tailrace.taskmanager.state.treap import add_copies, copies_of, kth, rank


@kernel
def _change(
    slots: Ints, entries: Ints, copies: Ints, roots: MutableInts, nodes: MutableInts, words: Ints, starts: Ints
):
    ranks, thirds = np.empty(len(slots), np.int64), np.empty(len(slots), np.int64)
    for row, slot in enumerate(slots):
        add_copies(roots, nodes, words, starts, slot, entries[row], copies[row])
        ranks[row] = rank(nodes, entries[row]) if copies_of(nodes, entries[row]) > 0 else -1
        thirds[row] = kth(roots, nodes, slot, 2)
    return ranks, thirds


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("nulls_last", [False, True])
def test_ranks_and_positions_match_a_sorted_list(descending, nulls_last):
    def fresh():
        ordered = Ordered([Order(t.BIGINT, descending, nulls_last), Order(t.STRING)])
        ordered.grow(3)
        return ordered, ordered.entries.attach("mark", Numbers())

    def key(value):
        return (value[0] is None) == nulls_last, (value[0] or 0) * (-1 if descending else 1), value[1]

    rng, counts, every_slot = random.Random(1), [{}, {}, {}], np.arange(3)
    ordered, marks = fresh()
    for _ in range(30):
        values = [(rng.choice([None, *range(8)]), rng.choice(["", "a long text", "a long tail"])) for _ in range(20)]
        slots, copies = np.array(rng.choices(range(3), k=20)), np.array(rng.choices([-1, 1, 2], [3, 2, 1], k=20))
        columns = pl.DataFrame(values, {"n": pl.Int64, "s": pl.String}, orient="row").get_columns()
        entries = ordered.lookup(slots, columns).slots
        marks.values[entries] = 7
        ranks, thirds = _change(slots, entries, copies, *ordered.tree())
        for row, third in enumerate(zip(*ordered.values(thirds), strict=True)):
            held = counts[slots[row]]
            held[values[row]] = held.get(values[row], 0) + copies[row]
            listed = sorted((value for value, count in held.items() for _ in range(count)), key=key)
            assert ranks[row] == (listed.index(values[row]) if values[row] in listed else -1)
            assert third == (listed[2] if len(listed) > 2 else (None, None))
        ordered.prune(entries)
        assert len(ordered.entries) == sum(count != 0 for held in counts for count in held.values())
        exported = ordered.export(every_slot)
        ordered.clear(every_slot)
        assert not len(ordered.entries)
        if rng.random() < 0.5:
            ordered, marks = fresh()
        ordered.merge(every_slot, exported)
        assert set(marks.values[ordered.members(every_slot)[0]]) == {7}
