"""Files as sources and sinks, on the filesystem connector that tables use."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from typing import Self

from tailrace.common import datatypes as t
from tailrace.common import storage
from tailrace.common.connectors import sink_of, source_of
from tailrace.common.connectors.filesystem import settings
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Column
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.streams import StreamMap
from tailrace.common.plan.tables import Scan, TableSpec, Write
from tailrace.common.serialization import Encoder
from tailrace.common.streaming.text import java_text
from tailrace.common.time import Length, millis
from tailrace.common.typeinfo import TypeInformation, Types
from tailrace.datastream.connectors.base import Sink, Source
from tailrace.datastream.settings import DataStreamSink
from tailrace.datastream.stream import DataStream
from tailrace.datastream.stream_execution_environment import StreamExecutionEnvironment
from tailrace.datastream.tables import stream_of, write_to


@dataclass(frozen=True)
class StreamFormat:
    """A format of the filesystem connector, with the columns that it reads or writes."""

    options: dict[str, str]
    columns: tuple[Field, ...]
    type_info: TypeInformation

    @staticmethod
    def text_line_format(charset_name: str = "UTF-8") -> StreamFormat:
        options = {"format": "raw", "raw.charset": charset_name}
        return StreamFormat(options, (Field("line", t.STRING),), Types.STRING())

    def table(self, name: str, path: str, options: dict[str, str]) -> TableSpec:
        every = {"connector": "filesystem", "path": path, **self.options, **options}
        return TableSpec(name, self.columns, tuple(every.items()))


@dataclass
class FileSource(Source):
    """It is its own builder."""

    _format: StreamFormat
    _paths: list[str]
    _options: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def for_record_stream_format(stream_format: StreamFormat, *paths: str) -> FileSource:
        """Each path is a file or a folder. Names that start with . or _ are passed over."""
        if not paths:
            raise SqlError("A FileSource needs at least one path.")
        return FileSource(stream_format, list(map(os.fspath, paths)))

    for_bulk_file_format = for_record_stream_format

    def process_static_file_set(self) -> Self:
        self._options = {}
        return self

    def monitor_continuously(self, discovery_interval: Length) -> Self:
        self._options = {"source.monitor-interval": f"{millis(discovery_interval, 'The interval', least=1)} ms"}
        return self

    def build(self) -> Self:
        return replace(self)

    def stream(self, env: StreamExecutionEnvironment) -> DataStream:
        first, *others = (self._stream(env, path) for path in self._paths)
        return first.union(*others) if others else first

    def _stream(self, env: StreamExecutionEnvironment, path: str) -> DataStream:
        table = self._format.table("FileSource", path, self._options)
        config = env._program.session.binder().config
        bounded = source_of(table, config).bounded
        columns = tuple(Column(index, column.type) for index, column in enumerate(table.columns))
        scan = Node(Scan(table, tuple(range(len(columns))), columns, None, "append", bounded), (), table.columns)
        one_file = len(self._paths) == 1 and storage.at(settings.PATH.read(table.options), config).is_file()
        return stream_of(env, scan, self._format.type_info, "FileSource", unordered=bounded and not one_file)


FileSourceBuilder = FileSource
BulkFormat = StreamFormat


@dataclass(frozen=True)
class BucketAssigner:
    pattern: str = ""
    zone: str = ""

    @staticmethod
    def base_path_bucket_assigner() -> BucketAssigner:
        return BucketAssigner()

    @staticmethod
    def date_time_bucket_assigner(format_str: str = "yyyy-MM-dd--HH", timezone_id: str | None = None) -> BucketAssigner:
        """Folders that are named after the time of writing."""
        return BucketAssigner(format_str, timezone_id or "")


@dataclass(frozen=True)
class RollingPolicy:
    """Whatever it says, a file is also finished at each checkpoint."""

    options: dict[str, str]

    @staticmethod
    def default_rolling_policy(
        part_size: int = 128 << 20, rollover_interval: int = 60_000, inactivity_interval: int = 60_000
    ) -> RollingPolicy:
        limits = {settings.FILE_SIZE: part_size, settings.ROLLOVER: rollover_interval}
        limits[settings.INACTIVITY] = inactivity_interval
        return RollingPolicy({option.name: str(limit) for option, limit in limits.items()})

    @staticmethod
    def on_checkpoint_rolling_policy() -> RollingPolicy:
        return RollingPolicy({})


@dataclass
class OutputFileConfig:
    """It is its own builder."""

    part_prefix: str = "part"
    part_suffix: str = ""

    @staticmethod
    def builder() -> OutputFileConfig:
        return OutputFileConfig()

    def with_part_prefix(self, prefix: str) -> Self:
        self.part_prefix = prefix
        return self

    def with_part_suffix(self, suffix: str) -> Self:
        self.part_suffix = suffix
        return self

    def build(self) -> Self:
        return replace(self)

    def get_part_prefix(self) -> str:
        return self.part_prefix

    def get_part_suffix(self) -> str:
        return self.part_suffix


@dataclass
class FileSink(Sink):
    """Files stay hidden until a checkpoint or the job's end commits them. It is its own builder."""

    _path: str
    _format: StreamFormat
    _buckets: BucketAssigner = field(default_factory=BucketAssigner.date_time_bucket_assigner)
    _rolling: RollingPolicy = field(default_factory=RollingPolicy.default_rolling_policy)
    _names: OutputFileConfig = field(default_factory=OutputFileConfig)

    @staticmethod
    def for_row_format(base_path: str, encoder: Encoder) -> FileSink:
        return FileSink(os.fspath(base_path), StreamFormat.text_line_format(encoder.charset_name))

    @staticmethod
    def for_bulk_format(base_path: str, writer_factory: StreamFormat) -> FileSink:
        return FileSink(os.fspath(base_path), writer_factory)

    def with_bucket_assigner(self, bucket_assigner: BucketAssigner) -> Self:
        self._buckets = bucket_assigner
        return self

    def with_rolling_policy(self, rolling_policy: RollingPolicy) -> Self:
        self._rolling = rolling_policy
        return self

    def with_output_file_config(self, output_file_config: OutputFileConfig) -> Self:
        if "/" in output_file_config.part_prefix + output_file_config.part_suffix:
            raise SqlError("The prefix and the suffix of a file's name cannot hold a slash.")
        self._names = output_file_config
        return self

    def with_bucket_check_interval(self, interval: int) -> Self:
        """Taken for PyFlink's sake, without effect: a file's age is checked at each write."""
        return self

    def build(self) -> Self:
        return replace(self)

    def consume(self, stream: DataStream) -> DataStreamSink:
        layout = {
            "sink.part-prefix": self._names.part_prefix,
            "sink.part-suffix": self._names.part_suffix,
            "sink.clock-folder.pattern": self._buckets.pattern,
            "sink.clock-folder.time-zone": self._buckets.zone,
        }
        write = Write(self._format.table("FileSink", self._path, self._rolling.options | layout), "append")
        sink_of(write, stream._env._program.session.binder().config)
        as_lines = self._format.type_info == Types.STRING()
        encode = java_text(stream._declared) if as_lines else lambda record: record
        encoded = stream._then(StreamMap, "FileSink", encode, None, self._format.type_info, result="record")
        write_to(encoded, self._format.columns, "FileSink", lambda node: Node(write, (node,), node.fields))
        return DataStreamSink(encoded._own_step("sink_to"))
