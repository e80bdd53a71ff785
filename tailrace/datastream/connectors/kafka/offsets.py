"""Where a KafkaSource starts and stops."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class KafkaTopicPartition(NamedTuple):
    topic: str
    partition: int


class KafkaOffsetResetStrategy(enum.Enum):
    LATEST = 0
    EARLIEST = 1
    NONE = 2


@dataclass(frozen=True)
class KafkaOffsetsInitializer:
    _options: dict[str, str] = field(repr=False)
    """Those of a table, without their `scan.startup.` or `scan.bounded.`."""
    _reset: KafkaOffsetResetStrategy = KafkaOffsetResetStrategy.NONE

    @staticmethod
    def earliest() -> KafkaOffsetsInitializer:
        return KafkaOffsetsInitializer({"mode": "earliest-offset"})

    @staticmethod
    def latest() -> KafkaOffsetsInitializer:
        return KafkaOffsetsInitializer({"mode": "latest-offset"})

    @staticmethod
    def timestamp(timestamp: int) -> KafkaOffsetsInitializer:
        return KafkaOffsetsInitializer({"mode": "timestamp", "timestamp-millis": str(timestamp)})

    @staticmethod
    def committed_offsets(
        offset_reset_strategy: KafkaOffsetResetStrategy = KafkaOffsetResetStrategy.NONE,
    ) -> KafkaOffsetsInitializer:
        return KafkaOffsetsInitializer({"mode": "group-offsets"}, offset_reset_strategy)

    @staticmethod
    def offsets(
        offsets: Mapping[KafkaTopicPartition, int],
        offset_reset_strategy: KafkaOffsetResetStrategy = KafkaOffsetResetStrategy.EARLIEST,
    ) -> KafkaOffsetsInitializer:
        places = (f"topic:{each.topic},partition:{each.partition},offset:{at}" for each, at in offsets.items())
        options = {"mode": "specific-offsets", "specific-offsets": ";".join(places)}
        return KafkaOffsetsInitializer(options, offset_reset_strategy)

    def for_start(self) -> dict[str, str]:
        reset = {"properties.auto.offset.reset": self._reset.name}
        return reset | {f"scan.startup.{name}": value for name, value in self._options.items()}

    def for_stop(self) -> dict[str, str]:
        return {f"scan.bounded.{name}": value for name, value in self._options.items()}
