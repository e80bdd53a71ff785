"""Joins of two streams, which Flink offers only in Java."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from tailrace.common.errors import SqlError
from tailrace.common.plan.streams import StreamIntervalJoin, StreamMap
from tailrace.common.streaming import process_functions as p
from tailrace.common.streaming.assigners import WindowAssigner
from tailrace.common.streaming.functions import Results, method_of
from tailrace.common.streaming.hints import type_of_result
from tailrace.common.streaming.output_tag import OutputTag
from tailrace.common.streaming.triggering import Trigger
from tailrace.common.streaming.windowing import CoGrouping, IntervalJoining, Pairing
from tailrace.common.time import Length, millis
from tailrace.common.user_code import name_of
from tailrace.datastream.connected import side_by_side
from tailrace.datastream.stream import DataStream, MaybeType, Selector
from tailrace.datastream.windowed import WindowedStream


class IntervalJoin:
    """Pairs records of one key whose event times are close. Late records are counted and dropped, or set aside."""

    def __init__(self, left: DataStream, right: DataStream) -> None:
        self._both = side_by_side(left, right)
        self._bounds_ms: tuple[int, int] | None = None
        self._lower_exclusive = self._upper_exclusive = False
        self._late_tags: list[OutputTag | None] = [None, None]

    def in_event_time(self) -> Self:
        return self

    def between(self, lower_bound: Length, upper_bound: Length) -> Self:
        """How much later than the left record the right one may be. Both bounds are included."""
        lower, upper = self._bounds_ms = millis(lower_bound, "The lower bound"), millis(upper_bound, "The upper bound")
        if lower > upper:
            raise SqlError(f"The lower bound, {lower} ms, is above the upper bound, {upper} ms.")
        return self

    def lower_bound_exclusive(self) -> Self:
        self._lower_exclusive = True
        return self

    def upper_bound_exclusive(self) -> Self:
        self._upper_exclusive = True
        return self

    def side_output_left_late_data(self, output_tag: OutputTag) -> Self:
        self._late_tags[0] = output_tag
        return self

    def side_output_right_late_data(self, output_tag: OutputTag) -> Self:
        self._late_tags[1] = output_tag
        return self

    def process(
        self, func: p.ProcessJoinFunction | Callable[..., Results], output_type: MaybeType = None
    ) -> DataStream:
        if self._bounds_ms is None:
            raise SqlError("The interval join has no bounds.", "Call between(lower_bound, upper_bound) before process.")
        joining = IntervalJoining(func, self._late_tags)
        return self._both._then(
            StreamIntervalJoin,
            f"IntervalJoin {name_of(func)}",
            joining,
            output_type,
            type_of_result(joining.join, many=True),
            lower_ms=self._bounds_ms[0] + self._lower_exclusive,
            upper_ms=self._bounds_ms[1] - self._upper_exclusive,
        )


class _WindowedPair:
    """The streams are united as triples of a side, a key and a record, and then windowed like any other."""

    def __init__(self, first: DataStream, second: DataStream) -> None:
        self._streams = [first, second]
        self._keyed: dict[int, DataStream] = {}
        self._windowed: WindowedStream | None = None

    def where(self, key_selector: Selector, key_type: MaybeType = None) -> Self:
        return self._key(0, key_selector)

    def equal_to(self, key_selector: Selector, key_type: MaybeType = None) -> Self:
        return self._key(1, key_selector)

    def window(self, assigner: WindowAssigner[Any, Any]) -> Self:
        if len(self._keyed) < 2:
            raise SqlError("Both streams need a key.", "Call where(...) and equal_to(...) before window.")
        self._windowed = self._keyed[0].union(self._keyed[1]).key_by(lambda triple: triple[1]).window(assigner)
        return self

    def trigger(self, trigger: Trigger[Any, Any]) -> Self:
        self._windows().trigger(trigger)
        return self

    def allowed_lateness(self, time_ms: Length) -> Self:
        self._windows().allowed_lateness(time_ms)
        return self

    def _key(self, side: int, selector: Selector) -> Self:
        key_of, name = method_of(selector, "get_key"), f"KeyBy {name_of(selector)}"
        self._keyed[side] = self._streams[side]._then(
            StreamMap, name, lambda value: (side, key_of(value), value), stays=True, result="record"
        )
        return self

    def _windows(self) -> WindowedStream:
        if self._windowed is None:
            raise SqlError("The streams have no windows.", "Call window(...) after equal_to.")
        return self._windowed

    def _apply(self, verb: str, function: CoGrouping, output_type: MaybeType) -> DataStream:
        result = self._windows().apply(function, output_type).name(f"{verb} {name_of(function.function)}")
        result._inferred = type_of_result(function.method, many=function.gives_many)
        return result


class CoGroupedStreams(_WindowedPair):
    def apply(self, function: p.CoGroupFunction | Callable[..., Results], output_type: MaybeType = None) -> DataStream:
        return self._apply("CoGroup", CoGrouping(function), output_type)


class JoinedStreams(_WindowedPair):
    def apply(
        self, function: p.JoinFunction | p.FlatJoinFunction | Callable[[Any, Any], Any], output_type: MaybeType = None
    ) -> DataStream:
        """It is called for each pair in a window. A FlatJoinFunction or a generator may give any number of results."""
        return self._apply("Join", Pairing(function), output_type)
