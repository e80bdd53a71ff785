"""A rough size of an operator's state, from the arrays and stores under it, without looking at any row."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tailrace.taskmanager.operators.base import State
from tailrace.taskmanager.state import Slots
from tailrace.taskmanager.state.row_store import RowStore

_PYTHON_OBJECT_BYTES = 100
_MOST_PARTS = 200
_OWN_MODULES = ("tailrace.taskmanager.state", "tailrace.taskmanager.accumulators", "tailrace.taskmanager.operators")


class StateSize(NamedTuple):
    entries: int
    bytes: int


def size_of(states: Iterable[State]) -> StateSize:
    entries = size = 0
    waiting: list[object] = []
    for state in states:
        if isinstance(state, Slots):
            waiting.append(state)
        else:
            entries += len(state)
    size, seen = entries * _PYTHON_OBJECT_BYTES, set()
    while waiting:
        if id(holder := waiting.pop()) in seen:
            continue
        seen.add(id(holder))
        if isinstance(holder, np.ndarray):
            size += holder.nbytes
        elif isinstance(holder, RowStore):
            size += holder.bytes
        elif isinstance(holder, dict | list):
            members = holder.values() if isinstance(holder, dict) else holder
            size += len(members) * _PYTHON_OBJECT_BYTES * (len(members) > _MOST_PARTS)
            waiting += members if len(members) <= _MOST_PARTS else ()
        elif type(holder).__module__.startswith(_OWN_MODULES):
            entries += len(holder) if isinstance(holder, Slots) else 0
            waiting += getattr(holder, "__dict__", {}).values()
    return StateSize(entries, size)
