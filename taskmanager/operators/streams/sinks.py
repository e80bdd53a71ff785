"""Where records end: in a Python sink, printed, or with the client."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl

from tailrace.common.batch import Batch
from tailrace.common.connectors import Sink, Subtask, Writer
from tailrace.common.plan.streams import StreamCollect, StreamOp, StreamPrint, StreamSink
from tailrace.common.streaming.contexts import TimedContext, TimerService
from tailrace.common.streaming.endpoints import SinkFunction
from tailrace.common.streaming.functions import method_of, takes_two
from tailrace.common.streaming.records import Records
from tailrace.common.streaming.text import printed_text
from tailrace.common.user_code import FAILURES
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.sink import WriteRows
from tailrace.taskmanager.operators.streams.base import RecordOperator, UserFunction


@runs(StreamCollect)
class CollectRecords(RecordOperator):
    def on_records(self, records: Records, side: int) -> Iterable[Batch]:
        return [Records.of(records.values)]


class _Printer(UserFunction, Sink, Writer):
    def __init__(self, op: StreamPrint, context: Context) -> None:
        super().__init__(op, context)
        number = str(context.subtask.index + 1) if context.subtask.parallelism > 1 else ""
        label = ":".join(filter(None, [op.label, number]))
        self._prefix = f"{label}> " if label else ""
        self._text = printed_text(self.result_type)

    def open(self, subtask: Subtask) -> Writer:
        return self

    def write(self, batch: Batch) -> Batch:
        assert isinstance(batch, Records)
        rest = iter(batch.values)
        try:
            lines = self._prefix + f"\n{self._prefix}".join([self._text(value) for value in rest])
        except FAILURES as error:
            raise self.blame(error, batch.values, rest) from None
        return Batch([pl.Series([lines.encode(errors="replace").decode()]), pl.Series([False])], 1)


class _Invoker(UserFunction, Sink, Writer):
    def __init__(self, op: StreamOp, context: Context) -> None:
        super().__init__(op, context)
        self._context = context
        self._invoke = self.function and method_of(self.function, "invoke")
        self._wants_context = bool(self._invoke and takes_two(self._invoke))
        self._timers = TimerService(self.store, self.runtime.scope, context.subtask.now_ms)
        self._ctx = TimedContext(self._timers)
        self._unflushed = False

    def open(self, subtask: Subtask) -> Writer:
        return self

    def write(self, batch: Batch) -> None:
        assert isinstance(batch, Records)
        if not (invoke := self._invoke):
            return
        self._timers.watermark, self._unflushed = self._context.watermark, True
        rest, scope, ctx = iter(batch.values), self.runtime.scope, self._ctx
        extra = (ctx,) if self._wants_context else ()
        try:
            for value, scope.key, ctx.time in zip(rest, batch.each_key(), batch.each_time(), strict=True):
                invoke(value, *extra)
        except FAILURES as error:
            raise self.blame(error, batch.values, rest) from None

    def prepare(self, last: bool) -> Callable[[], Any]:
        if self._unflushed and isinstance(self.function, SinkFunction):
            self._unflushed = False
            self.call("in `flush`", self.function.flush)
        if last:
            self.close()
        return super().prepare(last)


@runs(StreamPrint)
@runs(StreamSink)
class WriteRecords(WriteRows):
    """As a kind of `WriteRows` it takes part in checkpoints, and what it emits is printed."""

    def __init__(self, op: StreamPrint | StreamSink, context: Context) -> None:
        self.sink = _Printer(op, context) if isinstance(op, StreamPrint) else _Invoker(op, context)
        self.writer = self.sink.open(context.subtask)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        if lines := self.writer.write(batch):
            yield lines
