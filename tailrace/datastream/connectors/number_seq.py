from __future__ import annotations

from typing import TYPE_CHECKING

from tailrace.common.streaming.endpoints import NumberSequence
from tailrace.common.typeinfo import Types
from tailrace.datastream.connectors.base import Source

if TYPE_CHECKING:
    from tailrace.datastream.stream import DataStream
    from tailrace.datastream.stream_execution_environment import StreamExecutionEnvironment


class NumberSequenceSource(Source):
    """The numbers from `start` to `end`, both included. Each subtask gives one stretch of them."""

    def __init__(self, start: int, end: int) -> None:
        self._numbers = range(start, end + 1)

    def stream(self, env: StreamExecutionEnvironment) -> DataStream:
        return env.add_source(NumberSequence(self._numbers), "Sequence", Types.LONG())
