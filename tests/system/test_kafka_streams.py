"""KafkaSource and KafkaSink, as PyFlink programs use them."""

import itertools

import pytest

from tailrace.common import Duration, Row, SimpleStringSchema, Time, Types, WatermarkStrategy
from tailrace.common.serialization import RowFieldExtractorSchema
from tailrace.common.watermark_strategy import TimestampAssigner
from tailrace.datastream import StreamExecutionEnvironment
from tailrace.datastream.connectors import DeliveryGuarantee
from tailrace.datastream.connectors.kafka import (
    KafkaOffsetsInitializer,
    KafkaRecordSerializationSchema,
    KafkaSink,
    KafkaSource,
    KafkaTopicPartition,
)
from tailrace.datastream.formats.csv import CsvRowDeserializationSchema, CsvRowSerializationSchema
from tailrace.datastream.formats.json import JsonRowDeserializationSchema, JsonRowSerializationSchema
from tailrace.datastream.window import TumblingEventTimeWindows
from tests.support.servers.kafka import Kafka

ORDER = Types.ROW_NAMED(["id", "item"], [Types.INT(), Types.STRING()])


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def env():
    return StreamExecutionEnvironment.get_execution_environment().set_parallelism(2)


def source(kafka, schema):
    return KafkaSource.builder().set_bootstrap_servers(kafka.address).set_value_only_deserializer(schema)


def sink(kafka, records):
    return KafkaSink.builder().set_bootstrap_servers(kafka.address).set_record_serializer(records.build())


def bounded(env, builder):
    finite = builder.set_bounded(KafkaOffsetsInitializer.latest()).build()
    return env.from_source(finite, WatermarkStrategy.no_watermarks(), "Kafka")


def test_strings_keep_their_timestamps_on_the_way_through(kafka, env):
    kafka.create("words", 3)
    for partition in range(3):
        kafka.send("words", [f"{each}{partition}" for each in "aé"], partition=partition, timestamp=7_000)
    some = [KafkaTopicPartition("words", partition) for partition in (0, 2)]
    builder = source(kafka, SimpleStringSchema()).set_partitions(set(some))
    builder.set_starting_offsets(KafkaOffsetsInitializer.offsets({some[1]: 1}))
    records = KafkaRecordSerializationSchema.builder().set_topic("shouts")
    records.set_value_serialization_schema(SimpleStringSchema("latin-1"))
    bounded(env, builder).map(str.upper).sink_to(sink(kafka, records).build())
    env.execute()
    found = sorted((each.value(), each.timestamp()[1]) for each in kafka.messages("shouts"))
    assert found == [(b"A0", 7_000), (b"\xc90", 7_000), (b"\xc92", 7_000)]


def test_rows_with_keys_go_to_the_topics_that_a_function_chooses(kafka, env):
    records = KafkaRecordSerializationSchema.builder().set_topic_selector(lambda order: f"orders-{order.id}")
    records.set_key_serialization_schema(CsvRowSerializationSchema.Builder(ORDER).set_field_delimiter(";").build())
    records.set_value_serialization_schema(JsonRowSerializationSchema.builder().with_type_info(ORDER).build())
    at_once = sink(kafka, records).set_delivery_guarantee(DeliveryGuarantee.AT_LEAST_ONCE)
    env.from_collection([Row(1, "tea"), Row(2, None)], ORDER).sink_to(at_once.build())
    env.execute()
    assert [(each.key(), each.value()) for each in kafka.messages("orders-1")] == [(b"1;tea", b'{"id":1,"item":"tea"}')]
    builder = source(kafka, JsonRowDeserializationSchema.builder().type_info(ORDER).build())
    orders = bounded(env, builder.set_topic_pattern("orders-.*")).execute_and_collect()
    assert sorted((order.id, order.item) for order in orders) == [(1, "tea"), (2, None)]


def test_fields_of_bytes_become_the_key_and_the_value(kafka, env):
    records = KafkaRecordSerializationSchema.builder().set_topic("pairs")
    records.set_key_serialization_schema(RowFieldExtractorSchema(0))
    records.set_value_serialization_schema(RowFieldExtractorSchema(1))
    env.from_collection([Row(b"k", b"\xff")]).sink_to(sink(kafka, records).build())
    env.execute()
    assert [(each.key(), each.value()) for each in kafka.messages("pairs")] == [(b"k", b"\xff")]


class ById(TimestampAssigner):
    def extract_timestamp(self, value, record_timestamp):
        return value.id


@pytest.mark.parametrize("assigner", [None, ById()], ids=["own", "assigned"])
def test_each_partition_has_its_own_watermark(kafka, env, assigner):
    topic, producer = kafka.create(f"timed-{bool(assigner)}", 3), kafka.producer()
    for partition, time_ms in itertools.product((0, 1), range(1_000, 31_002)):
        producer.produce(topic, f"{time_ms},x", partition=partition, timestamp=0 if assigner else time_ms)
    assert producer.flush() == 0
    strategy = WatermarkStrategy.for_monotonous_timestamps().with_idleness(Duration.of_millis(1))
    builder = source(kafka, CsvRowDeserializationSchema.Builder(ORDER).build()).set_topics(topic)
    orders = env.set_parallelism(1).from_source(
        builder.build(), strategy.with_timestamp_assigner(assigner) if assigner else strategy, "Kafka"
    )
    counts = orders.map(lambda _: 1).window_all(TumblingEventTimeWindows.of(Time.seconds(1))).reduce(lambda a, b: a + b)
    assert counts.execute_and_collect(limit=30) == [2_000] * 30
