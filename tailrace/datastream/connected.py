"""Two streams that one function reads."""

from __future__ import annotations

from tailrace.common.errors import SqlError
from tailrace.common.streaming import process_functions as p
from tailrace.common.streaming.functions import CoFlatMapFunction, CoMapFunction
from tailrace.common.user_code import name_of
from tailrace.datastream.keyed import KeyedStream
from tailrace.datastream.stream import DataStream, MaybeType, Selector, outlets_of


def side_by_side(first: DataStream, second: DataStream) -> DataStream:
    """For a step with two inputs to follow."""
    outlets = outlets_of(first, second)
    return first._through([each.changed(side=int(at >= len(first._outlets))) for at, each in enumerate(outlets)])


class ConnectedStreams:
    def __init__(self, stream1: DataStream, stream2: DataStream) -> None:
        self.stream1 = stream1
        self.stream2 = stream2

    def key_by(self, key_selector1: Selector, key_selector2: Selector, key_type: MaybeType = None) -> ConnectedStreams:
        return ConnectedStreams(
            self.stream1.key_by(key_selector1, key_type), self.stream2.key_by(key_selector2, key_type)
        )

    def map(self, func: CoMapFunction, output_type: MaybeType = None) -> DataStream:
        return self._both()._process("CoMap", func, ["map1", "map2"], output_type)

    def flat_map(self, func: CoFlatMapFunction, output_type: MaybeType = None) -> DataStream:
        return self._both()._process("CoFlatMap", func, ["flat_map1", "flat_map2"], output_type)

    def process(
        self, func: p.CoProcessFunction | p.KeyedCoProcessFunction, output_type: MaybeType = None
    ) -> DataStream:
        if isinstance(func, p.KeyedCoProcessFunction) and not isinstance(self.stream1, KeyedStream):
            raise SqlError(f"{name_of(func)} is a KeyedCoProcessFunction.", "Call key_by before process.")
        return self._both()._process("CoProcess", func, ["process_element1", "process_element2"], output_type)

    def _both(self) -> DataStream:
        if isinstance(self.stream1, KeyedStream) and not isinstance(self.stream2, KeyedStream):
            raise SqlError(
                "Only the first of the connected streams is keyed.",
                "Call key_by on both, or broadcast the second with a MapStateDescriptor.",
            )
        return side_by_side(self.stream1, self.stream2)


class BroadcastStream:
    """Every subtask of the step that it is connected to gets all of its records."""

    def __init__(self, input_stream: DataStream) -> None:
        self.input_stream = input_stream


class BroadcastConnectedStream:
    def __init__(self, non_broadcast_stream: DataStream, broadcast_stream: BroadcastStream) -> None:
        self.non_broadcast_stream = non_broadcast_stream
        self.broadcast_stream = broadcast_stream

    def process(self, func: p.BaseBroadcastProcessFunction, output_type: MaybeType = None) -> DataStream:
        if isinstance(func, p.KeyedBroadcastProcessFunction) and not isinstance(self.non_broadcast_stream, KeyedStream):
            raise SqlError(f"{name_of(func)} is a KeyedBroadcastProcessFunction.", "Call key_by before connect.")
        both = side_by_side(self.non_broadcast_stream, self.broadcast_stream.input_stream)
        return both._process("BroadcastProcess", func, ["process_element", "process_broadcast_element"], output_type)
