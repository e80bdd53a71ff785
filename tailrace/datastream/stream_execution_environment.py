from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, Self

from tailrace.common.config import RUNTIME_MODE
from tailrace.common.configuration import Configuration
from tailrace.common.errors import SqlError
from tailrace.common.execution_config import ExecutionConfig
from tailrace.common.job_client import JobClient, JobExecutionResult
from tailrace.common.plan.streams import StreamSource
from tailrace.common.streaming.conforming import conform
from tailrace.common.streaming.endpoints import ParallelSourceFunction, ReplayableSource, SourceFunction
from tailrace.common.streaming.hints import type_of_values
from tailrace.common.streaming.records import BATCH_RECORDS
from tailrace.common.streaming.singles import each_single, to_single
from tailrace.common.streaming.socket_source import SocketTextSource
from tailrace.common.time import Length
from tailrace.common.typeinfo import ANY, Types, checked
from tailrace.common.user_code import attachments, name_of, pack
from tailrace.common.watermark_strategy import WatermarkStrategy
from tailrace.datastream.checkpoint_config import CheckpointConfig, CheckpointingMode
from tailrace.datastream.connectors.base import Source
from tailrace.datastream.connectors.number_seq import NumberSequenceSource
from tailrace.datastream.execution_mode import RuntimeExecutionMode
from tailrace.datastream.program import Program
from tailrace.datastream.stream import DataStream, MaybeType
from tailrace.jobmanager.planner.explain import explain
from tailrace.jobmanager.statements.settings import assign

_VALUES_THAT_SHOW_A_TYPE = 1_000


