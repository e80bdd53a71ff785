"""A stream that is cut into windows."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from tailrace.common.errors import SqlError
from tailrace.common.plan.streams import StreamWindow
from tailrace.common.streaming.assigners import MergingWindowAssigner, WindowAssigner
from tailrace.common.streaming.field_reducers import choosing, combining
from tailrace.common.streaming.functions import AggregateFunction, Function, ReduceFunction, Results, method_of
from tailrace.common.streaming.hints import type_of_result
from tailrace.common.streaming.output_tag import OutputTag
from tailrace.common.streaming.triggering import Trigger
from tailrace.common.streaming.windowing import Evaluating, Listing, Reducing, Windowing
from tailrace.common.time import Length, millis
from tailrace.common.typeinfo import ANY, TypeInformation
from tailrace.common.user_code import name_of
from tailrace.datastream.stream import DataStream, MaybeType

if TYPE_CHECKING:
    from tailrace.datastream.stream_execution_environment import StreamExecutionEnvironment

_WindowFunction: TypeAlias = Function | Callable[..., Results]


class WindowedStream:
    """`reduce` and `aggregate` keep one value for each window, where `apply` and `process` keep all of its records."""

    _keyed = True

    def __init__(self, keyed_stream: DataStream, window_assigner: WindowAssigner[Any, Any]) -> None:
        if not isinstance(window_assigner, WindowAssigner):
            raise SqlError(
                f"{window_assigner!r} is not a window assigner.", "Use one such as TumblingEventTimeWindows.of(...)."
            )
        self._stream = keyed_stream
        self._assigner = window_assigner
        self._trigger = window_assigner.get_default_trigger(keyed_stream.get_execution_environment())
        self._lateness_ms = 0
        self._late_tag: OutputTag | None = None

    def get_execution_environment(self) -> StreamExecutionEnvironment:
        return self._stream.get_execution_environment()

    def get_input_type(self) -> TypeInformation:
        return self._stream.get_type()

    def trigger(self, trigger: Trigger[Any, Any]) -> Self:
        if not isinstance(trigger, Trigger):
            raise SqlError(f"{trigger!r} is not a Trigger.")
        if isinstance(self._assigner, MergingWindowAssigner) and not trigger.can_merge():
            raise SqlError(
                f"These windows merge, but {name_of(trigger)} cannot.", "Give it `can_merge` and `on_merge`."
            )
        self._trigger = trigger
        return self

    def allowed_lateness(self, time_ms: Length) -> Self:
        """Keep each window this much longer. A record that comes meanwhile fires it again."""
        self._lateness_ms = millis(time_ms, "The allowed lateness", least=0)
        return self

    def side_output_late_data(self, output_tag: OutputTag) -> Self:
        """Records that come too late even for that go to this side output, instead of being counted and dropped."""
        self._late_tag = output_tag
        return self

    def reduce(
        self,
        reduce_function: ReduceFunction | Callable[[Any, Any], Any],
        window_function: _WindowFunction | None = None,
        output_type: MaybeType = None,
    ) -> DataStream:
        declared = output_type or (None if window_function else self._stream._declared)
        return self._finish(
            reduce_function, Reducing(reduce_function), window_function, declared, self.get_input_type()
        )

    def aggregate(
        self,
        aggregate_function: AggregateFunction,
        window_function: _WindowFunction | None = None,
        accumulator_type: MaybeType = None,
        output_type: MaybeType = None,
    ) -> DataStream:
        inferred = type_of_result(method_of(aggregate_function, "get_result", plain=False))
        return self._finish(aggregate_function, aggregate_function, window_function, output_type, inferred)

    def apply(self, window_function: _WindowFunction, output_type: MaybeType = None) -> DataStream:
        return self._finish(None, Listing(), window_function, output_type)

    def process(self, process_window_function: _WindowFunction, output_type: MaybeType = None) -> DataStream:
        method_of(process_window_function, "process", plain=False)
        return self.apply(process_window_function, output_type)

    def sum(self, position_to_sum: int | str = 0) -> DataStream:
        return self.reduce(combining(position_to_sum, operator.add))

    def min(self, position_to_min: int | str = 0) -> DataStream:
        return self.reduce(combining(position_to_min, min))

    def max(self, position_to_max: int | str = 0) -> DataStream:
        return self.reduce(combining(position_to_max, max))

    def min_by(self, position_to_min_by: int | str = 0) -> DataStream:
        return self.reduce(choosing(position_to_min_by, operator.lt))

    def max_by(self, position_to_max_by: int | str = 0) -> DataStream:
        return self.reduce(choosing(position_to_max_by, operator.gt))

    def _finish(
        self,
        folding: object,
        aggregate: AggregateFunction,
        function: _WindowFunction | None,
        declared: MaybeType,
        inferred: TypeInformation = ANY,
    ) -> DataStream:
        evaluating = Evaluating(function, self._keyed)
        spec = Windowing(self._assigner, self._trigger, self._lateness_ms, self._late_tag, aggregate, evaluating)
        name = "Window " + ", ".join(name_of(each) for each in (folding, function) if each is not None)
        inferred = type_of_result(evaluating.method, many=True) if evaluating.method else inferred
        result = self._stream._then(StreamWindow, name, spec, declared, inferred)
        return result if self._keyed else result.force_non_parallel()


class AllWindowedStream(WindowedStream):
    """Windows over all records, in one subtask."""

    _keyed = False
