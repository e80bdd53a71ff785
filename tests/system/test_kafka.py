"""Reading and writing the topics of a real broker."""

import datetime
import itertools
import json

import pytest
from confluent_kafka import Consumer, TopicPartition

from tailrace.common.errors import JobError
from tailrace.table import EnvironmentSettings, TableEnvironment
from tests.support.commands import eventually
from tests.support.servers.kafka import PASSWORD, USER, Kafka
from tests.support.tools import free_port

BOUNDED = {"scan.bounded.mode": "latest-offset"}
TIMED = "n INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts"
WINDOWS = "SELECT COUNT(*) FROM TUMBLE(TABLE {}, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_start, window_end"


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka"), secure=True) as broker:
        yield broker


def numbers(values):
    return [json.dumps({"n": n}) for n in values]


def send_timed(kafka, topic, partition, times):
    producer = kafka.producer()
    for time_ms in times:
        producer.produce(topic, json.dumps({"n": time_ms}), partition=partition, timestamp=time_ms)
    assert producer.flush() == 0


def select(kafka, topic, options, columns="n INT", query="SELECT * FROM {}", parallelism=2):
    env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    env.get_config().set("parallelism.default", str(parallelism))
    env.execute_sql(kafka.table(topic, columns, options))
    return env.execute_sql(query.format(topic)).collect()


def read(kafka, topic, options, **details):
    return sorted(row[0] for row in select(kafka, topic, BOUNDED | options, **details))


def take(rows, count):
    return sorted(row[0] for row in itertools.islice(rows, count))


def commit(kafka, group, topic, offsets):
    consumer = Consumer({"bootstrap.servers": kafka.address, "group.id": group, "log_level": 0})
    eventually(lambda: kafka.committed(group, topic))
    consumer.commit(offsets=[TopicPartition(topic, *each) for each in offsets.items()], asynchronous=False)
    consumer.close()


def test_every_mode_starts_and_stops_where_it_says(kafka):
    kafka.create("modes", 2)
    send_timed(kafka, "modes", 0, [10, 20, 30])
    send_timed(kafka, "modes", 1, [11, 21, 31])
    commit(kafka, "halfway", "modes", {0: 2, 1: 1})
    group, offsets = {"properties.group.id": "halfway", "properties.commit.offsets.on.checkpoint": "false"}, {}
    for end in ("startup", "bounded"):
        offsets[end] = [
            read(kafka, "modes", {f"scan.{end}.mode": mode, **options})
            for mode, options in [
                ("latest-offset", {}),
                ("group-offsets", group),
                ("timestamp", {f"scan.{end}.timestamp-millis": 21}),
                ("timestamp", {f"scan.{end}.timestamp-millis": 31}),
                ("specific-offsets", {f"scan.{end}.specific-offsets": "partition:0,offset:1"}),
            ]
        ]
    assert offsets["startup"] == [[], [21, 30, 31], [21, 30, 31], [31], [11, 20, 21, 30, 31]]
    assert offsets["bounded"] == [[10, 11, 20, 21, 30, 31], [10, 11, 20], [10, 11, 20], [10, 11, 20, 21, 30], [10]]


def test_a_group_is_told_how_far_a_job_has_read_and_the_next_goes_on_from_there(kafka):
    kafka.send(kafka.create("grouped", 2), numbers(range(3)), partition=1)
    group = {"scan.startup.mode": None, "properties.group.id": "readers"}
    with pytest.raises(JobError, match=r"(?s)'readers' has no offset for partition 0 .*auto\.offset\.reset"):
        read(kafka, "grouped", group)
    group["properties.auto.offset.reset"] = "earliest"
    assert read(kafka, "grouped", group) == [0, 1, 2]
    assert kafka.committed("readers", "grouped")[1] == 3
    kafka.send("grouped", numbers([3]), partition=1)
    assert read(kafka, "grouped", group) == [3]


def test_a_bounded_read_ends_at_a_marker_and_leaves_out_what_is_not_committed(kafka):
    kafka.create("mixed")
    producer = kafka.producer(**{"transactional.id": "mixer"})
    producer.init_transactions()
    for n, end in enumerate([producer.commit_transaction, producer.abort_transaction, lambda: None]):
        producer.begin_transaction()
        producer.produce("mixed", *numbers([n]))
        producer.flush()
        end()
    assert read(kafka, "mixed", {}) == [0]
    assert read(kafka, "mixed", {"properties.isolation.level": "read_uncommitted"}) == [0, 1, 2]
    producer.abort_transaction()