class StreamExecutionEnvironment:
    """Gathers a program's steps, and runs them as a job on the cluster that SQL runs on too.

    >>> env = StreamExecutionEnvironment.get_execution_environment().set_parallelism(1)
    >>> list(env.from_collection([1, 2, 3]).map(lambda n: n * n).execute_and_collect())
    [1, 4, 9]
    """

    def __init__(self) -> None:
        self._program = Program()
        self._config = self._program.session.config

    @staticmethod
    def get_execution_environment(configuration: Configuration | None = None) -> StreamExecutionEnvironment:
        env = StreamExecutionEnvironment()
        env.configure(configuration or Configuration())
        return env

    def from_collection(self, collection: Iterable[Any], type_info: MaybeType = None) -> DataStream:
        """The records travel with the job, and one subtask emits them in order."""
        values, name, pieces, inferred = iter(collection), "The collection", list[bytes](), ANY
        cut = each_single(type_info or ANY, to_single)
        while piece := conform(list(itertools.islice(values, BATCH_RECORDS)), checked(type_info or ANY), name):
            inferred = inferred if pieces or type_info else type_of_values(piece[:_VALUES_THAT_SHOW_A_TYPE])
            pieces.append(pack(list(map(cut, piece)) if cut else piece, name))
        step = self._program.step(StreamSource, "Collection", [], pieces, bounded=True)
        return DataStream(self, step, type_info, inferred).force_non_parallel()

    def from_sequence(self, start: int, end: int) -> DataStream:
        """The numbers from `start` to `end`, both included."""
        return NumberSequenceSource(start, end).stream(self)

    def from_source(
        self,
        source: Source | ReplayableSource,
        watermark_strategy: WatermarkStrategy,
        source_name: str,
        type_info: MaybeType = None,
    ) -> DataStream:
        if isinstance(source, Source) and (stream := source.stream_with_watermarks(self, watermark_strategy)):
            return stream.name(source_name)
        stream = source.stream(self) if isinstance(source, Source) else self.add_source(source, source_name, type_info)
        if stream._step:
            stream.name(source_name)
        if watermark_strategy == WatermarkStrategy.no_watermarks():
            return stream
        timed = stream.assign_timestamps_and_watermarks(watermark_strategy)
        timed._step = stream._step or timed._step  # The two are one step to the user, and the second follows the first.
        return timed

    def add_source(
        self,
        source_func: SourceFunction | ReplayableSource,
        source_name: str | None = None,
        type_info: MaybeType = None,
    ) -> DataStream:
        if not isinstance(source_func, SourceFunction | ReplayableSource):
            raise SqlError(f"A source is a SourceFunction or a ReplayableSource, not {source_func!r}.")
        bounded = isinstance(source_func, ReplayableSource) and source_func.bounded
        name = source_name or f"Source {name_of(source_func)}"
        step = self._program.step(StreamSource, name, [], source_func, type_info, bounded=bounded)
        step.unordered = bounded and type(source_func).splits is not ReplayableSource.splits  # type: ignore[union-attr]
        stream = DataStream(self, step, type_info)
        is_parallel = isinstance(source_func, ParallelSourceFunction | ReplayableSource)
        return stream if is_parallel else stream.force_non_parallel()

    def socket_text_stream(self, hostname: str, port: int, delimiter: str = "\n", max_retry: int = 0) -> DataStream:
        """The lines that a server sends, until it closes the connection. They cannot be read again after a failure."""
        if not isinstance(port, int) or not 0 < port < 65_536:
            raise SqlError(f"A port is a number from 1 to 65535, not {port!r}.")
        if not delimiter:
            raise SqlError("The delimiter cannot be empty.")
        source = SocketTextSource(hostname, port, delimiter.encode(), max_retry)
        step = self._program.step(StreamSource, f"Socket {hostname}:{port}", [], source, Types.STRING(), bounded=False)
        step.unordered = False
        return DataStream(self, step, Types.STRING()).force_non_parallel()

    def execute(self, job_name: str | None = None) -> JobExecutionResult:
        """Run the steps that were added since the last job, and wait. Raises JobError if the job fails."""
        return self.execute_async(job_name).get_job_execution_result().result()

    def execute_async(self, job_name: str | None = None) -> JobClient:
        return JobClient(self._program.submit(job_name))

    def get_execution_plan(self) -> str:
        """As text, in the form that EXPLAIN gives."""
        return explain(self._program.roots())

    def configure(self, configuration: Configuration) -> None:
        for key, value in configuration.to_dict().items():
            assign(self._config, key, value)

    def get_config(self) -> ExecutionConfig:
        return ExecutionConfig(self._config)

    def set_parallelism(self, parallelism: int) -> Self:
        self.get_config().set_parallelism(parallelism)
        return self

    def get_parallelism(self) -> int:
        return self.get_config().get_parallelism()

    def set_max_parallelism(self, max_parallelism: int) -> Self:
        self.get_config().set_max_parallelism(max_parallelism)
        return self

    def get_max_parallelism(self) -> int:
        return self.get_config().get_max_parallelism()

    def set_runtime_mode(self, execution_mode: RuntimeExecutionMode) -> Self:
        self._config[RUNTIME_MODE.name] = execution_mode.name.lower()
        return self

    def get_checkpoint_config(self) -> CheckpointConfig:
        return CheckpointConfig(self._config)

    def enable_checkpointing(self, interval: Length, mode: CheckpointingMode | None = None) -> Self:
        self.get_checkpoint_config().set_checkpoint_interval(interval)
        return self

    def get_checkpoint_interval(self) -> int:
        return self.get_checkpoint_config().get_checkpoint_interval()

    def get_checkpointing_mode(self) -> CheckpointingMode:
        return self.get_checkpoint_config().get_checkpointing_mode()

    def set_default_savepoint_directory(self, directory: str) -> Self:
        self._config["execution.checkpointing.savepoint-dir"] = directory
        return self

    def add_python_file(self, file_path: str) -> None:
        """Let functions import this module or those in this folder, or open this other file, on any machine."""
        attachments.add_python_file(self._config, file_path)

    def add_python_archive(self, archive_path: str, target_dir: str | None = None) -> None:
        """Functions find its content in the folder `target_dir`, or else in one with the archive's name."""
        attachments.add_python_archive(self._config, archive_path, target_dir)

    def _serve_the_jvm(self, *args: object, **kwargs: object) -> Self:
        """Taken for PyFlink's sake, without effect. Workers run the Python that the cluster was started with."""
        return self

    add_jars = add_classpaths = set_python_executable = set_python_requirements = close = _serve_the_jvm
    set_buffer_timeout = disable_operator_chaining = register_slot_sharing_group = _serve_the_jvm
    enable_changelog_state_backend = _serve_the_jvm
