"""Topics of Apache Kafka. The modules that import its client are loaded only on workers."""

from tailrace.common.connectors import Connector
from tailrace.common.connectors.kafka.settings import OPTIONS
from tailrace.common.connectors.kafka.sink import KafkaSink
from tailrace.common.connectors.kafka.source import KafkaSource

CONNECTOR = Connector("Topics of Apache Kafka: see [kafka.md](kafka.md).", OPTIONS, KafkaSource, KafkaSink)
