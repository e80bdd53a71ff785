"""Dealing rows to the subtasks of the next vertex."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from tailrace.common.arrays import Ints
from tailrace.common.batch import Batch
from tailrace.common.jobgraph import Edge
from tailrace.common.kernels import inlined, kernel
from tailrace.taskmanager.elements import Element
from tailrace.taskmanager.exchange.channels import Outbox
from tailrace.taskmanager.state.words import Words, encode, hash_run

_Hashes = TypeVar("_Hashes", int, Ints)


def key_groups(keys: Words, groups: int) -> Ints:
    return _group_of(keys.hashes(), groups)


@inlined
def _group_of(hashed: _Hashes, groups: int) -> _Hashes:
    """From the low half of the hash, since the key index uses the high half."""
    return ((hashed & 0xFFFFFFFF) * groups) >> 32


def owners_of_groups(groups: int, subtasks: int) -> Ints:
    return np.arange(groups) * subtasks // groups


class Route:
    """The sending side of an edge. Signals go to every subtask, and each row to the one that owns its key."""

    def __init__(self, outboxes: Sequence[Outbox], edge: Edge | None = None, groups: int = 1) -> None:
        self.outboxes = outboxes
        self._keys = edge.keys if edge and edge.keys and len(outboxes) > 1 else ()
        self._types = [edge.fields[key].type for key in self._keys] if edge else []
        self._owners = owners_of_groups(groups, len(outboxes))

    def send(self, element: Element) -> None:
        if not isinstance(element, Batch):
            for outbox in self.outboxes:
                outbox.send(element)
        elif not self._keys:
            self.outboxes[0].send(element)
        else:
            keys = encode(element.pick(self._keys), self._types, element.size)
            order, ends = _sort_by_owner(*keys, self._owners, len(self.outboxes))
            sizes = np.diff(ends, prepend=0).tolist()
            ordered = element if element.size in sizes else element.take(order)
            for outbox, end, size in zip(self.outboxes, ends.tolist(), sizes, strict=True):
                if size:
                    outbox.send(ordered.slice(end - size, size))


@kernel
def _sort_by_owner(words: Ints, starts: Ints, owners: Ints, subtasks: int) -> tuple[Ints, Ints]:
    """A stable counting sort. Returns the rows in their new order, and where each subtask's share ends."""
    size = len(starts) - 1
    places, order = np.zeros(subtasks + 1, np.int64), np.empty(size, np.int64)
    targets, ranks = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for row in range(size):
        owner = owners[np.uint64(_group_of(hash_run(words, starts[row], starts[row + 1]), len(owners)))]
        targets[row], ranks[row] = owner, places[np.uint64(owner + 1)]
        places[np.uint64(owner + 1)] += 1
    for subtask in range(subtasks):
        places[subtask + 1] += places[subtask]
    for row in range(size):
        order[np.uint64(places[targets[row]] + ranks[row])] = row
    return order, places[1:]
