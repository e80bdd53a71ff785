"""Questions to a Kafka cluster. Each blocks until it is answered, or its time is up."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from tailrace.common.connectors.kafka.properties import Properties
from tailrace.common.connectors.kafka.splits import Partition
from tailrace.common.errors import DataError, TailraceError

_Result = TypeVar("_Result")

_RETRY_AFTER_S = 0.1
_INTERNAL_TOPICS = {"__consumer_offsets", "__transaction_state", "__share_group_state"}
_REFUSALS = (KafkaError._AUTHENTICATION, KafkaError._SSL)
_LASTING = re.compile(r"AUTH|SSL|INVALID_|POLICY|UNSUPPORTED|TOPIC_EXCEPTION")
"""The names of the errors that asking again would not cure."""


class KafkaTrouble(TailraceError):
    """It may pass, so the job restarts."""


class Unreachable(KafkaTrouble):
    pass


def connect(kind: Callable[[dict[str, Any]], _Result], settings: dict[str, Any]) -> _Result:
    try:
        return kind(settings)
    except KafkaException as error:
        raise DataError(
            f"Kafka's client refuses the table's `properties.*`: {error.args[0].str()}\n"
            "  It takes librdkafka's settings, and the usual ones of the Java client."
        ) from None


def assign(consumer: Consumer, starts: list[TopicPartition]) -> None:
    """A client that does not know the leaders yet would rest for half a second before it asks for the first offsets."""
    with contextlib.suppress(KafkaException):
        for topic in {each.topic for each in starts}:
            consumer.list_topics(topic, timeout=1)
    consumer.incremental_assign(starts)


@contextlib.contextmanager
def first_contact(properties: Properties) -> Iterator[Cluster]:
    """As a job starts, trouble most likely comes from a wrong option, which no restart would cure."""
    try:
        yield Cluster(properties)
    except KafkaTrouble as trouble:
        raise DataError(str(trouble)) from None


class Cluster:
    def __init__(self, properties: Properties, timeout_s: float = 0) -> None:
        self._properties, self._timeout_s = properties, timeout_s or properties.timeout_s
        self._errors: list[KafkaError] = []
        self._settings = properties.for_admin() | {"error_cb": self._errors.append}
        self._admin = connect(AdminClient, self._settings)

    def brokers(self) -> int:
        return len(self._ask(lambda: self._result(self._admin.describe_cluster(request_timeout=self._timeout_s))).nodes)

    def topics(self) -> list[str]:
        self.brokers()  # This fails at once if the login is refused.
        return sorted(
            self._ask(lambda: self._admin.list_topics(timeout=self._timeout_s)).topics.keys() - _INTERNAL_TOPICS
        )

    def partitions(self, topics: Sequence[str]) -> list[Partition]:
        """Of those topics that exist. Asking does not create them."""

        def describe() -> list[Partition]:
            answers = self._admin.describe_topics(TopicCollection(list(topics)), request_timeout=self._timeout_s)
            found = filter(None, (self._result(each, KafkaError.UNKNOWN_TOPIC_OR_PART) for each in answers.values()))
            return [Partition(topic.name, each.id, str(topic.topic_id)) for topic in found for each in topic.partitions]

        return sorted(self._ask(describe)) if topics else []

    def ends(self, partitions: Sequence[Partition], uncommitted: bool = False) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.latest(), uncommitted)

    def offsets_at(self, partitions: Sequence[Partition], time_ms: int) -> dict[Partition, int]:
        """Of the first message with this time or a later one, or else of the end."""
        ends = self.ends(partitions)  # First, or a message that comes in between would be on the wrong side.
        found = self._offsets(partitions, OffsetSpec.for_timestamp(time_ms))
        return {each: found[each] if found[each] >= 0 else ends[each] for each in partitions}

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, int]:
        """The offsets of the table's group, where it has any."""
        group = self._properties.group

        def fetch() -> Any:
            question = [ConsumerGroupTopicPartitions(group, [TopicPartition(*each[:2]) for each in partitions])]
            return self._result(
                self._admin.list_consumer_group_offsets(question, request_timeout=self._timeout_s)[group]
            )

        offsets = {(each.topic, each.partition): each.offset for each in self._ask(fetch).topic_partitions}
        return {each: offsets[each[:2]] for each in partitions if offsets.get(each[:2], -1) >= 0}

    def open_for_writing(self, topic: str) -> int:
        """Its number of partitions. As a first message would, this creates the topic if the brokers allow that."""
        self.brokers()

        def count() -> int:
            found = self._admin.list_topics(topic, self._timeout_s).topics[topic]
            if found.error:
                raise KafkaException(KafkaError(found.error.code(), f"{found.error.str()}: {topic}"))
            return len(found.partitions)

        return self._ask(count)

    def create(self, topic: str, config: Mapping[str, str]) -> None:
        """With one partition. It is no fault if it exists."""
        new = NewTopic(topic, 1, min(self.brokers(), 3), config=dict(config))
        self._ask(
            lambda: self._result(
                self._admin.create_topics([new], request_timeout=self._timeout_s)[topic],
                KafkaError.TOPIC_ALREADY_EXISTS,
            )
        )

    def _offsets(self, partitions: Sequence[Partition], spec: Any, uncommitted: bool = False) -> dict[Partition, int]:
        committed = self._properties.reads_committed and not uncommitted
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED

        def fetch() -> dict[Partition, int]:
            question = {TopicPartition(*each[:2]): spec for each in partitions}
            answers = self._admin.list_offsets(question, isolation_level=level, request_timeout=self._timeout_s)
            return {each: self._result(answers[TopicPartition(*each[:2])]).offset for each in partitions}

        return self._ask(fetch)

    def _result(self, answer: Future[Any], harmless: int | None = None) -> Any:
        while not wait([answer], _RETRY_AFTER_S).done:
            self._admin.poll(0)
            if refusal := next((error for error in self._errors if error.code() in _REFUSALS), None):
                raise KafkaException(refusal)
        try:
            return answer.result()
        except KafkaException as error:
            if error.args[0].code() != harmless:
                raise
            return None

    def _ask(self, question: Callable[[], _Result]) -> _Result:
        servers, deadline = self._properties.servers, time.monotonic() + self._timeout_s
        self._admin.poll(0)
        self._errors.clear()
        while True:
            try:
                return question()
            except KafkaException as failure:
                error = failure.args[0]
            if _LASTING.search(error.name()):
                hint = "\n  Check the table's `properties.*` for SASL and TLS." * (error.code() in _REFUSALS)
                raise KafkaTrouble(f"Kafka at {servers} refuses: {error.str()}{hint}")
            if time.monotonic() > deadline:
                cause = next((each for each in self._errors if each.code() != KafkaError._ALL_BROKERS_DOWN), error)
                raise Unreachable(
                    f"Kafka at {servers} has not answered as asked in {self._timeout_s:g} s: {cause.str()}\n"
                    "  Check the address and 'properties.security.protocol', and that the topic exists."
                )
            time.sleep(_RETRY_AFTER_S)
            self._admin = connect(AdminClient, self._settings)  # What the old one knows of leaders may be the cause.
