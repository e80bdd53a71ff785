"""Handing encoded rows to Kafka's producer, on a thread other than the worker's."""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat
from typing import Any

import polars as pl
from confluent_kafka import KafkaError, KafkaException, Producer

from tailrace.common.batch import Batch
from tailrace.common.connectors import Subtask, Writer
from tailrace.common.connectors.kafka import settings
from tailrace.common.connectors.kafka.cluster import Cluster, KafkaTrouble, connect
from tailrace.common.connectors.kafka.table import KafkaTable

_CALL_MESSAGES = 5_000
_QUEUED_BYTES = 16 << 20
_WAIT_S = 0.1
_ANY_PARTITION = -1


class Sender:
    def __init__(self, table: KafkaTable, subtask_index: int, transactional_id: str = "") -> None:
        self._table, self._subtask_index = table, subtask_index
        self._fixed = settings.PARTITIONER.read(table.options) == "fixed"
        self._fixed_partitions: dict[str, int] = {}
        self._failures = failures = deque[KafkaError](maxlen=1)
        self._abandoned = False
        on_delivery = {"on_delivery": lambda error, message: None if failures else failures.append(error)}
        self.producer = connect(Producer, table.properties.for_producer(transactional_id) | on_delivery)

    def send(self, batch: Batch) -> None:
        """Of the columns that `RowEncoder` gives. It returns once the client's queue is short."""
        most_queued = _QUEUED_BYTES * batch.size // batch.bytes_held()
        for piece in batch.in_pieces(_CALL_MESSAGES):
            deque(self._produced(*piece.columns), maxlen=0)
            self.producer.poll(0)
            self._wait_until(most_queued)

    def flush(self) -> None:
        self._wait_until(0)

    def abandon(self) -> None:
        """From any thread."""
        self._abandoned = True
        self.producer.purge(blocking=False)

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as failure:
            error = self._failures[0] if self._failures else failure.args[0]
            raise KafkaTrouble(
                f"The table `{self._table.spec.name}` cannot be written to Kafka at {self._table.properties.servers}: "
                f"{error.str()}"
            ) from None

    def _produced(
        self, topics: pl.Series, values: pl.Series, keys: pl.Series, times: pl.Series, headers: pl.Series
    ) -> Iterable[None]:
        names: Iterable[str] = repeat(topics[0]) if len(self._table.topics) == 1 else topics.to_list()
        fields: list[Iterable[Any]] = [names, values.to_list()]
        plain = times.null_count() == headers.null_count() == len(values) and not self._fixed
        if keys.dtype != pl.Null or not plain:
            fields.append(keys.to_list())
        if plain:
            return map(self.producer.produce, *fields)
        partitions = map(self._partition_of, names) if self._fixed else repeat(_ANY_PARTITION)
        return map(self._produce, *fields, partitions, times.to_list(), headers.to_list())

    def _produce(
        self, topic: str, value: bytes, key: bytes, partition: int, time_ms: int | None, entries: list[Any] | None
    ) -> None:
        headers = [(each["f0"], each["f1"]) for each in entries or () if None not in each.values()]
        self.producer.produce(topic, value, key, partition, timestamp=time_ms or 0, headers=headers)

    def _partition_of(self, topic: str) -> int:
        if topic not in self._fixed_partitions:
            self._fixed_partitions[topic] = self._subtask_index % Cluster(self._table.properties).open_for_writing(
                topic
            )
        return self._fixed_partitions[topic]

    def _wait_until(self, queued: int) -> None:
        """It ends at the latest when messages time out. Only a flush makes the client send without lingering."""
        while len(self.producer) > queued and not (self._failures or self._abandoned):
            self.producer.poll(_WAIT_S) if queued else self.producer.flush(_WAIT_S)
        if self._failures:
            raise KafkaException(self._failures[0])


class DirectWriter(Writer):
    """At least once: a checkpoint waits until the brokers have all rows before it."""

    def __init__(self, table: KafkaTable, encode: Callable[[Batch], Batch], subtask: Subtask) -> None:
        self._sender, self._encode, self._wake = Sender(table, subtask.index), encode, subtask.wake
        self._thread = ThreadPoolExecutor(1, "kafka producer")
        self._under_way: deque[Future[None]] = deque()

    def write(self, batch: Batch) -> None:
        self._submit(functools.partial(self._sender.send, self._encode(batch)))

    def is_full(self) -> bool:
        while self._under_way and self._under_way[0].done():
            self._under_way.popleft().result()
        return len(self._under_way) > 1

    def prepare(self, last: bool) -> Callable[[], Any]:
        self._submit(self._sender.flush)
        work = list(self._under_way)

        def finish() -> None:
            for each in work:
                each.result()

        return finish

    def close(self) -> None:
        self._sender.abandon()
        self._thread.shutdown(cancel_futures=True)

    def _submit(self, work: Callable[[], None]) -> None:
        self._under_way.append(future := self._thread.submit(self._sender.explaining()(work)))
        future.add_done_callback(lambda _: self._wake())
