"""Writing a stream to topics. Each message has the timestamp of its record, if that has one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from tailrace.common import datatypes as t
from tailrace.common.connectors import sink_of
from tailrace.common.connectors.kafka import settings
from tailrace.common.expressions import literal
from tailrace.common.functions import call
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.rowwise import project
from tailrace.common.plan.streams import StreamMap
from tailrace.common.plan.tables import TableSpec, Write
from tailrace.common.serialization import SerializationSchema
from tailrace.common.streaming.columns import fields_for
from tailrace.common.streaming.functions import method_of
from tailrace.common.typeinfo import RowTypeInfo, TypeInformation, Types
from tailrace.datastream.connectors.base import DeliveryGuarantee, Sink
from tailrace.datastream.connectors.kafka.builder import OptionsBuilder, missing
from tailrace.datastream.settings import DataStreamSink
from tailrace.datastream.stream import DataStream
from tailrace.datastream.tables import write_to

_KEY_PREFIX = "key:"
_TIME = t.timestamp_ltz(3)
_YEAR_10000_MS = 253_402_300_800_000


class KafkaTopicSelector(ABC):
    @abstractmethod
    def apply(self, data: Any) -> str: ...


@dataclass
class KafkaRecordSerializationSchema:
    """The key and the value are both made from the whole record. It is its own builder."""

    _topic: str = ""
    _selector: Callable[[Any], str] | None = None
    _key: SerializationSchema | None = None
    _value: SerializationSchema | None = None

    @staticmethod
    def builder() -> KafkaRecordSerializationSchema:
        return KafkaRecordSerializationSchema()

    def set_topic(self, topic: str) -> Self:
        self._topic, self._selector = topic, None
        return self

    def set_topic_selector(self, topic_selector: Callable[[Any], str] | KafkaTopicSelector) -> Self:
        self._topic, self._selector = "", method_of(topic_selector, "apply")
        return self

    def set_key_serialization_schema(self, key_serialization_schema: SerializationSchema) -> Self:
        self._key = key_serialization_schema
        return self

    def set_value_serialization_schema(self, value_serialization_schema: SerializationSchema) -> Self:
        self._value = value_serialization_schema
        return self

    def build(self) -> Self:
        if not (self._topic or self._selector):
            raise missing("set_topic(...) or set_topic_selector(...)")
        if not isinstance(self._value, SerializationSchema) or not isinstance(self._key, SerializationSchema | None):
            raise missing("set_value_serialization_schema(...) with a schema, such as SimpleStringSchema()")
        return replace(self)


KafkaRecordSerializationSchemaBuilder = KafkaRecordSerializationSchema


@dataclass(frozen=True, repr=False)
class KafkaSink(Sink):
    _options: dict[str, str]
    _records: KafkaRecordSerializationSchema

    @staticmethod
    def builder() -> KafkaSinkBuilder:
        return KafkaSinkBuilder()

    def consume(self, stream: DataStream) -> DataStreamSink:
        records = self._records
        topic, selector, key, value = records._topic, records._selector, records._key, records._value
        assert value is not None
        options = self._options | value.table_options("value")
        options |= {settings.PATTERN.name: ".*"} if selector else {settings.TOPIC.name: topic}
        parts: list[tuple[Callable[[Any], Any], TypeInformation]] = [(value.select, value.type_info)]
        columns = fields_for(value.type_info)
        if key:
            parts.append((key.select, key.type_info))
            key_columns = [Field(_KEY_PREFIX + each.name, each.type) for each in fields_for(key.type_info)]
            columns += key_columns
            options |= key.table_options("key") | {
                settings.KEY_FIELDS.name: ";".join(each.name for each in key_columns),
                settings.KEY_PREFIX.name: _KEY_PREFIX,
                settings.VALUE_FIELDS.name: "EXCEPT_KEY",
            }
        parts += [(selector, Types.STRING())] if selector else []
        table = TableSpec(f"Kafka {topic}".strip(), tuple(columns), tuple(options.items()))
        write = Write(table, "append", ("topic", "timestamp") if selector else ("timestamp",))
        sink_of(write, stream._env._program.session.binder().config)

        convert, type_info = parts[0] if len(parts) == 1 else _flattened(parts)
        converted = stream._then(StreamMap, "KafkaSink", convert, None, type_info, result="record")
        fields = [*columns, *[Field("topic", t.STRING)] * bool(selector), Field("timestamp", _TIME)]
        write_to(
            converted, fields, "KafkaSink", lambda node: Node(write, (_with_real_times(node),), ()), with_times=True
        )
        return DataStreamSink(converted._own_step("sink_to"))


def _flattened(
    parts: list[tuple[Callable[[Any], Any], TypeInformation]],
) -> tuple[Callable[[Any], Any], TypeInformation]:
    """One function for all parts of a message, which gives a tuple with a field for each column."""
    getters = [(select, isinstance(type_info, RowTypeInfo)) for select, type_info in parts]
    types = [
        each for _, part in parts for each in (part.get_field_types() if isinstance(part, RowTypeInfo) else [part])
    ]

    def convert(record: Any) -> tuple[Any, ...]:
        return tuple([each for select, is_row in getters for each in (select(record) if is_row else [select(record)])])

    return convert, Types.TUPLE(types)


def _with_real_times(node: Node) -> Node:
    """Others, such as the end of a global window, are left for Kafka to fill in."""
    *columns, time = node.columns()
    is_real = call("AND", call(">", time, literal(0, _TIME)), call("<", time, literal(_YEAR_10000_MS - 1, _TIME)))
    return project(node, [*columns, call("IF", is_real, time, literal(None, _TIME))], node.names)


class KafkaSinkBuilder(OptionsBuilder):
    _records: KafkaRecordSerializationSchema | None = None

    def set_delivery_guarantee(self, delivery_guarantee: DeliveryGuarantee) -> Self:
        return self._set({settings.GUARANTEE.name: delivery_guarantee.name.lower().replace("_", "-")})

    def set_transactional_id_prefix(self, transactional_id_prefix: str) -> Self:
        return self._set({settings.ID_PREFIX.name: transactional_id_prefix})

    def set_record_serializer(self, record_serializer: KafkaRecordSerializationSchema) -> Self:
        self._records = record_serializer
        return self

    def build(self) -> KafkaSink:
        if not isinstance(self._records, KafkaRecordSerializationSchema):
            raise missing("set_record_serializer(KafkaRecordSerializationSchema.builder()...build())")
        return KafkaSink(self._built_options(), self._records.build())
