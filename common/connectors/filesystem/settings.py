"""The options of the filesystem connector, and what its source and sink both make of a table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from tailrace.common import formats, options, storage
from tailrace.common.config import Config
from tailrace.common.connectors import CONNECTOR_NAME
from tailrace.common.connectors.filesystem import packing, partitions
from tailrace.common.errors import SqlError
from tailrace.common.options import Option, boolean, duration_ms, integer, one_of, size_bytes
from tailrace.common.plan.tables import TableSpec
from tailrace.common.storage.s3 import OPTIONS as S3_OPTIONS
from tailrace.common.zones import Zone


def _file_name(text: str) -> str:
    if text in ("", ".", "..") or "/" in text or "\0" in text:
        raise ValueError("a name for a file or a folder")
    return text


def _pattern(text: str) -> re.Pattern[str] | None:
    try:
        return re.compile(text)
    except re.error as error:
        raise ValueError(f"a regular expression ({error})") from None


PATH = Option(
    "path",
    options.location,
    "",
    "It names the file or the folder, local or as s3://bucket/key. A relative path starts at the client's folder.",
)
FORMAT = Option("format", str, "", "It says how rows are written, as in 'format' = 'csv'.")
PATH_PATTERN = Option("source.path.regex-pattern", _pattern, None, "Read only the files whose whole path matches.")
WATCH_INTERVAL = Option(
    "source.monitor-interval",
    duration_ms,
    0,
    "Look for new files this often, for ever. Each is read once, so move it in whole.",
)
PART_PREFIX = Option("sink.part-prefix", _file_name, "part", "What the name of each file starts with.")
PART_SUFFIX = Option(
    "sink.part-suffix", lambda text: text and _file_name(text), "", "What it ends with, such as '.csv'."
)
CLOCK_FOLDER = Option(
    "sink.clock-folder.pattern", str, "", "A Java pattern that names a folder after the time of writing."
)
CLOCK_ZONE = Option("sink.clock-folder.time-zone", str, "", "The zone of that time. By default the session's.")
DEFAULT_PARTITION = Option("partition.default-name", _file_name, "__DEFAULT_PARTITION__", "The folder for NULL and ''.")
FILE_SIZE = Option("sink.rolling-policy.file-size", size_bytes, 128 << 20, "A file is closed once it is this large.")
COMMIT_POLICY = Option(
    "sink.partition-commit.policy.kind",
    one_of("success-file"),
    "",
    "'success-file' marks each partition once it is complete.",
)
SUCCESS_FILE = Option("sink.partition-commit.success-file.name", _file_name, "_SUCCESS", "The name of that mark.")
COMMIT_TRIGGER = Option(
    "sink.partition-commit.trigger",
    one_of("process-time", "partition-time"),
    "process-time",
    "A partition is complete by the clock, counted from its creation; or by the watermark, counted from its own time.",
)
COMMIT_DELAY = Option("sink.partition-commit.delay", duration_ms, 0, "How long after that time it is complete.")
COMMIT_ZONE = Option(
    "sink.partition-commit.watermark-time-zone", Zone.named, Zone.named("UTC"), "The zone of a partition's time."
)
TIME_PATTERN = Option(
    "partition.time-extractor.timestamp-pattern",
    str,
    "",
    "A partition's time from its keys, as in '$dt $hr:00:00'. By default the first key.",
)
TIME_FORMAT = Option(
    "partition.time-extractor.timestamp-formatter",
    str,
    "",
    "The Java pattern of that time. By default a timestamp or a date.",
)
_NO_EFFECT = "Taken for Flink's sake, without effect: "
OPTIONS: list[Option[Any]] = [
    *(CONNECTOR_NAME, PATH, FORMAT, PATH_PATTERN, DEFAULT_PARTITION, FILE_SIZE),
    *packing.OPTIONS,
    *(WATCH_INTERVAL, PART_PREFIX, PART_SUFFIX, CLOCK_FOLDER, CLOCK_ZONE),
    *(COMMIT_POLICY, SUCCESS_FILE, COMMIT_TRIGGER, COMMIT_DELAY, COMMIT_ZONE, TIME_PATTERN, TIME_FORMAT),
    ROLLOVER := Option(
        "sink.rolling-policy.rollover-interval", duration_ms, 1_800_000, "A file is closed once it is this old."
    ),
    INACTIVITY := Option(
        "sink.rolling-policy.inactivity-interval", duration_ms, 1_800_000, "Or once it has been unused this long."
    ),
    Option("sink.rolling-policy.check-interval", duration_ms, 0, _NO_EFFECT + "a file's age is checked at each write."),
    Option("partition.time-extractor.kind", one_of("default"), "default", _NO_EFFECT + "there is only this kind."),
    Option("sink.parallelism", integer(1), 0, _NO_EFFECT + "every vertex has the job's parallelism."),
    Option(
        "sink.shuffle-by-partition.enable", boolean, False, _NO_EFFECT + "each subtask writes the rows that it has."
    ),
    Option("source.report-statistics", one_of("ALL", "NONE"), "ALL", _NO_EFFECT + "the planner uses no statistics."),
]


class FileTable:
    def __init__(self, table: TableSpec, config: Config) -> None:
        self.name, self.options = table.name, table.options
        self.config = {**config, **{key: value for key, value in table.settings if key.startswith("s3.")}}
        format_name = FORMAT.require(self.options)
        options.check(
            self.options, [*OPTIONS, *S3_OPTIONS, *formats.prefixed_options(format_name)], "The filesystem connector"
        )
        self.path = storage.at(PATH.require(self.options), self.config)
        self.partition_fields = [table.columns[key] for key in table.partition_keys]
        self.record_columns = [index for index in range(len(table.columns)) if index not in table.partition_keys]
        """Those that are in the files. The others are in the names of the folders."""
        if not self.record_columns:
            raise SqlError(f"Every column of `{table.name}` is a partition key, which leaves nothing for the files.")
        for field in self.partition_fields:
            if field.type.children:
                raise SqlError(f"The partition key `{field.name}` is {field.type.bare()}, which cannot name a folder.")
        fields = [table.columns[index] for index in self.record_columns]
        self.codec = formats.format_named(format_name).codec(
            fields, formats.own_options(format_name, self.options), config
        )
        self.codec.check_for_files()
        self.packing = packing.Packing.of(self.options, self.codec)
        self.part_suffix = self.packing.suffix_after(PART_SUFFIX.read(self.options))

    def folders_of(self, values: Sequence[pl.Series]) -> list[str]:
        return partitions.folders_of(self.partition_fields, values, DEFAULT_PARTITION.read(self.options))

    def is_visible(self, name: str) -> bool:
        return partitions.is_visible(self.partition_fields, name)
