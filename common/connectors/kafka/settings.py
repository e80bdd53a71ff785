"""The options of Kafka tables, under Flink's names."""

from __future__ import annotations

import re
from typing import Any

from tailrace.common.connectors import CONNECTOR_NAME
from tailrace.common.options import Option, duration_ms, integer, one_of

_NAME = r"[a-zA-Z0-9._-]{1,249}"
_NO_EFFECT = "Taken for Flink's sake, without effect."
_MODES = ("latest-offset", "group-offsets", "timestamp", "specific-offsets")


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(";") if name.strip()))


def is_topic_name(text: str) -> bool:
    return bool(re.fullmatch(_NAME, text))


def _topic(text: str) -> str:
    if not is_topic_name(text):
        raise ValueError("made of names with up to 249 letters, digits and . _ - (a list has ; between them)")
    return text


def _topics(text: str) -> list[str]:
    return [_topic(name) for name in _names(text) or [""]]


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise ValueError(f"a regular expression ({error})") from None


def _places(text: str) -> dict[tuple[str, int], int]:
    """An offset for each topic and partition. The topic is empty where it is not named."""
    entry = rf"(?:topic:({_NAME}),\s*)?partition:([0-9]{{1,9}}),\s*offset:([0-9]{{1,18}})"
    matches = [re.fullmatch(entry, each) for each in _names(text)]
    if not matches or not all(matches):
        raise ValueError("like 'partition:0,offset:42;partition:1,offset:300'")
    return {(match[1] or "", int(match[2])): int(match[3]) for match in matches if match}


def _partitions(text: str) -> set[tuple[str, int]]:
    matches = [re.fullmatch(rf"({_NAME}):([0-9]{{1,9}})", each) for each in _names(text)]
    if not matches or not all(matches):
        raise ValueError("like 'orders:0;orders:2'")
    return {(match[1], int(match[2])) for match in matches if match}


_GUARANTEES = one_of("exactly-once", "at-least-once", "none")

TOPIC = Option[list[str]]("topic", _topics, [], "The topic, or several with `;` between them.")
PATTERN = Option[re.Pattern[str] | None](
    "topic-pattern", _pattern, None, "In place of 'topic': a regular expression that the whole name must match."
)
SERVERS = Option("properties.bootstrap.servers", str, "", "It lists brokers, as in 'localhost:9092'.")
GROUP = Option("properties.group.id", str, "", "The consumer group that is told how far the job has read.")
FORMAT = Option("format", str, "", "It says how values are written, as in 'format' = 'json'.")
VALUE_FORMAT = Option("value.format", str, "", "It says how values are written; its options start with `value.`.")
KEY_FORMAT = Option("key.format", str, "", "It says how keys are written; its options start with `key.`.")
KEY_FIELDS = Option[list[str]]("key.fields", _names, [], "It lists the columns of the key, with `;` between them.")
KEY_PREFIX = Option("key.fields-prefix", str, "", "What the names of the key's columns start with, and its fields not.")
VALUE_FIELDS = Option("value.fields-include", one_of("ALL", "EXCEPT_KEY"), "ALL", "Which columns the value holds.")

STARTUP = Option(
    "scan.startup.mode",
    one_of("earliest-offset", *_MODES),
    "group-offsets",
    "Where a new job starts: 'earliest-offset', 'latest-offset', 'group-offsets', 'timestamp' or 'specific-offsets'.",
)
START_TIME = Option("scan.startup.timestamp-millis", integer(0), 0, "It gives the time for the mode 'timestamp'.")
START_OFFSETS = Option[dict[tuple[str, int], int]](
    "scan.startup.specific-offsets", _places, {}, "It gives offsets, as in 'partition:0,offset:42;...'."
)
BOUNDED = Option(
    "scan.bounded.mode",
    one_of("unbounded", *_MODES),
    "unbounded",
    "Where reading ends: 'latest-offset', 'group-offsets', 'timestamp' or 'specific-offsets'.",
)
STOP_TIME = Option("scan.bounded.timestamp-millis", integer(0), 0, "It gives the time for the mode 'timestamp'.")
STOP_OFFSETS = Option[dict[tuple[str, int], int]](
    "scan.bounded.specific-offsets", _places, {}, "It gives the first offsets that are not read, as for the start."
)
PARTITIONS = Option[set[tuple[str, int]]](
    "scan.partitions", _partitions, set(), "Read only these partitions, as in 'orders:0;orders:2'."
)
DISCOVERY = Option(
    "scan.topic-partition-discovery.interval",
    duration_ms,
    10_000,
    "How often to look for new partitions and topics; 0 for never.",
)
IDLE_TIMEOUT = Option[int | None](
    "scan.watermark.idle-timeout", duration_ms, None, "This table's own 'table.exec.source.idle-timeout'."
)

SEMANTIC = Option("sink.semantic", _GUARANTEES, "exactly-once", "The older name of 'sink.delivery-guarantee'.")
GUARANTEE = Option(
    "sink.delivery-guarantee",
    _GUARANTEES,
    "exactly-once",
    "With 'exactly-once', rows are written at checkpoints. With 'at-least-once' or 'none', they are written at once.",
    formerly=SEMANTIC.name,
)
ID_PREFIX = Option("sink.transactional-id-prefix", str, "tailrace", "What the ids of transactions start with.")
MARKER_TOPIC = Option(
    "sink.marker-topic", _topic, "_tailrace-commits", "The compacted topic that records what has been written."
)
PARTITIONER = Option(
    "sink.partitioner",
    one_of("default", "fixed", "round-robin"),
    "default",
    "With 'fixed', each subtask writes one partition. Otherwise keys are hashed as Kafka's Java client does it.",
)

UPSERT_OPTIONS: list[Option[Any]] = [
    *(CONNECTOR_NAME, TOPIC, PATTERN, SERVERS, GROUP, VALUE_FORMAT, KEY_FORMAT, KEY_PREFIX, VALUE_FIELDS),
    *(BOUNDED, STOP_TIME, STOP_OFFSETS, DISCOVERY, IDLE_TIMEOUT, GUARANTEE, ID_PREFIX, MARKER_TOPIC),
    *(
        Option(name, str, "", _NO_EFFECT)
        for name in (
            "scan.parallelism",
            "scan.watermark.emit.strategy",
            "scan.watermark.alignment.group",
            "scan.watermark.alignment.max-drift",
            "scan.watermark.alignment.update-interval",
            "sink.parallelism",
            "sink.buffer-flush.max-rows",
            "sink.buffer-flush.interval",
            "sink.transaction-naming-strategy",
        )
    ),
]
OPTIONS = [*UPSERT_OPTIONS, FORMAT, KEY_FIELDS, STARTUP, START_TIME, START_OFFSETS, PARTITIONS, PARTITIONER, SEMANTIC]
