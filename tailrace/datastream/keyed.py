"""A stream whose records are grouped by key."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tailrace.common.errors import SqlError
from tailrace.common.plan.streams import StreamReduce
from tailrace.common.streaming.assigners import CountSlidingWindowAssigner, WindowAssigner
from tailrace.common.streaming.field_reducers import choosing, combining
from tailrace.common.streaming.functions import ReduceFunction, method_of
from tailrace.common.user_code import name_of
from tailrace.datastream.stream import DataStream
from tailrace.datastream.windowed import WindowedStream

if TYPE_CHECKING:
    from tailrace.datastream.joins import IntervalJoin


class KeyedStream(DataStream):
    """Functions on it can keep state and set timers for each key. A field is given by its position or its name."""

    def reduce(self, func: ReduceFunction | Callable[[Any, Any], Any]) -> DataStream:
        """Emit the key's running result after each record."""
        method_of(func, "reduce")
        return self._reduce(f"Reduce {name_of(func)}", func)

    def sum(self, position_to_sum: int | str = 0) -> DataStream:
        """The other fields stay those of the key's first record, as with `min` and `max`."""
        return self._reduce("Sum", combining(position_to_sum, operator.add))

    def min(self, position_to_min: int | str = 0) -> DataStream:
        return self._reduce("Min", combining(position_to_min, min))

    def max(self, position_to_max: int | str = 0) -> DataStream:
        return self._reduce("Max", combining(position_to_max, max))

    def min_by(self, position_to_min_by: int | str = 0) -> DataStream:
        """The whole record with the least value so far; of equals, the first."""
        return self._reduce("MinBy", choosing(position_to_min_by, operator.lt))

    def max_by(self, position_to_max_by: int | str = 0) -> DataStream:
        return self._reduce("MaxBy", choosing(position_to_max_by, operator.gt))

    def window(self, window_assigner: WindowAssigner[Any, Any]) -> WindowedStream:
        return WindowedStream(self, window_assigner)

    def count_window(self, size: int, slide: int = 0) -> WindowedStream:
        return self.window(CountSlidingWindowAssigner(size, slide or size))

    def interval_join(self, other: KeyedStream) -> IntervalJoin:
        """As in `a.interval_join(b).between(Duration.of_seconds(-5), Duration.of_seconds(5)).process(function)`."""
        from tailrace.datastream.joins import IntervalJoin

        if not isinstance(other, KeyedStream):
            raise SqlError("interval_join takes two keyed streams.", "Call key_by on the second one too.")
        return IntervalJoin(self, other)

    def _reduce(self, name: str, function: object) -> DataStream:
        return self._then(StreamReduce, name, function, self._declared, self._inferred, only_final=False)
