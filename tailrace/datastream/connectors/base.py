from __future__ import annotations

import enum
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tailrace.common.watermark_strategy import WatermarkStrategy
    from tailrace.datastream.settings import DataStreamSink
    from tailrace.datastream.stream import DataStream
    from tailrace.datastream.stream_execution_environment import StreamExecutionEnvironment


class DeliveryGuarantee(enum.Enum):
    EXACTLY_ONCE = 0
    AT_LEAST_ONCE = 1
    NONE = 2


class Source(ABC):
    @abstractmethod
    def stream(self, env: StreamExecutionEnvironment) -> DataStream:
        """Add the steps that read it."""

    def stream_with_watermarks(self, env: StreamExecutionEnvironment, strategy: WatermarkStrategy) -> DataStream | None:
        """In place of `stream`, if it can follow the strategy for each of its splits."""
        return None


class Sink(ABC):
    @abstractmethod
    def consume(self, stream: DataStream) -> DataStreamSink:
        """Add the steps that write `stream` to it."""
