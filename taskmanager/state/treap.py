"""The trees of `ordered.py`, as functions for kernels to call.

Each slot is a treap whose nodes know how many copies they have beneath them, so each function takes logarithmic time.
Positions count copies, from 0. A count goes below zero if copies are owed, and such an entry has no position.
"""

from __future__ import annotations

from tailrace.common.arrays import Ints, MutableInts
from tailrace.common.intrinsics import shift_right, wrapping_product
from tailrace.common.kernels import inlined
from tailrace.taskmanager.state.lists import NONE
from tailrace.taskmanager.state.words import compare

# The fields of a node. _LEAD repeats the value's first word, which settles most comparisons without a cache miss.
_LEFT, _RIGHT, _PARENT, COPIES, _TOTAL, _LEAD, WIDTH = range(7)


@inlined
def add_copies(
    roots: MutableInts, nodes: MutableInts, words: Ints, starts: Ints, slot: int, entry: int, copies: int
) -> None:
    """Add copies of an entry to the slot that it was looked up in, or remove them if `copies` is negative."""
    if copies == 0:
        return
    before = copies_of(nodes, entry)
    if before == 0:
        _insert(roots, nodes, words, starts, slot, entry)
    nodes[WIDTH * entry + COPIES] = before + copies
    node, change = entry, max(before + copies, 0) - max(before, 0)
    while node != NONE:
        nodes[WIDTH * node + _TOTAL] += change
        node = nodes[WIDTH * node + _PARENT]
    if before + copies == 0:
        _remove(roots, nodes, slot, entry)


@inlined
def copies_of(nodes: Ints, entry: int) -> int:
    return int(nodes[WIDTH * entry + COPIES])


@inlined
def size(roots: Ints, nodes: Ints, slot: int) -> int:
    """How many copies the slot holds."""
    return _total(nodes, roots[slot])


@inlined
def kth(roots: Ints, nodes: Ints, slot: int, position: int) -> int:
    """The entry of the copy at this position, or NONE if there is none."""
    node = int(roots[slot])
    while node != NONE:
        left = nodes[WIDTH * node + _LEFT]
        through = _total(nodes, left) + max(copies_of(nodes, node), 0)
        if position < _total(nodes, left):
            node = left
        elif position < through:
            break
        else:
            node, position = nodes[WIDTH * node + _RIGHT], position - through
    return node


@inlined
def least(roots: Ints, nodes: Ints, slot: int) -> int:
    return kth(roots, nodes, slot, 0)


@inlined
def greatest(roots: Ints, nodes: Ints, slot: int) -> int:
    return kth(roots, nodes, slot, size(roots, nodes, slot) - 1)


@inlined
def rank(nodes: Ints, entry: int) -> int:
    """The position of an entry's first copy. It must have one: ask after adding, or before removing."""
    position, parent = _total(nodes, nodes[WIDTH * entry + _LEFT]), nodes[WIDTH * entry + _PARENT]
    while parent != NONE:
        if nodes[WIDTH * parent + _RIGHT] == entry:
            position += _total(nodes, parent) - _total(nodes, entry)
        entry, parent = parent, nodes[WIDTH * parent + _PARENT]
    return position


@inlined
def following(nodes: Ints, entry: int) -> int:
    """The next entry in order, which may be an owed one, or NONE. A walk takes constant time for each step."""
    if nodes[WIDTH * entry + _RIGHT] != NONE:
        return leftmost(nodes, nodes[WIDTH * entry + _RIGHT])
    parent = int(nodes[WIDTH * entry + _PARENT])
    while parent != NONE and nodes[WIDTH * parent + _RIGHT] == entry:
        entry, parent = parent, nodes[WIDTH * parent + _PARENT]
    return parent


@inlined
def leftmost(nodes: Ints, node: int) -> int:
    while node != NONE and nodes[WIDTH * node + _LEFT] != NONE:
        node = nodes[WIDTH * node + _LEFT]
    return node


@inlined
def _total(nodes: Ints, node: int) -> int:
    return 0 if node == NONE else int(nodes[WIDTH * node + _TOTAL])


@inlined
def _priority(entry: int) -> int:
    mixed = wrapping_product(entry + 1, 0x2545F4914F6CDD1D)
    return wrapping_product(mixed ^ shift_right(mixed, 32), 0x5851F42D4C957F2D)


@inlined
def _hang(roots: MutableInts, nodes: MutableInts, slot: int, parent: int, side: int, child: int) -> None:
    """Make `child` the _LEFT or _RIGHT of `parent`, or the root. Either may be NONE."""
    if parent == NONE:
        roots[slot] = child
    else:
        nodes[WIDTH * parent + side] = child
    if child != NONE:
        nodes[WIDTH * child + _PARENT] = parent


@inlined
def _place(nodes: Ints, node: int) -> tuple[int, int]:
    """A node's parent, and the side on which it hangs."""
    parent = nodes[WIDTH * node + _PARENT]
    return parent, int(parent != NONE and nodes[WIDTH * parent + _RIGHT] == node)


@inlined
def _rotate_up(roots: MutableInts, nodes: MutableInts, slot: int, node: int) -> None:
    parent, side = _place(nodes, node)
    above, above_side = _place(nodes, parent)
    inner, whole = nodes[WIDTH * node + 1 - side], _total(nodes, parent)
    nodes[WIDTH * parent + _TOTAL] += _total(nodes, inner) - _total(nodes, node)
    nodes[WIDTH * node + _TOTAL] = whole
    _hang(roots, nodes, slot, parent, side, inner)
    _hang(roots, nodes, slot, node, 1 - side, parent)
    _hang(roots, nodes, slot, above, above_side, node)


@inlined
def _insert(roots: MutableInts, nodes: MutableInts, words: Ints, starts: Ints, slot: int, entry: int) -> None:
    at, lead = WIDTH * entry, words[starts[entry] + 1]
    nodes[at + _LEFT], nodes[at + _RIGHT], nodes[at + _TOTAL], nodes[at + _LEAD] = NONE, NONE, 0, lead
    parent, side, node = NONE, _LEFT, roots[slot]
    while node != NONE:
        other = nodes[WIDTH * node + _LEAD]
        # Two entries differ before either ends.
        side = int(lead > other if lead != other else compare(words, starts[entry], starts[node], len(words)) > 0)
        parent, node = node, nodes[WIDTH * node + side]
    _hang(roots, nodes, slot, parent, side, entry)
    while nodes[at + _PARENT] != NONE and _priority(entry) > _priority(nodes[at + _PARENT]):
        _rotate_up(roots, nodes, slot, entry)


@inlined
def _remove(roots: MutableInts, nodes: MutableInts, slot: int, entry: int) -> None:
    while True:
        left, right = nodes[WIDTH * entry + _LEFT], nodes[WIDTH * entry + _RIGHT]
        if left == NONE or right == NONE:
            break
        _rotate_up(roots, nodes, slot, left if _priority(left) > _priority(right) else right)
    parent, side = _place(nodes, entry)
    _hang(roots, nodes, slot, parent, side, max(left, right))