def test_keys_and_metadata_are_written_and_read(kafka, env):
    kafka.create("keyed", 3)
    columns = """k_id STRING, n INT, headers MAP<STRING, BYTES> METADATA, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
        topic STRING METADATA VIRTUAL, `partition` INT METADATA VIRTUAL, `offset` BIGINT METADATA VIRTUAL,
        kind STRING METADATA FROM 'timestamp-type' VIRTUAL, epoch INT METADATA FROM 'leader-epoch' VIRTUAL"""
    keys = {"key.format": "raw", "key.fields": "k_id", "key.fields-prefix": "k_", "value.fields-include": "EXCEPT_KEY"}
    env.execute_sql(kafka.table("keyed", columns, BOUNDED | keys))
    env.execute_sql("INSERT INTO keyed VALUES ('foobar', 1, MAP['h', x'00ff'], TO_TIMESTAMP_LTZ(5000, 3))").wait()
    (message,) = kafka.messages("keyed")
    assert (message.key(), message.value(), message.headers()) == (b"foobar", b'{"n":1}', [("h", b"\0\xff")])
    assert message.partition() == (-790332482 & 0x7FFFFFFF) % 3  # Java's murmur2 of this key.
    moment = datetime.datetime.fromtimestamp(5, datetime.UTC)
    assert [list(row) for row in env.execute_sql("SELECT * FROM keyed").collect()] == [
        ["foobar", 1, {"h": b"\0\xff"}, moment, "keyed", message.partition(), 0, "CreateTime", 0]
    ]


@pytest.mark.parametrize("guarantee", ["exactly-once", "at-least-once"])
def test_rows_choose_their_topic_and_subtasks_a_fixed_partition(kafka, env, guarantee):
    first, second = (kafka.create(f"{guarantee}-{name}", 4) for name in "ab")
    options = {"topic": f"{first};{second}", "sink.delivery-guarantee": guarantee, "sink.partitioner": "fixed"}
    env.execute_sql(kafka.table("routed", "n INT, topic STRING METADATA", BOUNDED | options))
    env.execute_sql(f"INSERT INTO routed VALUES (1, '{first}'), (2, '{second}'), (3, '{first}')").wait()
    assert [(each.partition(), each.value()) for each in kafka.messages(first)] == [(0, b'{"n":1}'), (0, b'{"n":3}')]
    assert sorted(map(tuple, env.execute_sql("SELECT * FROM routed").collect())) == [
        (1, first),
        (2, second),
        (3, first),
    ]
    with pytest.raises(JobError, match="'elsewhere', which is not one of the table's"):
        env.execute_sql("INSERT INTO routed VALUES (4, 'elsewhere')").wait()


def test_upserts_and_tombstones(kafka, env):
    kafka.create("counts", 2)
    options = {"connector": "upsert-kafka", **BOUNDED}
    env.execute_sql(kafka.table("counts", "word STRING, n BIGINT, PRIMARY KEY (word) NOT ENFORCED", options))
    words = "(VALUES 'a', 'b', 'a', 'c', 'c', 'c') AS words (word)"
    env.execute_sql(f"INSERT INTO counts SELECT word, COUNT(*) FROM {words} GROUP BY word HAVING COUNT(*) < 3").wait()
    assert {each.key(): each.value() for each in kafka.messages("counts")} == {
        b'{"word":"a"}': b'{"word":"a","n":2}',
        b'{"word":"b"}': b'{"word":"b","n":1}',
        b'{"word":"c"}': None,
    }
    table = set()
    for row in env.execute_sql("SELECT * FROM counts").collect():
        (table.remove if row.get_row_kind().value % 2 else table.add)(tuple(row))
    assert table == {("a", 2), ("b", 1)}


def test_changes_travel_as_debezium_messages(kafka, env):
    env.execute_sql(kafka.table(kafka.create("changes"), "n BIGINT", BOUNDED | {"format": "debezium-json"}))
    env.execute_sql("INSERT INTO changes SELECT COUNT(*) FROM (VALUES 1, 2)").wait()
    rows = env.execute_sql("SELECT * FROM changes").collect()
    assert [(str(row.get_row_kind()), row[0]) for row in rows] == [("+I", 1), ("-D", 1), ("+I", 2)]


def test_a_bad_message_is_named_or_skipped(kafka):
    kafka.send(kafka.create("broken"), [*numbers([1]), None, b"{oops", *numbers([2])])
    with pytest.raises(JobError, match="The value at offset 2 in partition 0 of topic broken"):
        read(kafka, "broken", {})
    assert read(kafka, "broken", {"json.ignore-parse-errors": "true"}) == [1, 2]


def test_new_partitions_and_topics_are_found_and_a_deleted_one_is_reported(kafka, caplog):
    options = {"topic": None, "topic-pattern": "grow-.", "scan.topic-partition-discovery.interval": "100 ms"}
    with select(kafka, "growing", options) as rows:
        kafka.send(kafka.create("grow-a"), numbers([1]))
        assert take(rows, 1) == [1]
        kafka.grow("grow-a", 2)
        kafka.send("grow-a", numbers([2]), partition=1)
        kafka.send(kafka.create("grow-b"), numbers([3]))
        kafka.send(kafka.create("grow-not"), numbers([-1]))
        assert take(rows, 2) == [2, 3]
        kafka.delete("grow-b")
        eventually(lambda: "Topic grow-b has been deleted" in caplog.text)
        kafka.send(kafka.create("grow-b"), numbers([4]))
        assert take(rows, 1) == [4]


