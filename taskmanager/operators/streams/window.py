"""Windows over a keyed stream."""

from __future__ import annotations

from typing import Any

from tailrace.common.batch import END_OF_TIME
from tailrace.common.errors import DataError
from tailrace.common.plan.streams import StreamWindow
from tailrace.common.streaming import assigners
from tailrace.common.streaming.contexts import TimeDomain
from tailrace.common.streaming.keys import user_key
from tailrace.common.streaming.records import detached
from tailrace.common.streaming.runtime import KeyedStateStore
from tailrace.common.streaming.store import Scope, Table
from tailrace.common.streaming.triggering import CONTINUE, TriggerContext, TriggerResult
from tailrace.common.streaming.triggers import EventTimeTrigger
from tailrace.common.streaming.windowing import Listing, Windowing
from tailrace.common.streaming.windows import Window, WindowContext
from tailrace.taskmanager.operators.base import Context, runs
from tailrace.taskmanager.operators.streams.merging import merging_windows
from tailrace.taskmanager.operators.streams.timed import Rows, TimedOperator

_NOTHING = object()


@runs(StreamWindow)
class Windows(TimedOperator):
    """A pane is one window of one key. The accumulators are kept by window, and then by key."""

    def __init__(self, op: StreamWindow, context: Context) -> None:
        self._pane = Scope()
        super().__init__(op, context, self._pane)
        spec: Windowing = self.function
        self._spec, self._assigner, self._trigger, self._aggregate = spec, spec.assigner, spec.trigger, spec.aggregate
        self._event_time = spec.assigner.is_event_time()
        self._merging = merging_windows(spec.assigner, self.store.table("merging windows"))
        self._accumulators = self.store.shelf("accumulators")
        self._pane_shelf = self.store.shelf("pane states", windowed=True)
        self._pane_states = KeyedStateStore(self._pane_shelf, context.subtask.now_ms, self._pane)
        self._trigger_context = TriggerContext(self.timers, self._pane_states, self.runtime.get_metrics_group())
        self._window_context: WindowContext[Any] = WindowContext(self.timers, self._pane_states, self.runtime)
        self._assigner_context = assigners.AssignerContext(self.runtime, context.subtask.now_ms)
        self._cleanups = self.timers.event_timers if self._event_time else self.timers.clock_timers
        self._open_by_slice: dict[int, list[Table]] = {}
        self._is_plain = (
            type(spec.assigner) in (assigners.TumblingEventTimeWindows, assigners.SlidingEventTimeWindows)
            and type(spec.trigger) is EventTimeTrigger
            and spec.assigner.size % spec.assigner.slide == 0  # type: ignore[attr-defined]
        )

    def process(self, rows: Rows, side: int) -> None:
        if self._is_plain:
            self._process_plain(rows)
        else:
            for row in rows:
                self._add(*row)

    def fire(self, time: int, entry: Any, domain: TimeDomain) -> None:
        key, window = entry
        if self._merging and not self._merging.holds(key, window):
            return
        self.scope.key, self._pane.key = key, entry
        self._open_by_slice.clear()
        by_event_time = domain is TimeDomain.EVENT_TIME
        on_time = self._trigger.on_event_time if by_event_time else self._trigger.on_processing_time
        self._obey(on_time(time, window, self._trigger_context), key, window, time if by_event_time else None)
        if by_event_time == self._event_time and time == self._cleanup_time(window):
            self._spec.function.clear(self._window_context)
            self._remove(key, window)
            if self._merging:
                self._merging.forget(key, window)

    def _process_plain(self, rows: Rows) -> None:
        """Where all of a record's panes exist and have not fired, the trigger has nothing to add: just accumulate."""
        assert isinstance(self._assigner, assigners.FixedWindows)
        slide, offset, add = self._assigner.slide, self._assigner.offset, self._aggregate.add
        open_by_slice, scope = self._open_by_slice, self.scope
        for value, key, time in rows:
            if time is None:
                raise assigners.no_timestamp()
            tables = open_by_slice.get((time - offset) // slide)
            if tables is None:
                self._add(value, key, time)
                self._note_if_open(time, (time - offset) // slide)
            elif key not in tables[0] or (len(tables) > 1 and any(key not in table for table in tables)):
                self._add(value, key, time)
            else:
                scope.key, table = key, tables[0]
                for other in tables[1:] if len(tables) > 1 else ():
                    other[key] = add(detached(value), other[key])
                table[key] = add(value, table[key])

    def _note_if_open(self, time: int, slice_number: int) -> None:
        """A timer fires when the first of these windows ends, and then the note is forgotten."""
        windows = self._assigner.assign_windows(None, time, self._assigner_context)
        if all(window.max_timestamp() > self.timers.watermark for window in windows):
            self._open_by_slice[slice_number] = [self._accumulators[window] for window in windows]

    def _add(self, value: Any, key: Any, time: Any) -> None:
        self.scope.key, taken = key, False
        windows = self._assigner.assign_windows(value, time, self._assigner_context)
        for window in windows:
            if self._merging:
                window = self._merge_in(key, window)
            cleanup_time = self._cleanup_time(window)
            if self._event_time and cleanup_time <= self.timers.watermark:
                if self._merging:
                    self._merging.forget(key, window)
                continue
            self._pane.key, taken = (key, window), True
            table = self._accumulators.get(window)
            if table is None:
                table = self._accumulators[window] = {}
            held = table.get(key, _NOTHING)
            if held is _NOTHING:
                held = self._aggregate.create_accumulator()
                if cleanup_time < END_OF_TIME:
                    self._cleanups.register(cleanup_time)
            table[key] = self._aggregate.add(detached(value) if len(windows) > 1 else value, held)
            result = self._trigger.on_element(value, time, window, self._trigger_context)
            if result is not CONTINUE:
                self._obey(result, key, window, time)
        if not taken and self._event_time and time + self._spec.lateness_ms <= self.timers.watermark:
            if self._spec.late_tag:
                self.output.emit([(self._spec.late_tag, value)], time)
            else:
                self.context.count_late_record(time, self.timers.watermark)

    def _obey(self, result: TriggerResult, key: Any, window: Window, time: int | None) -> None:
        """As in PyFlink, results get the time of the record or the timer that fired the window."""
        if not isinstance(result, TriggerResult):
            raise DataError(f"The trigger returned {result!r}, where a TriggerResult is wanted.")
        if result.is_fire() and (held := self._accumulators.get(window, {}).get(key, _NOTHING)) is not _NOTHING:
            inputs = self._aggregate.get_result(held)
            inputs = inputs if isinstance(self._aggregate, Listing) else [inputs]
            results = self._spec.function.evaluate(user_key(key), self._window_context, inputs)
            if results is not None:
                self.output.emit(results, time)
        if result.is_purge():
            self._take(key, window)

    def _cleanup_time(self, window: Window) -> int:
        return min(window.max_timestamp() + self._spec.lateness_ms * self._event_time, END_OF_TIME)

    def _take(self, key: Any, window: Window) -> Any:
        table = self._accumulators.get(window, {})
        held = table.pop(key, _NOTHING)
        if not table:
            self._accumulators.pop(window, None)
        return held

    def _remove(self, key: Any, window: Window) -> Any:
        """Remove the pane with its timers and state, and return its accumulator."""
        self._pane.key = (key, window)
        self._trigger.clear(window, self._trigger_context)
        self._cleanups.delete(self._cleanup_time(window))
        for table in self._pane_shelf.values():
            table.pop(self._pane.key, None)
        return self._take(key, window)

    def _merge_in(self, key: Any, new: Window) -> Any:
        """The window that `new` ends up in."""
        assert self._merging
        result, merges = self._merging.add(key, new)
        for others, merged in merges:
            self._pane.key, self._trigger_context.merging = (key, merged), [(key, other) for other in others]
            self._trigger.on_merge(merged, self._trigger_context)
            held = self._take(key, merged)
            for other in others:
                if (part := self._remove(key, other)) is not _NOTHING:
                    held = part if held is _NOTHING else self._aggregate.merge(held, part)
            self._pane.key = (key, merged)
            self._cleanups.register(self._cleanup_time(merged))
            if held is not _NOTHING:
                self._accumulators.setdefault(merged, {})[key] = held
        return result
