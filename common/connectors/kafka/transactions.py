"""Publishing parcels: each in one transaction, with a marker in a compacted topic.

A parcel is always sent under the transactional id of the subtask that wrote it, whichever worker sends it now. Taking
that id fences every earlier sender and ends its open transaction, so the markers that are read afterwards are final.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Sequence

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from tailrace.common.batch import Batch
from tailrace.common.connectors import Parcel, Publisher
from tailrace.common.connectors.kafka import settings
from tailrace.common.connectors.kafka.cluster import Cluster, KafkaTrouble, assign, connect
from tailrace.common.connectors.kafka.producing import Sender
from tailrace.common.connectors.kafka.splits import EARLIEST, Partition
from tailrace.common.connectors.kafka.table import KafkaTable

_MARKER_CONFIG = {"cleanup.policy": "compact", "segment.ms": str(4 * 3_600_000)}
_NO_DATA = (KafkaError._PARTITION_EOF, KafkaError._TRANSPORT, KafkaError.GROUP_AUTHORIZATION_FAILED)


def marker_partition(cluster: Cluster, table: KafkaTable) -> Partition:
    """The topic is created if it is missing."""
    topic = settings.MARKER_TOPIC.read(table.options)
    try:
        while not (partitions := cluster.partitions([topic])):
            cluster.create(topic, _MARKER_CONFIG)
    except KafkaTrouble as trouble:
        raise KafkaTrouble(
            f"{trouble}\n  Exactly-once output needs the compacted topic {topic}. Have it created, name another in "
            f"'{settings.MARKER_TOPIC.name}', or set '{settings.GUARANTEE.name}' = 'at-least-once'."
        ) from None
    return partitions[0]


class Transactions(Publisher):
    def __init__(self, table: KafkaTable) -> None:
        self._table = table
        self._patience_s = table.properties.delivery_timeout_ms / 1000
        self._cluster = Cluster(table.properties, self._patience_s)
        self._markers = marker_partition(self._cluster, table)
        self._senders: dict[str, Sender] = {}
        self._published: dict[str, int] = {}
        """For each writer whose markers have been read, the number of its last parcel."""

    def fence(self, parcels: Sequence[Parcel]) -> None:
        prefix, writers = settings.ID_PREFIX.read(self._table.options), {each.writer: each.subtask for each in parcels}
        self._senders = {writer: sender for writer, sender in self._senders.items() if writer in writers}
        for writer in writers.keys() - self._senders.keys():
            sender = self._senders[writer] = Sender(self._table, writers[writer], f"{prefix}-{writer}")
            self._published.pop(writer, None)
            with sender.explaining():
                sender.producer.init_transactions(self._patience_s)

    def publish(self, parcel: Parcel, batches: Iterable[Batch]) -> None:
        sender = self._senders[parcel.writer]
        with sender.explaining():
            if parcel.writer not in self._published:
                self._published = self._read_markers()
            if parcel.number <= self._published[parcel.writer]:
                return
            sender.producer.begin_transaction()
            for batch in batches:
                sender.send(batch)
            sender.flush()  # The marker goes last: while its transaction is open, nobody can read past it.
            sender.producer.produce(self._markers.topic, str(parcel.number), parcel.writer, self._markers.number)
            sender.producer.commit_transaction(self._patience_s)
        self._published[parcel.writer] = parcel.number

    def close(self) -> None:
        for sender in self._senders.values():
            sender.abandon()

    def _read_markers(self) -> dict[str, int]:
        """Up to the true end, past the open transactions of other jobs, which end at the latest when they time out."""
        properties, markers = self._table.properties, self._markers
        end, numbers = self._cluster.ends([markers], uncommitted=True)[markers], dict.fromkeys(self._senders, 0)
        deadline = time.monotonic() + self._patience_s + properties.transaction_timeout_ms / 1000
        own = {"isolation.level": "read_committed", "fetch.wait.max.ms": 10}
        with contextlib.closing(connect(Consumer, properties.for_consumer() | own)) as consumer:
            assign(consumer, [TopicPartition(markers.topic, markers.number, EARLIEST)])
            offset = 0
            while offset < end:
                if time.monotonic() > deadline:
                    raise KafkaTrouble(f"The markers in topic {markers.topic} could not be read to their end.")
                for message in consumer.consume(1_000, 0.01):
                    if (error := message.error()) and error.code() not in _NO_DATA:
                        raise KafkaException(error)
                    offset = max(offset, (message.offset() or 0) + (error is None))
                    if not error and (writer := (message.key() or b"").decode(errors="replace")) in numbers:
                        numbers[writer] = int(message.value() or 0)
        return numbers
