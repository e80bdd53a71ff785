"""Writing topics: exactly once, through the checkpoints, or at least once and at once."""

from __future__ import annotations

from tailrace.common.config import Config
from tailrace.common.connectors import Publisher, Sink, Subtask, Writer
from tailrace.common.connectors._write_ahead import WriteAhead
from tailrace.common.connectors.kafka import settings
from tailrace.common.connectors.kafka.records import WRITABLE, RowEncoder
from tailrace.common.connectors.kafka.table import KafkaTable
from tailrace.common.errors import SqlError
from tailrace.common.plan.tables import Write


class KafkaSink(Sink):
    metadata = WRITABLE

    def __init__(self, write: Write, config: Config, upsert: bool = False) -> None:
        self._table = table = KafkaTable(write.table, config, upsert)
        self._written_metadata = write.metadata
        self._exactly_once = settings.GUARANTEE.read(table.options) == "exactly-once"
        self.changes = "upsert" if upsert else table.value.changes
        self.destination = f"topic {table.topics[0]}" if len(table.topics) == 1 else "Kafka"
        if write.overwrite:
            raise SqlError("A topic cannot be overwritten.", "Use INSERT INTO.")
        if len(table.topics) != 1 and "topic" not in write.metadata:
            raise SqlError(
                f"The table `{write.table.name}` has several topics, so each row must say which it goes to.",
                "Add the column: topic STRING METADATA",
            )
        if table.key and settings.PARTITIONER.read(table.options) == "round-robin":
            raise SqlError("'sink.partitioner' cannot be 'round-robin' where messages have keys.", "Remove it.")

    def open(self, subtask: Subtask) -> Writer:
        from tailrace.common.connectors.kafka.producing import DirectWriter

        if subtask.index == 0 and not subtask.is_restart:
            self._check_cluster()
        encode = RowEncoder(self._table, self._written_metadata).encode
        return WriteAhead(subtask, encode) if self._exactly_once else DirectWriter(self._table, encode, subtask)

    def publisher(self, subtask: Subtask) -> Publisher:
        from tailrace.common.connectors.kafka.transactions import Transactions

        return Transactions(self._table)

    def _check_cluster(self) -> None:
        """Before any row is read, so that a wrong option does not come to light only at the first commit."""
        from tailrace.common.connectors.kafka.cluster import first_contact
        from tailrace.common.connectors.kafka.transactions import marker_partition

        with first_contact(self._table.properties) as cluster:
            for topic in self._table.topics:
                cluster.open_for_writing(topic)
            if self._exactly_once:
                marker_partition(cluster, self._table)
