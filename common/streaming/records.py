"""A batch of Python objects. Within a worker it is passed by reference, so neighbouring functions share plain lists."""

from __future__ import annotations

import copy
import datetime
import decimal
import functools
import itertools
import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np

from tailrace.common.arrays import Ints
from tailrace.common.batch import START_OF_TIME, Batch
from tailrace.common.row import Row, make_row
from tailrace.common.time import Instant
from tailrace.common.user_code import FAILURES, dumps, user_error

BATCH_RECORDS = 8_192
"""Few enough that a batch's objects stay in the processor's cache from one function to the next."""

ATOMS = frozenset(
    {type(None), bool, int, float, str, bytes, decimal.Decimal}
    | {datetime.date, datetime.time, datetime.datetime, datetime.timedelta, Instant}
)
"""Types whose values cannot change."""

_BYTES_PER_RECORD = 200  # A guess, since measuring would cost more than most functions do.


@dataclass(frozen=True, slots=True, kw_only=True)
class Records(Batch):
    values: list[Any]
    times: list[Any] | None = None
    """Each record's timestamp in milliseconds, or None for one that has none."""
    keys: list[Any] | None = None
    tag: str | None = None
    """The side output that they belong to."""

    @staticmethod
    def of(
        values: list[Any], times: list[Any] | None = None, stamps: Ints | None = None, tag: str | None = None
    ) -> Records:
        return Records((), len(values), None, stamps, values=values, times=times, tag=tag)

    def each_time(self) -> Iterable[Any]:
        return self.times or itertools.repeat(None, self.size)

    def each_key(self) -> Iterable[Any]:
        return self.keys or itertools.repeat(None, self.size)

    def where(self, keep: Sequence[Any]) -> Records:
        """Those for which `keep` is true, as Python sees it."""
        stamps = None if self.stamps is None else self.stamps[np.fromiter(map(bool, keep), np.bool_, self.size)]
        return self._selected(lambda items: list(itertools.compress(items, keep)), stamps)

    def every(self, step: int, start: int) -> Records:
        return self._selected(
            lambda items: items[start::step], None if self.stamps is None else self.stamps[start::step]
        )

    def take(self, rows: Ints) -> Records:
        places = rows.tolist()
        return self._selected(
            lambda items: [items[place] for place in places], None if self.stamps is None else self.stamps[rows]
        )

    def copied(self) -> Records:
        try:
            return replace(self, values=list(map(detached, self.values)))
        except FAILURES as error:
            raise user_error(error, "Copying records", "for a second reader of their stream") from None

    def bytes_held(self) -> int:
        return _BYTES_PER_RECORD * self.size

    @staticmethod
    def concat(batches: Sequence[Batch]) -> Batch:
        parts = [batch for batch in batches if isinstance(batch, Records)]
        if len(parts) == 1:
            return parts[0]
        stamped = any(part.stamps is not None for part in parts)
        records = Records.of(
            _chained(part.values for part in parts),
            _chained(part.each_time() for part in parts) if any(part.times for part in parts) else None,
            np.concatenate([part.watermarks(START_OF_TIME) for part in parts]) if stamped else None,
        )
        return replace(records, keys=_chained(part.each_key() for part in parts)) if parts[0].keys else records

    def to_ipc(self) -> bytes:
        try:
            return dumps(self)
        except FAILURES as error:
            culprit = next((value for value in self.values if not _can_travel(value)), None)
            raise user_error(error, "Pickling", "for the way to another process, on the record", culprit) from None

    def _selected(self, select: Callable[[list[Any]], list[Any]], stamps: Ints | None) -> Records:
        values = select(self.values)
        times, keys = self.times and select(self.times), self.keys and select(self.keys)
        return Records((), len(values), None, stamps, values=values, times=times, keys=keys)


def detached(value: Any) -> Any:
    """`value` as it is now, safe from what its maker does to it later.

    Flink serialises a record when it is emitted. Here it waits for the rest of its batch, while the function that made
    it runs on, and may well change it again: a running total in state, for one.
    """
    kind = type(value)
    if kind is tuple:
        for field in value:
            if type(field) not in ATOMS:
                return tuple(map(detached, value))
        return value
    if kind in ATOMS:
        return value
    if kind is list:
        return value.copy() if ATOMS.issuperset(map(type, value)) else list(map(detached, value))
    if kind is dict:
        if ATOMS.issuperset(map(type, value.values())):
            return value.copy()
        return {key: detached(item) for key, item in value.items()}
    if kind is Row:
        return make_row(detached(value._values), value._fields, value._row_kind)
    return _detached_object(value)


def _detached_object(value: Any) -> Any:
    """Named tuples and dataclasses are common enough to be spared `deepcopy`, which takes ten times as long."""
    fields = getattr(value, "__dict__", None)
    if fields is None and isinstance(value, tuple) and ATOMS.issuperset(map(type, value)):
        return value
    if fields and _is_plain_dataclass(value.__class__) and ATOMS.issuperset(map(type, fields.values())):
        twin = object.__new__(type(value))
        twin.__dict__.update(fields)
        return twin
    return copy.deepcopy(value)


@functools.lru_cache(256)
def _is_plain_dataclass(kind: type) -> bool:
    """All that an instance holds is in its `__dict__`."""
    return all(is_dataclass(each) and "__slots__" not in vars(each) for each in kind.__mro__[:-1])


def _chained(parts: Iterable[Iterable[Any]]) -> list[Any]:
    whole: list[Any] = []
    for part in parts:
        whole += part
    return whole


def _can_travel(value: object) -> bool:
    try:
        return dumps(value).startswith(pickle.PROTO)
    except FAILURES:
        return False
