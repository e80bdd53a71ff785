"""Operators that give at most one result for a record, and know nothing of time."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tailrace.common.batch import END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.plan.streams import StreamMap, StreamReduce, StreamSort
from tailrace.common.streaming.functions import method_of
from tailrace.common.streaming.keys import dictionary_keys
from tailrace.common.streaming.records import BATCH_RECORDS, Records, detached
from tailrace.common.user_code import FAILURES
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.streams.base import RecordOperator


@runs(StreamMap)
class Map(RecordOperator):
    def __init__(self, op: StreamMap, context: Context) -> None:
        super().__init__(op, context)
        self._result = op.result
        self._apply = method_of(self.function, {"record": "map", "verdict": "filter", "key": "get_key"}[op.result])

    def on_records(self, records: Records, side: int) -> Iterator[Batch]:
        apply, rest = self._apply, iter(records.values)
        try:
            results = [apply(value) for value in rest]
        except FAILURES as error:
            raise self.blame(error, records.values, rest) from None
        if self._result == "record":
            yield Records.of(self.conformed(results), records.times, records.stamps)
        elif self._result == "verdict":
            yield self.call("to give a truth value", records.where, results)
        else:
            yield replace(records, keys=self.call("to give a key", dictionary_keys, self.conformed(results)))


@runs(StreamReduce)
class Reduce(RecordOperator):
    def __init__(self, op: StreamReduce, context: Context) -> None:
        super().__init__(op, context)
        self._reduce = method_of(self.function, "reduce")
        self._totals = self.store.table("totals")
        self._only_final = op.only_final

    def on_records(self, records: Records, side: int) -> Iterator[Batch]:
        reduce, totals, scope, rest = self._reduce, self._totals, self.runtime.scope, iter(records.values)
        results: list[Any] = []
        emits = not self._only_final
        try:
            for value, key in zip(rest, records.each_key(), strict=True):
                total, scope.key = totals.get(key), key
                totals[key] = total = value if total is None else reduce(total, value)
                if emits:
                    results.append(detached(total))
        except FAILURES as error:
            raise self.blame(error, records.values, rest) from None
        if results:
            yield Records.of(self.conformed(results), records.times, records.stamps)

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        if self._only_final and watermark == END_OF_TIME:
            totals = list(self._totals.values())
            self._totals.clear()
            for start in range(0, len(totals), BATCH_RECORDS):
                piece = totals[start : start + BATCH_RECORDS]
                yield Records.of(self.conformed(piece))


@runs(StreamSort)
class Sort(RecordOperator):
    def __init__(self, op: StreamSort, context: Context) -> None:
        super().__init__(op, context)
        self._held = self.store.table("records")

    def on_records(self, records: Records, side: int) -> tuple[()]:
        for key, *row in zip(records.each_key(), records.each_time(), records.values, strict=True):
            self._held.setdefault(key, []).append(row)
        return ()

    def output_watermark(self, watermark: int) -> int:
        return START_OF_TIME

    def on_watermark(self, watermark: int) -> Iterator[Batch]:
        rows: list[tuple[Any, ...]] = []
        for key in list(self._held) if watermark == END_OF_TIME else ():
            held = self._held.pop(key)
            if all(time is not None for time, _ in held):
                held.sort(key=operator.itemgetter(0))
            rows += [(key, *row) for row in held]
            if len(rows) >= BATCH_RECORDS or not self._held:
                keys, times, values = map(list, zip(*rows, strict=True))
                yield replace(Records.of(values, times), keys=keys)
                rows = []
