"""Gathering what a function emits into batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tailrace.common.batch import START_OF_TIME
from tailrace.common.streaming.conforming import conform
from tailrace.common.streaming.output_tag import OutputTag
from tailrace.common.streaming.records import ATOMS, BATCH_RECORDS, Records, detached
from tailrace.common.typeinfo import TypeInformation


class Output:
    def __init__(self, maker: str, type_info: TypeInformation, tag: str | None = None) -> None:
        self._maker = maker
        self._type = type_info
        self._tag = tag
        self._values: list[Any] = []
        self._times: list[int | None] = []
        self._sides: dict[str, Output] = {}
        self._stamps: list[int] = []
        self._stamp: int | None = None

    def emit(self, results: Iterable[Any], time: int | None) -> None:
        for result in results:
            # What `detached` would find out first is written out here, to spare most results the call.
            kind = type(result)
            if kind is tuple:
                for field in result:
                    if type(field) not in ATOMS:
                        result = self._sorted_out(result, time)
                        break
                if result is None:
                    continue
            elif kind not in ATOMS:
                result = detached(result)
            self._values.append(result)
            self._times.append(time)

    def stamp(self, watermark: int) -> None:
        """What is emitted from now on comes after this watermark."""
        self._fill_stamps()
        self._stamp = watermark
        for side in self._sides.values():
            side.stamp(watermark)

    def is_full(self) -> bool:
        return len(self._values) >= BATCH_RECORDS or any(map(Output.is_full, self._sides.values()))

    def drain(self) -> Iterator[Records]:
        if self._values:
            stamps = None
            if self._stamp is not None:
                self._fill_stamps()
                stamps = np.array(self._stamps, np.int64)
            values, times = self._values, self._times
            self._values, self._times, self._stamps = [], [], []
            untimed = times[0] is None and times.count(None) == len(times)
            yield Records.of(conform(values, self._type, self._maker), None if untimed else times, stamps, self._tag)
        for side in self._sides.values():
            yield from side.drain()

    def _fill_stamps(self) -> None:
        if missing := len(self._values) - len(self._stamps):
            self._stamps += [START_OF_TIME if self._stamp is None else self._stamp] * missing

    def _sorted_out(self, result: tuple[Any, ...], time: int | None) -> Any:
        """The tuple to emit here, or None if it was for a side output."""
        tag = result[0]
        if not isinstance(tag, OutputTag) or len(result) != 2:
            return detached(result)
        if tag.tag_id not in self._sides:
            side = Output(f"The side output '{tag.tag_id}' of {self._maker}", tag.type_info, tag.tag_id)
            self._sides[tag.tag_id], side._stamp = side, self._stamp
        self._sides[tag.tag_id].emit(result[1:], time)
        return None
