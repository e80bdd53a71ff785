"""Finding a key that has most of a subtask's rows, from a few rows of a few batches."""

from __future__ import annotations

import functools
import heapq
import reprlib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from tailrace.common.arrays import Ints
from tailrace.common.batch import Batch
from tailrace.common.errors import DataError
from tailrace.common.jobgraph import Edge
from tailrace.common.observations import HotKey
from tailrace.common.streaming.keys import user_key
from tailrace.common.streaming.records import Records
from tailrace.common.values import to_python
from tailrace.taskmanager.state.words import encode

_BATCHES_PER_SAMPLE = 4
_ROWS_PER_BATCH = 128
_CANDIDATES = 8
_FADING = 0.9
_HOT_SHARE = 0.5
_LONGEST_TEXT = 80
_PYTHON_KEYS = reprlib.Repr()  # It survives a user's `__repr__` that fails.
_PYTHON_KEYS.maxstring = _PYTHON_KEYS.maxother = _LONGEST_TEXT


class HotKeys:
    def __init__(self, inputs: Sequence[Edge], parallelism: int) -> None:
        self._edges = {side: edge for side, edge in enumerate(inputs) if edge.keys and parallelism > 1}
        self._looks_left = _BATCHES_PER_SAMPLE
        self._rows: dict[Hashable, float] = {}
        self._all_rows = 0.0
        self._texts: dict[Hashable, str] = {}
        self._random = np.random.default_rng(0)

    def look_at(self, batch: Batch, side: int) -> None:
        if not self._looks_left or side not in self._edges:
            return
        self._looks_left -= 1
        rows = self._random.integers(batch.size, size=min(batch.size, _ROWS_PER_BATCH))
        keys, text_at = _keys(batch, rows, self._edges[side])
        weights = {key: weight * _FADING for key, weight in self._rows.items()}
        for key, count in Counter(keys).items():
            weights[key] = weights.get(key, 0) + count * batch.size / len(rows)
        self._all_rows = self._all_rows * _FADING + batch.size
        self._rows = {key: weights[key] for key in heapq.nlargest(_CANDIDATES, weights, key=weights.__getitem__)}
        first = next(iter(self._rows))
        if self._rows[first] >= _HOT_SHARE * self._all_rows and first not in self._texts and first in keys:
            self._texts = {first: text_at(keys.index(first))}

    def sample(self) -> HotKey | None:
        """After this it looks at some batches again."""
        self._looks_left = _BATCHES_PER_SAMPLE
        share, next_share, *_ = [*(rows / self._all_rows for rows in self._rows.values()), 0.0, 0.0]
        text = self._texts.get(next(iter(self._rows), None))
        return HotKey(text, share, next_share) if text and share >= _HOT_SHARE else None


def _keys(batch: Batch, rows: Ints, edge: Edge) -> tuple[list[Hashable], Callable[[int], str]]:
    """Something that stands for the key of each of these rows, and a way to spell the one at a place among them."""
    if isinstance(batch, Records):
        keys = [batch.keys[row] for row in rows.tolist()] if batch.keys else []
        return keys, lambda place: _PYTHON_KEYS.repr(user_key(keys[place]))
    assert edge.keys
    picked = Batch(batch.pick(edge.keys), batch.size).take(rows)
    hashes = encode(picked.columns, [edge.fields[key].type for key in edge.keys], picked.size).hashes()
    return hashes.tolist(), functools.partial(_columns_text, picked, edge)


def _columns_text(keys: Batch, edge: Edge, row: int) -> str:
    assert edge.keys
    fields = [edge.fields[key] for key in edge.keys]
    try:
        values = [
            to_python(column, field.type)[0] for column, field in zip(keys.slice(row, 1).columns, fields, strict=True)
        ]
    except DataError:  # A year that Python cannot count.
        return ", ".join(field.name for field in fields)
    return ", ".join(f"{field.name} = {_spelled(value)}" for field, value in zip(fields, values, strict=True))


def _spelled(value: object) -> str:
    text = "NULL" if value is None else repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "..."
