"""A subtask's one consumer. It runs on a thread of its own, and reads only so far ahead of the job."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from collections import deque
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl
from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, Message, TopicPartition

from tailrace.common.connectors import Subtask
from tailrace.common.connectors.kafka.cluster import Cluster, KafkaTrouble, Unreachable, assign, connect
from tailrace.common.connectors.kafka.messages import Collector
from tailrace.common.connectors.kafka.reader import PartitionReader
from tailrace.common.connectors.kafka.splits import EARLIEST, Partition, Selection
from tailrace.common.connectors.kafka.table import KafkaTable
from tailrace.common.errors import DataError

_READ_AHEAD_BYTES = 32 << 20
_CALL_MESSAGES = 1_000
"""Few enough that their objects stay in the cache."""
_FRAME_MESSAGES = 20_000
_FRAME_S = 0.02
_WAIT_S = 0.1
_COMMIT_WAIT_S = 3.0
_TOPIC_MISSING = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_PARTITION, KafkaError._UNKNOWN_TOPIC)
_HARMLESS = (KafkaError._TRANSPORT, KafkaError._RESOLVE, KafkaError.GROUP_AUTHORIZATION_FAILED)
_GO_ON = "To go on without those messages, add 'properties.auto.offset.reset' = 'earliest'."


class Feed:
    def __init__(self, table: KafkaTable, selection: Selection, look_every_s: float) -> None:
        self.existing: list[Partition] = []
        """The table's partitions, when they were last looked up."""
        self.readers: list[PartitionReader] = []
        self._table, self._properties, self._selection = table, table.properties, selection
        self._look_every_s = look_every_s
        self._subtask: Subtask | None = None
        self._fields = {"partition", "offset"}
        self._arrivals: deque[PartitionReader] = deque()
        self._assigned: dict[tuple[str, int], PartitionReader] = {}
        self._commits: deque[Mapping[Partition, int]] = deque(maxlen=1)
        self._unconfirmed: list[TopicPartition] = []
        self._failure: BaseException | None = None
        self._stirred, self._stopping = threading.Event(), False
        self._look_at_s = 0.0
        self._thread = threading.Thread(target=self._run, name="kafka consumer", daemon=True)
        self._thread.start()

    # For the worker.

    def add(self, reader: PartitionReader, fields: Collection[str], subtask: Subtask) -> None:
        self._subtask = subtask
        self._fields = {*self._fields, *fields, *(["topic"] if len(self._table.topics) != 1 else [])}
        self.readers.append(reader)
        self._arrivals.append(reader)
        self.attend()

    def attend(self) -> None:
        """Let the thread know that there may be room, and raise what has ended it."""
        self._stirred.set()
        if self._failure:
            raise self._failure

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        self._commits.append(offsets)
        self._stirred.set()

    def close(self) -> None:
        self._stopping = True
        self._stirred.set()
        self._thread.join(_COMMIT_WAIT_S if self._properties.commits_offsets else 0)

    # On its own thread.

    def _run(self) -> None:
        try:
            self._cluster = Cluster(self._properties)
            callbacks = {"error_cb": self._on_error, "on_commit": self._on_commit}
            with contextlib.closing(connect(Consumer, self._properties.for_consumer() | callbacks)) as self._consumer:
                while not self._stopping:
                    self._work()
                self._send_commit()
                if self._unconfirmed:
                    self._consumer.commit(offsets=self._unconfirmed, asynchronous=False)
        except BaseException as error:
            self._failure = error
            for reader in self.readers:
                reader.ready_at_ms = 0
            self._wake()

    def _work(self) -> None:
        self._stirred.clear()
        self._send_commit()
        if time.monotonic() >= self._look_at_s:
            self._look()
        self._assign()
        if not self._assigned or sum(each.bytes_held for each in self._assigned.values()) >= _READ_AHEAD_BYTES:
            self._stirred.wait(_WAIT_S)
        elif (first := self._consumer.poll(_WAIT_S)) is not None:
            collector, deadline = Collector(self._fields), time.monotonic() + _FRAME_S
            collector.add([first])
            while collector.size < _FRAME_MESSAGES and time.monotonic() < deadline:
                if not (messages := self._consumer.consume(_CALL_MESSAGES, 0)):
                    break
                collector.add(messages)
            if collector.size:
                self._deal(collector.frame())
            for event in collector.events:
                self._on_event(event)
            self._wake()

    def _look(self) -> None:
        readers = [reader for reader in self.readers if not reader.closed]
        try:
            self.existing = self._selection.partitions(self._cluster)
            if {reader.split.partition for reader in readers} - set(self.existing):
                time.sleep(1)  # The broker that answered may be the last to hear of a new topic.
                self.existing = self._selection.partitions(self._cluster)
        except Unreachable:
            self._say_unreachable()
            return
        finally:
            self._look_at_s = time.monotonic() + self._look_every_s
        existing = set(self.existing)
        for reader in readers:
            if reader.split.partition not in existing:
                self._give_up(reader)

    def _give_up(self, reader: PartitionReader) -> None:
        partition = reader.split.partition
        if not self._selection.includes(partition):
            self._say(f"Topic {partition.topic} was in the checkpoint, but the table no longer reads all of it.")
        elif self._table.pattern or self._properties.reset != "none":
            self._say(f"Topic {partition.topic} has been deleted. Any of its messages that were not read are lost.")
        else:
            raise DataError(f"Topic {partition.topic} has been deleted, with any messages not yet read.\n  {_GO_ON}")
        reader.abandon()
        self._wake()

    def _assign(self) -> None:
        for place in [place for place, reader in self._assigned.items() if reader.closed]:
            del self._assigned[place]
            self._consumer.incremental_unassign([TopicPartition(*place)])
        starts, existing = [], set(self.existing) if self._arrivals else ()
        while self._arrivals:
            reader = self._arrivals[0]
            if not reader.closed:
                if reader.split.partition not in existing:  # Its offsets must not be used on another topic of its name.
                    self._look_at_s = 0
                    break
                self._assigned[reader.split.partition[:2]] = reader
                starts.append(TopicPartition(*reader.split.partition[:2], reader.fetched))
            self._arrivals.popleft()
        if starts:
            assign(self._consumer, starts)

    def _deal(self, messages: pl.DataFrame) -> None:
        """They come in runs, each from one partition."""
        numbers, topics = messages["partition"].to_numpy(), messages.get_column("topic", default=None)
        changes = numbers[1:] != numbers[:-1]
        if topics is not None:
            changes |= (topics[1:] != topics[:-1]).to_numpy()
        for start, stop in itertools.pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(numbers)]):
            reader = self._assigned.get((self._table.topics[0] if topics is None else topics[start], numbers[start]))
            if reader and not reader.closed:
                reader.offer(messages.slice(start, stop - start))

    def _on_event(self, event: Message) -> None:
        error, reader = event.error(), self._assigned.get((event.topic(), event.partition()))
        if error.code() == KafkaError._PARTITION_EOF:
            if reader and not reader.closed:
                reader.reach_end(event.offset())
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            if reader and not reader.closed:
                self._reset(reader)
        elif error.code() in _TOPIC_MISSING:
            self._look_at_s = 0
        elif error.code() not in _HARMLESS:  # After some, such as for a damaged batch, the client would skip ahead.
            raise KafkaTrouble(f"Cannot read {reader.split.partition if reader else 'from Kafka'}: {error.str()}")

    def _reset(self, reader: PartitionReader) -> None:
        partition, reset = reader.split.partition, self._properties.reset
        gone = f"Offset {reader.fetched} is out of range in {partition}, as when messages expire before they are read."
        if reset == "none":
            raise DataError(f"{gone}\n  {_GO_ON}")
        self._say(f"{gone} The job goes on from the {reset} offset.")
        self._consumer.incremental_unassign([TopicPartition(*partition[:2])])
        reader.fetched = EARLIEST if reset == "earliest" else OFFSET_END
        self._consumer.incremental_assign([TopicPartition(*partition[:2], reader.fetched)])

    def _send_commit(self) -> None:
        if self._commits:
            self._unconfirmed = [TopicPartition(*each[:2], offset) for each, offset in self._commits.pop().items()]
            self._consumer.commit(offsets=self._unconfirmed)

    def _on_commit(self, error: KafkaError | None, offsets: list[TopicPartition]) -> None:
        if error:
            self._say(f"The group '{self._properties.group}' was not told how far the job has read: {error.str()}")
        elif _places(offsets) == _places(self._unconfirmed):
            self._unconfirmed = []

    def _on_error(self, error: KafkaError) -> None:
        if error.fatal():
            raise KafkaException(error)
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self._say_unreachable()

    def _say_unreachable(self) -> None:
        self._say(f"Kafka at {self._properties.servers} cannot be reached. The job keeps trying.")

    def _say(self, text: str) -> None:
        if self._subtask:
            self._subtask.remark(text)

    def _wake(self) -> None:
        if self._subtask:
            self._subtask.wake()


def _places(offsets: list[TopicPartition]) -> set[tuple[str, int, int]]:
    return {(each.topic, each.partition, each.offset) for each in offsets}
