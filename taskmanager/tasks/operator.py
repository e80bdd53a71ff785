"""The task of a vertex that has inputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from tailrace.common.batch import BATCH_ROWS, END_OF_TIME, START_OF_TIME, Batch
from tailrace.common.checkpoints.metadata import TaskState
from tailrace.common.observations import TaskSample
from tailrace.common.udf.running import Host
from tailrace.taskmanager import operators
from tailrace.taskmanager.elements import Barrier, Element, EndOfInput, Idle, Watermark
from tailrace.taskmanager.exchange.channels import Inbox
from tailrace.taskmanager.measuring.hot_keys import HotKeys
from tailrace.taskmanager.measuring.stopwatch import Stopwatch
from tailrace.taskmanager.operators import Context
from tailrace.taskmanager.tasks.base import Task
from tailrace.taskmanager.watermarks import WatermarkValve


class OperatorTask(Task):
    def __init__(self, context: Context, on_barrier: Callable[[Task, Barrier], None]) -> None:
        super().__init__(context, on_barrier)
        self._functions = Host(context.subtask)
        with self._functions.adopting():
            self.operator = operators.build(context)
        self._inboxes: list[Inbox] = []
        self._valve = WatermarkValve(0)
        self._output: Iterator[Element | Future[Any]] | None = None
        self._awaited: Future[Any] | None = None
        self._overtaken: dict[int, Watermark] = {}
        self._turn = 0
        self._had_ended = False
        self._open_channels: Counter[int] = Counter()
        self._hot_keys = HotKeys(context.vertex.inputs, context.subtask.parallelism)
        self._waiting = Stopwatch(context.subtask.now_ms)

    def connect(self, inboxes: list[Inbox], silent: Iterable[int]) -> None:
        """The `silent` channels come from subtasks that get no rows, so their end need not be waited for."""
        self._inboxes = inboxes
        self._valve = WatermarkValve(len(inboxes))
        self._open_channels = Counter(inbox.side for inbox in inboxes)
        for channel in silent:
            self._valve.update(channel, EndOfInput())

    def resume(self, subtasks: Sequence[TaskState]) -> None:
        super().resume(subtasks)
        self._had_ended = all(each.ended for each in subtasks)
        # After a shuffle all subtasks had seen the same watermarks, and what they closed must stay closed.
        shuffled = all(edge.keys is not None for edge in self.context.vertex.inputs)
        if (shuffled or self.operator.bounds_watermark) and not self._had_ended:
            self.context.watermark = self._valve.watermark = max(each.watermark for each in subtasks)

    def sample(self) -> TaskSample:
        due = END_OF_TIME if self.ended else self.operator.waits_for()
        return structs.replace(
            super().sample(),
            waits_for=due if START_OF_TIME < due < END_OF_TIME - 1 else None,
            waiting_ms=self._waiting.total_ms(),
            hot_key=self._hot_keys.sample(),
        )

    def wake_at_ms(self) -> int:
        if self._awaited:
            return 0 if self._awaited.done() else END_OF_TIME
        return END_OF_TIME if self.ended else self.operator.wake_at_ms()

    def step(self) -> bool:
        """Go on until a batch has been emitted, and say whether there may be more to do."""
        if self._awaited:
            if not self._awaited.done():
                return False
            self._awaited = None
            self._waiting.switch(False)
        while output := self._output or self._next_work():
            self._output = output
            for element in output:
                if isinstance(element, Future):
                    self._awaited = element
                    self._waiting.switch(True)
                    element.add_done_callback(lambda _: self.context.subtask.wake())
                    return False
                self.emit(element)
                if isinstance(element, Batch):
                    return True
            self._output = None
        return False

    def _next_work(self) -> Iterator[Element | Future[Any]] | None:
        if not self.ended and self.operator.wake_at_ms() <= (now_ms := self.context.subtask.now_ms()):
            return iter(self.operator.on_clock(now_ms))
        if self._overtaken:
            return self._advance(*self._overtaken.popitem())
        count, is_full = len(self._inboxes), self.operator.is_full()
        self._waiting.switch(is_full)
        for offset in range(count):
            channel = (self._turn + offset) % count
            inbox = self._inboxes[channel]
            if (head := inbox.peek()) is not None and not (is_full and isinstance(head, Batch)):
                self._turn = channel + 1
                match inbox.take():
                    case Batch() as batch:
                        batch = self._held_back(batch, channel) or self._merged(batch, inbox.side)
                        self.rows_in += batch.size
                        self._hot_keys.look_at(batch, inbox.side)
                        self.context.expire_state()
                        return iter(self.operator.on_batch(batch, inbox.side))
                    case Barrier() as barrier:
                        return self._align(inbox, barrier)
                    case signal:
                        return self._advance(channel, signal)
        return None

    def _held_back(self, batch: Batch, channel: int) -> Batch | None:
        """The batch with stamps that no other channel is behind, if it needs such."""
        if not self._needs_holding_back(batch):
            return None
        return replace(batch, stamps=np.minimum(batch.watermarks(START_OF_TIME), self._valve.beside(channel)))

    def _needs_holding_back(self, batch: Batch) -> bool:
        return batch.stamps is not None and self.context.vertex.merges_stamps and len(self._inboxes) > 1

    def _merged(self, first: Batch, side: int) -> Batch:
        """Add the batches that wait on this side, since a shuffle leaves small ones."""
        batches, size = [first], first.size
        for channel, inbox in enumerate(self._inboxes):
            while inbox.side == side and (batch := self._next_batch(channel)) and size + batch.size <= BATCH_ROWS:
                if self._needs_holding_back(batch):
                    break
                inbox.take()
                batches.append(batch)
                size += batch.size
        return first.concat(batches)

    def _next_batch(self, channel: int) -> Batch | None:
        inbox = self._inboxes[channel]
        while isinstance(head := inbox.peek(), Watermark) and self.operator.overtakes_watermarks:
            self._overtaken[channel] = head
            inbox.take()
        return head if isinstance(head, Batch) else None

    def _align(self, inbox: Inbox, barrier: Barrier) -> Iterator[Element]:
        inbox.blocked = True
        if all(each.blocked for each in self._inboxes):
            for each in self._inboxes:
                each.blocked = False
            yield barrier

    def _advance(self, channel: int, signal: Watermark | Idle | EndOfInput) -> Iterator[Element]:
        if self.ended:
            return
        if isinstance(signal, EndOfInput):
            side = self._inboxes[channel].side
            self._open_channels[side] -= 1
            if not self._open_channels[side] and not self._had_ended:
                yield from self.operator.on_input_end(side)
        for merged in self._valve.update(channel, signal):
            if self.operator.makes_watermarks and not isinstance(merged, EndOfInput):
                continue
            if self.operator.bounds_watermark and isinstance(merged, Idle):
                continue
            if not isinstance(merged, Idle) and not self._had_ended:
                time_ms = merged.time_ms if isinstance(merged, Watermark) else END_OF_TIME
                self.context.watermark = time_ms
                yield from self.operator.on_watermark(time_ms)
            if isinstance(merged, EndOfInput):
                self.operator.close()
                self._functions.close()
            yield Watermark(self.operator.output_watermark(merged.time_ms)) if isinstance(merged, Watermark) else merged
