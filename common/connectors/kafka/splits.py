"""The partitions of a table, and the offsets between which each is read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tailrace.common.connectors.kafka import settings
from tailrace.common.connectors.kafka.table import KafkaTable
from tailrace.common.errors import DataError, SqlError

if TYPE_CHECKING:
    from tailrace.common.connectors.kafka.cluster import Cluster

EARLIEST = -2
"""Kafka's own name for the first offset, whichever that is when it is read."""
ENDLESS = 2**63 - 1


class Partition(NamedTuple):
    topic: str
    number: int
    topic_id: str
    """It tells a topic from an earlier one of the same name."""

    def __str__(self) -> str:
        return f"partition {self.number} of topic {self.topic}"


class Split(NamedTuple):
    partition: Partition
    start: int = EARLIEST
    stop: int = ENDLESS

    def packed(self) -> str:
        """As it is stored in checkpoints."""
        return " ".join(map(str, [*self.partition, self.start, self.stop]))

    @staticmethod
    def unpacked(text: str) -> Split:
        topic, number, topic_id, start, stop = text.split(" ")
        return Split(Partition(topic, int(number), topic_id), int(start), int(stop))


class Selection:
    """What a table's options ask to be read."""

    def __init__(self, table: KafkaTable) -> None:
        self._table, options = table, table.options
        self._only = settings.PARTITIONS.read(options)
        self._start = "earliest-offset" if table.upsert else settings.STARTUP.read(options)
        self._stop = settings.BOUNDED.read(options)
        self.bounded = self._stop != "unbounded"
        for mode, option, time, offsets, other in (
            (self._start, settings.STARTUP, settings.START_TIME, settings.START_OFFSETS, "earliest-offset"),
            (self._stop, settings.BOUNDED, settings.STOP_TIME, settings.STOP_OFFSETS, "latest-offset"),
        ):
            if mode == "timestamp":
                time.require(options)
            elif mode == "specific-offsets":
                if not all(topic for topic, _ in offsets.require(options)) and len(table.topics) != 1:
                    raise SqlError(
                        f"With several topics, '{offsets.name}' must name them.",
                        "Write it as 'topic:orders,partition:0,offset:42;...'.",
                    )
            elif mode == "group-offsets" and not table.properties.group:
                raise SqlError(
                    f"'{option.name}' is 'group-offsets', but the table has no '{settings.GROUP.name}'.",
                    f"Add one, or choose another mode, as with '{option.name}' = '{other}'.",
                )

    def includes(self, partition: Partition) -> bool:
        return self._table.includes(partition.topic) and (not self._only or partition[:2] in self._only)

    def partitions(self, cluster: Cluster) -> list[Partition]:
        """Those that exist now."""
        own = settings.MARKER_TOPIC.read(self._table.options)
        topics = self._table.topics or [
            topic for topic in cluster.topics() if self._table.includes(topic) and topic != own
        ]
        return list(filter(self.includes, cluster.partitions(topics)))

    def splits(self, cluster: Cluster) -> list[Split]:
        """For a job that starts afresh."""
        partitions, options = self.partitions(cluster), self._table.options
        self._require([(topic, 0) for topic in self._table.topics if not self._only] + sorted(self._only), partitions)
        if not partitions:
            if not self.bounded and settings.DISCOVERY.read(options):
                return []
            raise DataError(f"No topic at {self._table.properties.servers} matches the 'topic-pattern'.")
        starts, stops = self._starts(cluster, partitions), self._stops(cluster, partitions)
        return [Split(each, starts.get(each, EARLIEST), stops.get(each, 0)) for each in partitions]

    def _starts(self, cluster: Cluster, partitions: list[Partition]) -> dict[Partition, int]:
        options, properties = self._table.options, self._table.properties
        if self._start == "earliest-offset":
            return {}
        if self._start == "latest-offset":
            return cluster.ends(partitions)
        if self._start == "timestamp":
            return cluster.offsets_at(partitions, settings.START_TIME.read(options))
        specific = self._start == "specific-offsets"
        given = self._given(settings.START_OFFSETS.read(options), partitions) if specific else {}
        known = (cluster.committed(partitions) if properties.group else {}) | given
        missing = [partition for partition in partitions if partition not in known]
        if missing and properties.reset == "none" and not specific:
            raise DataError(
                f"The group '{properties.group}' has no offset for {missing[0]}, so it is not known where to start.\n"
                "  Add 'properties.auto.offset.reset' = 'earliest' or 'latest', or set 'scan.startup.mode'."
            )
        return known | (cluster.ends(missing) if missing and properties.reset == "latest" else {})

    def _stops(self, cluster: Cluster, partitions: list[Partition]) -> dict[Partition, int]:
        options = self._table.options
        match self._stop:
            case "latest-offset":
                return cluster.ends(partitions)
            case "timestamp":
                return cluster.offsets_at(partitions, settings.STOP_TIME.read(options))
            case "specific-offsets":
                return self._given(settings.STOP_OFFSETS.read(options), partitions)
            case "group-offsets":
                if not (committed := cluster.committed(partitions)):
                    raise DataError(
                        f"The group '{self._table.properties.group}' has no offsets, so it is not known where to stop."
                        "\n  Choose another 'scan.bounded.mode'."
                    )
                return committed
        return dict.fromkeys(partitions, ENDLESS)

    def _given(self, offsets: Mapping[tuple[str, int], int], partitions: list[Partition]) -> dict[Partition, int]:
        named = {(topic or self._table.topics[0], number): offset for (topic, number), offset in offsets.items()}
        self._require(list(named), partitions)
        return {each: named[each[:2]] for each in partitions if each[:2] in named}

    def _require(self, wanted: Sequence[tuple[str, int]], partitions: list[Partition]) -> None:
        found = {partition[:2] for partition in partitions}
        for topic, number in (each for each in wanted if each not in found):
            what = f"partition {number} of topic {topic}" if number else f"topic {topic}"
            raise DataError(
                f"The table `{self._table.spec.name}` reads {what}, which does not exist at "
                f"{self._table.properties.servers}.\n  Check the table's options, or create it first."
            )
