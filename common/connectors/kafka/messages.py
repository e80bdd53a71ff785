"""From the client's message objects to columns. Each field is one pass of a C method over them."""

from __future__ import annotations

from collections.abc import Callable, Collection
from operator import itemgetter
from typing import Any

import polars as pl
from confluent_kafka import Message

from tailrace.common.connectors.kafka.records import HEADERS
from tailrace.common.values import from_python

_TIMESTAMP_TYPES = pl.Series(["NoTimestampType", "CreateTime", "LogAppendTime"])


def _headers(lists: list[list[tuple[str, bytes]] | None]) -> pl.Series:
    return from_python([dict(each or ()) for each in lists], HEADERS)


def _millis(pairs: list[tuple[int, int]]) -> pl.Series:
    return pl.Series(list(map(itemgetter(1), pairs)), dtype=pl.Int64)


_FIELDS: dict[str, tuple[Callable[[Message], Any], Callable[[list[Any]], pl.Series]]] = {
    "topic": (Message.topic, lambda values: pl.Series(values, dtype=pl.String)),
    "partition": (Message.partition, lambda values: pl.Series(values, dtype=pl.Int32)),
    "offset": (Message.offset, lambda values: pl.Series(values, dtype=pl.Int64)),
    "key": (Message.key, lambda values: pl.Series(values, dtype=pl.Binary)),
    "value": (Message.value, lambda values: pl.Series(values, dtype=pl.Binary)),
    "leader-epoch": (Message.leader_epoch, lambda values: pl.Series(values, dtype=pl.Int32)),
    "headers": (Message.headers, _headers),
    "timestamp": (Message.timestamp, lambda pairs: _millis(pairs).cast(pl.Datetime("ms"))),
    "timestamp-millis": (Message.timestamp, _millis),
    "timestamp-type": (Message.timestamp, lambda pairs: _TIMESTAMP_TYPES.gather(list(map(itemgetter(0), pairs)))),
}


class Collector:
    def __init__(self, fields: Collection[str]) -> None:
        self.size = 0
        self.events: list[Message] = []
        """The client gives errors, and the ends of partitions, as messages too."""
        self._values: dict[str, list[Any]] = {name: [] for name in fields}

    def add(self, messages: list[Message]) -> None:
        if any(map(Message.error, messages)):
            self.events += filter(Message.error, messages)
            messages = [message for message in messages if not message.error()]
        self.size += len(messages)
        for name, values in self._values.items():
            values += map(_FIELDS[name][0], messages)

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({name: _FIELDS[name][1](values) for name, values in self._values.items()})
