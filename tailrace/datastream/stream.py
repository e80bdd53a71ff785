"""A stream of Python objects, and what can be done with it."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, overload

from tailrace.common import typeinfo
from tailrace.common.errors import SqlError
from tailrace.common.plan import streams as ops
from tailrace.common.streaming import functions as f
from tailrace.common.streaming.assigners import WindowAssigner
from tailrace.common.streaming.descriptors import MapStateDescriptor
from tailrace.common.streaming.endpoints import SinkFunction
from tailrace.common.streaming.hints import type_of_result
from tailrace.common.streaming.output_tag import OutputTag
from tailrace.common.streaming.process_functions import KeyedProcessFunction, ProcessFunction
from tailrace.common.streaming.singles import each_single, to_single
from tailrace.common.typeinfo import ANY, TypeInformation
from tailrace.common.user_code import name_of, ship
from tailrace.common.watermark_strategy import WatermarkStrategy
from tailrace.datastream.connectors.base import Sink
from tailrace.datastream.settings import DataStreamSink
from tailrace.datastream.steps import Outlet
from tailrace.datastream.stream_base import MaybeType as MaybeType
from tailrace.datastream.stream_base import StreamBase

if TYPE_CHECKING:
    from tailrace.datastream.connected import BroadcastConnectedStream, BroadcastStream, ConnectedStreams
    from tailrace.datastream.joins import CoGroupedStreams, JoinedStreams
    from tailrace.datastream.keyed import KeyedStream
    from tailrace.datastream.windowed import AllWindowedStream

Selector: TypeAlias = f.KeySelector | Callable[[Any], Any]


class DataStream(StreamBase):
    """Where a step declares an `output_type`, its results are checked against it. Without one, they may be anything."""

    def map(self, func: f.MapFunction | Callable[[Any], Any], output_type: MaybeType = None) -> DataStream:
        if isinstance(func, f.Function):
            return self._process("Map", func, ["map"], output_type)
        inferred = type_of_result(f.method_of(func, "map"))
        return self._then(ops.StreamMap, f"Map {name_of(func)}", func, output_type, inferred, result="record")

    def flat_map(
        self, func: f.FlatMapFunction | Callable[[Any], f.Results], output_type: MaybeType = None
    ) -> DataStream:
        return self._process("FlatMap", func, ["flat_map"], output_type)

    def filter(self, func: f.FilterFunction | Callable[[Any], Any]) -> DataStream:
        if isinstance(func, f.Function):
            return self._of_same_type(self._process("Filter", func, ["filter"], None))
        f.method_of(func, "filter")
        return self._of_same_type(self._then(ops.StreamMap, f"Filter {name_of(func)}", func, result="verdict"))

    def process(
        self, func: ProcessFunction | KeyedProcessFunction | Callable[..., f.Results], output_type: MaybeType = None
    ) -> DataStream:
        if isinstance(func, KeyedProcessFunction) and self._outlets[0].inlet.dealing != "by key":
            raise SqlError(f"{name_of(func)} is a KeyedProcessFunction.", "Call key_by before process.")
        return self._process("Process", func, ["process_element"], output_type)

    def project(self, *field_indexes: int) -> DataStream:
        own = self.get_type()
        if not isinstance(own, typeinfo.TupleTypeInfo):
            raise SqlError(f"project takes a stream of tuples, not of {own}.")
        if not field_indexes or not set(field_indexes) <= set(range(len(types := own.get_field_types()))):
            raise SqlError(f"{own} has no fields {list(field_indexes)}.")
        picked = typeinfo.TupleTypeInfo([types[index] for index in field_indexes])
        pick = operator.itemgetter(*field_indexes) if len(field_indexes) > 1 else lambda it: (it[field_indexes[0]],)
        return self._then(ops.StreamMap, "Project", pick, None if self._declared == ANY else picked, result="record")

    def assign_timestamps_and_watermarks(self, watermark_strategy: WatermarkStrategy) -> DataStream:
        if not isinstance(watermark_strategy, WatermarkStrategy):
            raise SqlError(f"This call takes a WatermarkStrategy, not {watermark_strategy!r}.")
        name = f"Timestamps {name_of(watermark_strategy.assigner)}" if watermark_strategy.assigner else "Timestamps"
        periodic = not all(outlet.step.unordered for outlet in self._outlets)
        timed = self._with_singles()._then(
            ops.StreamTimestamps, name, watermark_strategy, stays=True, periodic=periodic
        )
        return self._of_same_type(timed)

    def assign_ascending_timestamps(self, extractor: Callable[[Any], int]) -> DataStream:
        strategy = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(extractor)
        return self.assign_timestamps_and_watermarks(strategy)

    def get_side_output(self, output_tag: OutputTag) -> DataStream:
        step = self._own_step("get_side_output")
        side = self._through([Outlet(step).changed(tag=output_tag.tag_id)])
        side._declared, side._inferred = output_tag.type_info, ANY
        return side

    def key_by(self, key_selector: Selector, key_type: MaybeType = None) -> KeyedStream:
        from tailrace.datastream.keyed import KeyedStream

        return self._through(self._with_singles()._with_keys(key_selector, key_type, dealing="by key"), KeyedStream)  # type: ignore[return-value]

    def window_all(self, window_assigner: WindowAssigner[Any, Any]) -> AllWindowedStream:
        from tailrace.datastream.windowed import AllWindowedStream

        return AllWindowedStream(self.key_by(f.NullByteKeySelector()), window_assigner)

    def union(self, *streams: DataStream) -> DataStream:
        united = self._through(
            [
                outlet.changed(dealing="local") if outlet.inlet.dealing == "by key" else outlet
                for outlet in outlets_of(self, *streams)
            ]
        )
        if any(stream._declared != self._declared for stream in streams):
            united._declared = united._inferred = ANY
        return united

    @overload
    def connect(self, ds: DataStream) -> ConnectedStreams: ...

    @overload
    def connect(self, ds: BroadcastStream) -> BroadcastConnectedStream: ...

    def connect(self, ds: DataStream | BroadcastStream) -> ConnectedStreams | BroadcastConnectedStream:
        from tailrace.datastream.connected import BroadcastConnectedStream, BroadcastStream, ConnectedStreams

        return BroadcastConnectedStream(self, ds) if isinstance(ds, BroadcastStream) else ConnectedStreams(self, ds)

    def join(self, other: DataStream) -> JoinedStreams:
        """As in `a.join(b).where(key_of_a).equal_to(key_of_b).window(assigner).apply(function)`."""
        from tailrace.datastream.joins import JoinedStreams

        return JoinedStreams(self, other)

    def co_group(self, other: DataStream) -> CoGroupedStreams:
        """Like `join`, but the function gets all records of a key and window at once."""
        from tailrace.datastream.joins import CoGroupedStreams

        return CoGroupedStreams(self, other)

    def rebalance(self) -> DataStream:
        """Deal the records to the next step's subtasks in turn."""
        return self._dealt("in turn")

    shuffle = rescale = rebalance

    def forward(self) -> DataStream:
        return self._dealt("local")

    def global_(self) -> DataStream:
        """Send every record to the next step's first subtask."""
        return self._dealt("to first")

    @overload
    def broadcast(self) -> DataStream: ...

    @overload
    def broadcast(
        self, broadcast_state_descriptor: MapStateDescriptor, *others: MapStateDescriptor
    ) -> BroadcastStream: ...

    def broadcast(
        self, broadcast_state_descriptor: MapStateDescriptor | None = None, *others: MapStateDescriptor
    ) -> DataStream | BroadcastStream:
        from tailrace.datastream.connected import BroadcastStream

        return BroadcastStream(self._dealt("to all")) if broadcast_state_descriptor else self._dealt("to all")

    def partition_custom(
        self, partitioner: f.Partitioner | Callable[[Any, int], int], key_selector: Selector
    ) -> DataStream:
        code = ship(f.method_of(partitioner, "partition"), f"Partitioner {name_of(partitioner)}")
        return self._through(self._with_keys(key_selector, None, dealing="by partitioner", partitioner=code))

    def sink_to(self, sink: Sink | SinkFunction) -> DataStreamSink:
        return sink.consume(self) if isinstance(sink, Sink) else self.add_sink(sink)

    def _then(
        self,
        kind: type[ops.StreamOp],
        name: str,
        function: object,
        declared: MaybeType = None,
        inferred: TypeInformation = ANY,
        **details: Any,
    ) -> DataStream:
        step = self._env._program.step(kind, name, self._outlets, function, declared, **details)
        return DataStream(self._env, step, declared, inferred)

    def _process(self, verb: str, function: object, methods: Sequence[str], declared: MaybeType) -> DataStream:
        first, *_ = (f.method_of(function, method, plain=len(methods) == 1) for method in methods)
        inferred = type_of_result(first, many=not methods[0].startswith("map"))
        name = f"{verb} {name_of(function)}"
        return self._then(ops.StreamProcess, name, function, declared, inferred, methods=tuple(methods))

    def _with_singles(self) -> DataStream:
        """With each FLOAT cut down to 32 bits."""
        if not (cut := each_single(self._declared, to_single)):
            return self
        add = self._env._program.step
        steps = (add(ops.StreamMap, "Floats", [each], cut, stays=True, result="record") for each in self._outlets)
        return self._through(list(map(Outlet, steps)))

    def _of_same_type(self, stream: DataStream) -> DataStream:
        stream._declared, stream._inferred = self._declared, self._inferred
        return stream

    def _through(self, outlets: list[Outlet], kind: type[DataStream] | None = None) -> DataStream:
        """A stream of the same type that has no step of its own."""
        stream = copy.copy(self)
        stream.__class__, stream._step, stream._outlets = kind or DataStream, None, outlets
        return stream

    def _dealt(self, dealing: ops.Dealing) -> DataStream:
        return self._through([outlet.changed(dealing=dealing, partitioner=None) for outlet in self._outlets])

    def _with_keys(self, selector: Selector, key_type: MaybeType, **inlet: Any) -> list[Outlet]:
        """Each part of a union finds its keys where it is, so that its records stay in order."""
        f.method_of(selector, "get_key")
        name, add = f"KeyBy {name_of(selector)}", self._env._program.step
        steps = (add(ops.StreamMap, name, [each], selector, key_type, True, result="key") for each in self._outlets)
        return [Outlet(step).changed(**inlet) for step in steps]


def outlets_of(*streams: DataStream) -> list[Outlet]:
    for stream in streams:
        if not isinstance(stream, DataStream):
            raise SqlError(f"A DataStream is wanted here, not {stream!r}.")
        if stream._env is not streams[0]._env:
            raise SqlError("These streams belong to different environments.")
    return [outlet for stream in streams for outlet in stream._outlets]
