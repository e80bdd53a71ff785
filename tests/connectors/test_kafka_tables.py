"""What needs no broker: a Kafka table's options and properties, and how its messages become rows."""

import json
from collections import Counter

import polars as pl
import pytest

from tailrace.common.connectors.kafka.properties import Properties
from tailrace.common.connectors.kafka.records import RowDecoder
from tailrace.common.connectors.kafka.table import KafkaTable
from tailrace.common.datatypes import INT
from tailrace.common.errors import SqlError
from tailrace.common.plan.node import Field
from tailrace.common.plan.tables import TableSpec

TABLE = {
    "connector": "kafka",
    "topic": "orders",
    "properties.bootstrap.servers": "127.0.0.1:1",
    "scan.startup.mode": "earliest-offset",
    "format": "json",
}
UPSERT = {"connector": "upsert-kafka", "scan.startup.mode": None, "format": None, "value.format": "json"}
KEY = ", PRIMARY KEY (id) NOT ENFORCED"


def explain(env, options, statement="SELECT * FROM orders", constraint=""):
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in (TABLE | options).items() if value is not None)
    env.execute_sql(f"CREATE TABLE orders (id INT, item STRING{constraint}) WITH ({pairs})")
    return env.explain_sql(statement)


@pytest.mark.parametrize(
    ("options", "constraint", "error"),
    [
        ({"topic": None}, "", "either 'topic' or 'topic-pattern'"),
        ({"topic": "a,b"}, "", "a list has ; between them"),
        ({"topic": None, "topic-pattern": "("}, "", "a regular expression"),
        ({"properties.bootstrap.servers": None}, "", "'properties.bootstrap.servers' is missing"),
        ({"scan.startup.mode": None}, "", "no 'properties.group.id'"),
        ({"scan.bounded.mode": "timestamp"}, "", "'scan.bounded.timestamp-millis' is missing"),
        ({"scan.startup.specific-offsets": "0:42"}, "", "like 'partition:0,offset:42"),
        ({"value.format": "csv"}, "", "two names for one option"),
        ({"format": None, "value.format": "json", "json.ignore-parse-errors": "true"}, "", "value.json.ignore-parse"),
        ({"format": "parquet"}, "", "cannot make messages"),
        ({"key.fields": "id"}, "", "'key.format' is missing"),
        ({"key.format": "csv", "key.fields": "idd"}, "", "Did you mean `id`"),
        ({"key.format": "csv", "key.fields": "id", "key.fields-prefix": "i"}, "", "EXCEPT_KEY"),
        ({}, KEY, "upsert-kafka"),
        (UPSERT | {"key.format": "json"}, "", "needs a primary key"),
        (UPSERT | {"key.format": "canal-json"}, KEY, "cannot be a format for changes"),
        ({"properties.ssl.truststore.location": "trust.jks"}, "", "keytool -list -rfc"),
    ],
)
def test_a_table_that_cannot_work_is_refused(env, options, constraint, error):
    with pytest.raises(SqlError, match=error):
        explain(env, options, constraint=constraint)


def test_a_sink_with_several_topics_needs_a_column_for_them(env):
    with pytest.raises(SqlError, match="topic STRING METADATA"):
        explain(env, {"topic": "a;b"}, "INSERT INTO orders VALUES (1, 'tea')")


def test_plans_show_no_secrets(env):
    login = 'ScramLoginModule required username="ada" password="hunter2";'
    plan = explain(env, {"properties.sasl.jaas.config": login, "properties.ssl.keystore.key": "hunter2"})
    assert "sasl.jaas.config" in plan and "hunter2" not in plan


def test_javas_properties_are_translated():
    given = {
        "bootstrap.servers": "127.0.0.1:1",
        "sasl.jaas.config": 'a.ScramLoginModule required\n username=\'ada\' password="x\\\\ y=\\"z\\"";',
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "/keys",
        "ssl.endpoint.identification.algorithm": "",
        "max.poll.records": "500",
        "acks": "1",
        "transaction.timeout.ms": "60000",
    }
    properties = Properties({f"properties.{name}": value for name, value in given.items()}, {})
    expected = {
        "sasl.username": "ada",
        "sasl.password": 'x\\ y="z"',
        "ssl.key.location": "/keys",
        "ssl.certificate.location": "/keys",
        "ssl.endpoint.identification.algorithm": "none",
        "max.poll.records": None,
        "acks": None,
        "message.timeout.ms": 60_000,
    }
    assert {name: properties.for_producer("id").get(name) for name in expected} == expected
    assert (properties.for_producer()["acks"], properties.for_producer()["enable.idempotence"]) == ("1", False)


def decode(options, reads, **fields):
    spec = TableSpec("orders", (Field("id", INT), Field("n", INT)), tuple((TABLE | options).items()))
    messages = pl.DataFrame({name: pl.Series(values).cast(pl.Binary) for name, values in fields.items()})
    batch = RowDecoder(KafkaTable(spec, {}, upsert=False), reads, Counter()).decode(messages, None)
    return [column.to_physical().to_list() for column in batch.columns]


def test_a_message_without_a_key_is_kept_and_one_with_a_broken_key_is_skipped():
    keyed = {"key.format": "csv", "key.fields": "id", "value.fields-include": "EXCEPT_KEY"}
    values = [json.dumps({"n": n}) for n in range(3)]
    options = keyed | {"key.csv.ignore-parse-errors": "true"}
    assert decode(options, [1, 0], key=[None, '"', "7"], value=values) == [[0, 2], [None, 7]]


def test_both_rows_of_an_update_get_the_metadata_of_its_envelope():
    change = {"op": "u", "before": {"n": 1}, "after": {"n": 2}, "source": {"ts_ms": 5, "table": "t"}}
    options = {"format": "debezium-json", "debezium-json.schema-include": "true"}
    reads = [1, "value.source.timestamp", "value.source.database", "value.source.properties"]
    properties = [{"f0": "ts_ms", "f1": "5"}, {"f0": "table", "f1": "t"}]
    found = decode(options, reads, value=[None, json.dumps({"payload": change})])
    assert found == [[1, 2], [5, 5], [None, None], [properties] * 2]