def test_a_missing_or_deleted_topic_fails_the_job(kafka):
    with pytest.raises(JobError, match="reads topic doomed, which does not exist"):
        read(kafka, "doomed", {})
    kafka.send(kafka.create("doomed"), numbers([1]))
    with select(kafka, "doomed", {"scan.topic-partition-discovery.interval": "100 ms"}) as rows:
        assert take(rows, 1) == [1]
        kafka.delete("doomed")
        with pytest.raises(JobError, match="Topic doomed has been deleted"):
            next(rows)


def test_offsets_that_are_gone_are_never_skipped_silently(kafka, caplog):
    kafka.send(kafka.create("expired"), numbers(range(5)))
    kafka.delete_before("expired", 0, 3)
    options = {"scan.startup.mode": "specific-offsets", "scan.startup.specific-offsets": "partition:0,offset:1"}
    with pytest.raises(JobError, match="Offset 1 is out of range in partition 0 of topic expired"):
        read(kafka, "expired", options)
    assert read(kafka, "expired", options | {"properties.auto.offset.reset": "earliest"}) == [3, 4]
    eventually(lambda: "Offset 1 is out of range" in caplog.text)


def test_each_partition_has_its_own_watermark_and_an_empty_one_goes_idle(kafka):
    kafka.create("timed", 3)
    for partition in (0, 1):
        send_timed(kafka, "timed", partition, range(1_000, 61_001))
    idle = {"scan.watermark.idle-timeout": "1 ms"}  # So short that only the backlog keeps the others from being idle.
    with select(kafka, "timed", idle, TIMED, WINDOWS, parallelism=1) as rows:
        assert take(rows, 60) == [2_000] * 60


def test_sasl_in_the_java_clients_spelling(kafka, env):
    def login(password):
        module = "org.apache.flink.kafka.shaded.org.apache.kafka.common.security.plain.PlainLoginModule"
        return {
            "properties.bootstrap.servers": kafka.sasl_address,
            "properties.security.protocol": "SASL_PLAINTEXT",
            "properties.sasl.mechanism": "PLAIN",
            "properties.sasl.jaas.config": f'{module} required username="{USER}" password={json.dumps(password)};',
        }

    env.execute_sql(kafka.table(kafka.create("guarded"), "n INT", login(PASSWORD)))
    env.execute_sql("INSERT INTO guarded VALUES (1)").wait()
    assert read(kafka, "guarded", login(PASSWORD)) == [1]
    with pytest.raises(JobError, match="Invalid username or password") as refusal:
        read(kafka, "guarded", login("hunter2"))
    assert "hunter2" not in str(refusal.value)


def test_tls_with_a_certificate_on_both_sides(kafka):
    kafka.send(kafka.create("sealed"), numbers([1]))
    tls = {
        "properties.bootstrap.servers": kafka.tls_address,
        "properties.security.protocol": "SSL",
        "properties.ssl.keystore.type": "PEM",
        "properties.ssl.keystore.key": kafka.key.read_text(),
        "properties.ssl.keystore.certificate.chain": kafka.certificate.read_text(),
    }
    assert read(kafka, "sealed", tls | {"properties.ssl.truststore.location": kafka.certificate}) == [1]
    with pytest.raises(JobError, match="certificate verify failed"):
        read(kafka, "sealed", tls)


@pytest.mark.parametrize("statement", ["SELECT * FROM absent", "INSERT INTO absent VALUES (1)"])
def test_a_wrong_address_is_reported_at_the_start(kafka, env, statement):
    nowhere = {"properties.bootstrap.servers": f"127.0.0.1:{free_port()}", "properties.default.api.timeout.ms": 500}
    env.execute_sql(kafka.table("absent", "n INT", nowhere))
    with pytest.raises(JobError, match=r"Kafka at 127.0.0.1:\d+ has not answered .*Connection refused"):
        list(env.execute_sql(statement).collect())


def test_an_unknown_property_and_a_message_past_the_limit_are_refused(kafka, env):
    with pytest.raises(JobError, match=r'No such configuration property: "security\.protocl"'):
        read(kafka, "typo", {"properties.security.protocl": "SSL"})
    env.execute_sql(kafka.table(kafka.create("large"), "s STRING", {"properties.max.request.size": 2_000}))
    with pytest.raises(JobError, match="the limit is 2,000"):
        env.execute_sql("INSERT INTO large VALUES ('small'), (REPEAT('x', 2000))").wait()
    assert kafka.values("large", "read_uncommitted") == []
