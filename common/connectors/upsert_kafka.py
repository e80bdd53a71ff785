"""A Kafka topic as a table: a message sets the row of its key, and one without a value deletes it."""

import functools

from tailrace.common.connectors import Connector
from tailrace.common.connectors.kafka.settings import UPSERT_OPTIONS
from tailrace.common.connectors.kafka.sink import KafkaSink
from tailrace.common.connectors.kafka.source import KafkaSource

CONNECTOR = Connector(
    "A Kafka topic as a table: a message sets the row of its key, and one without a value deletes it.",
    UPSERT_OPTIONS,
    functools.partial(KafkaSource, upsert=True),
    functools.partial(KafkaSink, upsert=True),
)
