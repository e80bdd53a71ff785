"""Awaiting a function for the records of a batch side by side."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from typing import Any

from tailrace.common.batch import Batch
from tailrace.common.plan.streams import StreamAsync
from tailrace.common.streaming.asynchronous import Awaiting
from tailrace.common.streaming.records import Records
from tailrace.common.user_code import FAILURES, user_error
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.streams.base import RecordOperator
from tailrace.taskmanager.operators.streams.output import Output

_WAVES = 4
"""So many times the capacity are awaited in one go, so that a few slow calls do not leave most of it unused."""


@runs(StreamAsync)
class AwaitEach(RecordOperator):
    """No call is under way between batches, so a checkpoint has nothing to save, and results are in order."""

    def __init__(self, op: StreamAsync, context: Context) -> None:
        self._runner = asyncio.Runner()
        self._runner.get_loop()  # It is now the current loop, for the clients that `open` makes.
        super().__init__(op, context)
        self._capacity = op.capacity
        self._output = Output(op.name, self.result_type)

    def on_records(self, records: Records, side: int) -> Iterator[Batch]:
        times, size = iter(records.each_time()), _WAVES * self._capacity
        for start in range(0, records.size, size):
            for results in self._runner.run(self._await_all(records.values[start : start + size])):
                self._output.emit(results, next(times))
            yield from self._output.drain()

    def close(self) -> None:
        super().close()
        self._runner.close()

    async def _await_all(self, values: list[Any]) -> list[list[Any]]:
        awaiting: Awaiting = self.function
        room = asyncio.Semaphore(self._capacity)

        async def await_one(value: Any) -> list[Any]:
            async with room:
                try:
                    return await awaiting.results_for(value)
                except FAILURES as error:
                    raise user_error(error, self.name, "on the record", value) from None

        return await asyncio.gather(*map(await_one, values))
