"""The options of the parquet format."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tailrace.common.options import Option, boolean, integer, one_of, size_bytes
from tailrace.common.zones import Zone, system_zone

COMPRESSION = Option(
    "compression",
    one_of("snappy", "zstd", "gzip", "lz4", "lz4_raw", "brotli", "uncompressed"),
    "snappy",
    "How pages are compressed. Any of these is read.",
)
ZSTD_LEVEL = Option("compression.codec.zstd.level", integer(1, 22), 3, "A higher level is slower and smaller.")
BLOCK_SIZE = Option("block.size", size_bytes, 32 << 20, "The size of a row group, before it is compressed.")
PAGE_SIZE = Option("page.size", size_bytes, 1 << 20, "The size of a page.")
DICTIONARY = Option("enable.dictionary", boolean, True, "Store repeated values once.")
DICTIONARY_SIZE = Option(
    "dictionary.page.size", size_bytes, 128 << 10, "A column whose dictionary outgrows this goes on without one."
)
VERSION = Option("writer.version", one_of("v1", "PARQUET_1_0", "v2", "PARQUET_2_0"), "v1", "The version of the pages.")
INT64_TIMESTAMPS = Option(
    "write.int64.timestamp", boolean, True, "'false' writes timestamps as INT96, as Flink does and old Hive needs."
)
TIME_UNIT = Option(
    "timestamp.time.unit",
    one_of("millis", "micros", "nanos"),
    "",
    "The unit of an INT64 timestamp. By default the coarsest that holds the column's precision.",
)
UTC: Option[bool | None] = Option(
    "utc-timezone",
    boolean,
    None,
    "'false' stores a timestamp as the instant that it is in the machine's zone, and 'true' stores it as it is. "
    "By default INT96 is converted, as in Flink, and INT64 is not, as everywhere else.",
)
FAIL_ON_MISSING = Option(
    "fail-on-missing-field", boolean, True, "'false' reads NULL for a column that a file lacks, as an older one may."
)
_NO_EFFECT = "Taken for Flink's sake, without effect: "
OPTIONS: list[Option[Any]] = [
    *(COMPRESSION, ZSTD_LEVEL, BLOCK_SIZE, PAGE_SIZE, DICTIONARY, DICTIONARY_SIZE, VERSION),
    *(INT64_TIMESTAMPS, TIME_UNIT, UTC, FAIL_ON_MISSING),
    Option("batch-size", integer(1), 2048, _NO_EFFECT + "batches are sized by their bytes."),
    Option("writer.max-padding", size_bytes, 0, _NO_EFFECT + "row groups are not padded."),
    Option("validation", boolean, False, _NO_EFFECT + "rows always fit the schema."),
]


def zone_of_timestamps(options: Mapping[str, str], int96: bool) -> Zone:
    as_they_are = not int96 if (utc := UTC.read(options)) is None else utc
    return Zone.named("UTC") if as_they_are else system_zone()
