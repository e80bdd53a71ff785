"""Reading topics as a stream. Each record has the timestamp of its message."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from tailrace.common import datatypes as t
from tailrace.common.connectors import source_of
from tailrace.common.connectors.kafka import settings
from tailrace.common.expressions import Call, Column, Expr, literal
from tailrace.common.functions import call
from tailrace.common.plan.node import Field, Node, Time
from tailrace.common.plan.tables import Scan, TableSpec, Watermark
from tailrace.common.row import make_row
from tailrace.common.serialization import DeserializationSchema
from tailrace.common.streaming.columns import fields_for
from tailrace.common.streaming.functions import method_of, takes_two
from tailrace.common.typeinfo import RowTypeInfo
from tailrace.common.udf.declaration import UserFunction
from tailrace.common.user_code import name_of, ship
from tailrace.common.watermark_strategy import WatermarkStrategy, timestamp_of
from tailrace.datastream.connectors.base import Source
from tailrace.datastream.connectors.kafka.builder import OptionsBuilder, missing
from tailrace.datastream.connectors.kafka.offsets import KafkaOffsetsInitializer, KafkaTopicPartition
from tailrace.datastream.stream import DataStream
from tailrace.datastream.stream_execution_environment import StreamExecutionEnvironment
from tailrace.datastream.tables import stream_of


@dataclass(frozen=True, repr=False)
class KafkaSource(Source):
    _options: dict[str, str]
    _schema: DeserializationSchema

    @staticmethod
    def builder() -> KafkaSourceBuilder:
        return KafkaSourceBuilder()

    def stream(self, env: StreamExecutionEnvironment) -> DataStream:
        return self._stream(env, None, None)

    def stream_with_watermarks(self, env: StreamExecutionEnvironment, strategy: WatermarkStrategy) -> DataStream | None:
        """A bounded read needs none: as with several files, its watermark waits for its end."""
        if strategy.delay_ms is None or settings.BOUNDED.name in self._options:
            return None
        idle = {settings.IDLE_TIMEOUT.name: str(strategy.idle_timeout_ms)}
        return replace(self, _options=self._options | idle)._stream(env, strategy.assigner, strategy.delay_ms)

    def _stream(self, env: StreamExecutionEnvironment, assigner: object, delay_ms: int | None) -> DataStream:
        type_info, options = self._schema.type_info, self._options | self._schema.table_options("value")
        fields, topics = fields_for(type_info), options.get(settings.TOPIC.name) or options[settings.PATTERN.name]
        table = TableSpec(f"Kafka {topics}", tuple(fields), tuple(options.items()))
        bounded = source_of(table, env._program.session.binder().config).bounded

        columns, rowtime = [Column(index, field.type) for index, field in enumerate(fields)], len(fields)
        millis: Expr = Column(rowtime, t.BIGINT)
        if assigner:
            names = type_info.get_field_names() if isinstance(type_info, RowTypeInfo) else None
            millis = _assigned(assigner, names, [*columns, millis])
        time, watermark = call("TO_TIMESTAMP_LTZ", millis, literal(3, t.INT)), None
        if delay_ms is not None:
            delay = literal(delay_ms + 1, t.INTERVAL_MILLIS)
            watermark = Watermark(rowtime, call("-", Column(rowtime, time.type), delay))
        scan = Scan(table, (*range(rowtime), "timestamp-millis"), (*columns, time), watermark, "append", bounded)
        node = Node(scan, (), (*fields, Field("timestamp", time.type, Time.ROWTIME if watermark else None)))
        details: dict[str, Any] = {"columns": tuple(range(rowtime)), "rowtime": rowtime, "periodic": True}
        return stream_of(env, node, type_info, "KafkaSource", unordered=bounded, **details)


def _assigned(assigner: object, names: list[str] | None, args: Sequence[Expr]) -> Expr:
    """The assigner runs inside the scan, where it is known which partition a record came from."""
    assign, name = method_of(assigner, "extract_timestamp"), f"Timestamps {name_of(assigner)}"
    code = ship(functools.partial(_time_of, assign, takes_two(assign), names), name)
    return Call(f"`{name}`", tuple(args), t.BIGINT, "", UserFunction(name, "scalar", code, t.BIGINT))


def _time_of(assign: Callable[..., Any], wants_earlier_time: bool, names: list[str] | None, *fields: Any) -> int:
    record = make_row(list(fields[:-1]), names) if names else fields[0]
    time = assign(record, fields[-1]) if wants_earlier_time else assign(record)
    return time if type(time) is int else timestamp_of(time)


class KafkaSourceBuilder(OptionsBuilder):
    def __init__(self) -> None:
        super().__init__()
        self._start, self._stop = KafkaOffsetsInitializer.earliest().for_start(), dict[str, str]()
        self._schema: DeserializationSchema | None = None

    def set_group_id(self, group_id: str) -> Self:
        return self.set_property("group.id", group_id)

    def set_client_id_prefix(self, prefix: str) -> Self:
        return self.set_property("client.id", prefix)

    def set_property(self, key: str, value: str) -> Self:
        if key == "partition.discovery.interval.ms":
            return self._set({settings.DISCOVERY.name: "0" if str(value).startswith("-") else str(value)})
        return super().set_property(key, value)

    def set_topics(self, *topics: str) -> Self:
        return self._set({settings.TOPIC.name: ";".join(topics)})

    def set_topic_pattern(self, topic_pattern: str) -> Self:
        return self._set({settings.PATTERN.name: topic_pattern})

    def set_partitions(self, partitions: Iterable[KafkaTopicPartition]) -> Self:
        listed = sorted(partitions)
        self.set_topics(*dict.fromkeys(each.topic for each in listed))
        return self._set({settings.PARTITIONS.name: ";".join(f"{topic}:{number}" for topic, number in listed)})

    def set_starting_offsets(self, starting_offsets_initializer: KafkaOffsetsInitializer) -> Self:
        self._start = starting_offsets_initializer.for_start()
        return self

    def set_bounded(self, stopping_offsets_initializer: KafkaOffsetsInitializer) -> Self:
        self._stop = stopping_offsets_initializer.for_stop()
        return self

    set_unbounded = set_bounded

    def set_value_only_deserializer(self, deserialization_schema: DeserializationSchema) -> Self:
        self._schema = deserialization_schema
        return self

    def build(self) -> KafkaSource:
        options = self._start | self._stop | self._built_options()
        if not {settings.TOPIC.name, settings.PATTERN.name} & options.keys():
            raise missing("set_topics(...), set_topic_pattern(...) or set_partitions(...)")
        if not isinstance(self._schema, DeserializationSchema):
            raise missing("set_value_only_deserializer(...) with a schema, such as SimpleStringSchema()")
        return KafkaSource(options, self._schema)
