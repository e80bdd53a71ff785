"""What all operators that run a user's function share."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import Any

from tailrace.common.batch import Batch
from tailrace.common.plan.streams import StreamOp
from tailrace.common.streaming.conforming import conform
from tailrace.common.streaming.functions import Function
from tailrace.common.streaming.records import Records
from tailrace.common.streaming.runtime import RuntimeContext
from tailrace.common.streaming.store import Store
from tailrace.common.user_code import FAILURES, UserCodeError, user_error
from tailrace.taskmanager.elements import Element
from tailrace.taskmanager.operators.base import Context, Operator


class UserFunction:
    """One subtask's copy of a step's function, from `open` to `close`."""

    def __init__(self, op: StreamOp, context: Context) -> None:
        self.name = op.name
        self.function, self.result_type = op.code.load(context.config)
        self.store = Store(op.name)
        if op.keyed:
            context.states["keyed"] = self.store
        shelf = self.store.shelf("states") if op.keyed else None
        self.runtime = RuntimeContext(op.name, context.subtask, context.config, shelf)
        self._is_open = isinstance(self.function, Function) and context.subtask.index < context.subtask.parallelism
        if self._is_open:
            self.call("in `open`", self.function.open, self.runtime)

    def call(self, doing: str, method: Any, *args: Any) -> Any:
        try:
            return method(*args)
        except FAILURES as error:
            raise user_error(error, self.name, doing) from None

    def conformed(self, results: list[Any]) -> list[Any]:
        return conform(results, self.result_type, self.name)

    def blame(self, error: BaseException, values: list[Any], rest: Iterator[Any]) -> UserCodeError:
        """Blame the last value that was taken from `rest`, so that loops need not count."""
        return user_error(error, self.name, "on the record", values[len(values) - operator.length_hint(rest) - 1])

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self.call("in a gauge", self.runtime.get_metrics_group().read_gauges)
            self.call("in `close`", self.function.close)


class RecordOperator(UserFunction, Operator):
    def __init__(self, op: StreamOp, context: Context) -> None:
        super().__init__(op, context)
        self.context = context
        self._sides = [inlet.side for inlet in op.inlets]

    def on_batch(self, batch: Batch, side: int) -> Iterable[Element]:
        assert isinstance(batch, Records)
        return self.on_records(batch, self._sides[side])

    def on_records(self, records: Records, side: int) -> Iterable[Element]:
        """`side` tells connected streams apart."""
        raise NotImplementedError

    def wake_at_ms(self) -> int:
        return self.runtime.sweep_at_ms

    def on_clock(self, now_ms: int) -> Iterable[Element]:
        self.runtime.sweep(now_ms)
        return ()
