"""What Kafka tables refuse before anything runs, and how Java's properties reach librdkafka."""

import pytest

from tailrace.common.connectors.kafka.properties import Properties
from tailrace.common.errors import SqlError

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
