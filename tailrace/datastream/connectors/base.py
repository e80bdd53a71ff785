from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tailrace.datastream.settings import DataStreamSink
    from tailrace.datastream.stream import DataStream
    from tailrace.datastream.stream_execution_environment import StreamExecutionEnvironment


class Source(ABC):
    @abstractmethod
    def stream(self, env: StreamExecutionEnvironment) -> DataStream:
        """Add the steps that read it."""


class Sink(ABC):
    @abstractmethod
    def consume(self, stream: DataStream) -> DataStreamSink:
        """Add the steps that write `stream` to it."""
