"""Process functions, and all others that need a current key, a context or several results."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tailrace.common.plan.streams import StreamProcess
from tailrace.common.streaming.contexts import ProcessContext, TimeDomain
from tailrace.common.streaming.functions import method_of
from tailrace.common.streaming.store import Store
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.streams.timed import Rows, TimedOperator

_Handler = Callable[[Any, ProcessContext], Iterable[Any] | None]


@runs(StreamProcess)
class Process(TimedOperator):
    def __init__(self, op: StreamProcess, context: Context) -> None:
        super().__init__(op, context)
        broadcast = Store(op.name, keyed=False)
        self._broadcast_side = 1 if "process_broadcast_element" in op.methods else None
        if self._broadcast_side:
            context.states["broadcast"] = broadcast
            context.replicated.add("broadcast")
        self._keyed = op.keyed
        self._handlers = [_handler(method_of(self.function, name), name) for name in op.methods]
        self._on_timer = getattr(self.function, "on_timer", lambda timestamp, ctx: None)
        self._ctx = ProcessContext(self.timers, self.runtime, self.store.shelf("states"), broadcast.shelf("states"))
        self.timers.allow_timers(op.keyed)

    def process(self, rows: Rows, side: int) -> None:
        handle, emit, scope, ctx = self._handlers[side], self.output.emit, self.scope, self._ctx
        if side == self._broadcast_side:
            handle = self._broadcast
        for value, scope.key, ctx.time in rows:
            results = handle(value, ctx)
            if results is not None:
                emit(results, ctx.time)

    def fire(self, time: int, entry: Any, domain: TimeDomain) -> None:
        ctx = self._ctx
        self.scope.key, ctx.time, ctx.domain = entry, time, domain
        results = self._on_timer(time, ctx)
        if results is not None:
            self.output.emit(results, time if domain is _EVENT_TIME else None)

    def _broadcast(self, value: Any, ctx: ProcessContext) -> None:
        ctx.broadcasting = True
        self.timers.allow_timers(False)
        self.output.emit(self._handlers[1](value, ctx) or (), ctx.time)
        self.timers.allow_timers(self._keyed)
        ctx.broadcasting = False


_EVENT_TIME = TimeDomain.EVENT_TIME


def _handler(method: Callable[..., Any], name: str) -> _Handler:
    match name.rstrip("12"):
        case "map":
            return lambda value, ctx: (method(value),)
        case "flat_map":
            return lambda value, ctx: method(value)
        case "filter":
            return lambda value, ctx: (value,) if method(value) else None
    return method
