"""What a stream is, and how it can end. `stream.py` adds how it can be transformed."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, cast, overload

from tailrace.common.execution_config import ExecutionConfig
from tailrace.common.plan import streams as ops
from tailrace.common.streaming import functions as f
from tailrace.common.streaming.endpoints import SinkFunction
from tailrace.common.streaming.records import Records
from tailrace.common.streaming.singles import each_single, to_shortest
from tailrace.common.typeinfo import ANY, TypeInformation
from tailrace.common.user_code import name_of
from tailrace.datastream.connectors.base import Sink
from tailrace.datastream.results import CloseableIterator
from tailrace.datastream.settings import DataStreamSink, StepSettings
from tailrace.datastream.steps import Outlet, Step

if TYPE_CHECKING:
    from tailrace.datastream.stream import DataStream
    from tailrace.datastream.stream_execution_environment import StreamExecutionEnvironment

MaybeType: TypeAlias = TypeInformation | None


class StreamBase(StepSettings):
    def __init__(
        self, env: StreamExecutionEnvironment, step: Step, declared: MaybeType = None, inferred: TypeInformation = ANY
    ) -> None:
        self._env = env
        self._step = step
        self._outlets = [Outlet(step)]
        self._declared = declared or ANY
        self._inferred = inferred

    def get_type(self) -> TypeInformation:
        """The declared type, or else what type hints or a collection's values show. That is used only for tables."""
        return self._inferred if self._declared == ANY else self._declared

    def get_execution_environment(self) -> StreamExecutionEnvironment:
        return self._env

    def get_execution_config(self) -> ExecutionConfig:
        return self._env.get_config()

    def print(self, sink_identifier: str | None = None) -> DataStreamSink:
        """Print each record where the program runs, after its subtask's number if there are several."""
        return self._end(ops.StreamPrint, "Print", None, self._declared, label=sink_identifier or "")

    def add_sink(self, sink_func: SinkFunction | Sink | Callable[[Any], object]) -> DataStreamSink:
        if isinstance(sink_func, Sink):  # JdbcSink is a SinkFunction in PyFlink.
            return sink_func.consume(cast("DataStream", self))
        f.method_of(sink_func, "invoke")
        return self._end(ops.StreamSink, f"Sink {name_of(sink_func)}", sink_func)

    @overload
    def execute_and_collect(
        self, job_execution_name: str | None = None, limit: None = None
    ) -> CloseableIterator[Any]: ...

    @overload
    def execute_and_collect(self, job_execution_name: str | None = None, *, limit: int) -> list[Any]: ...

    @overload
    def execute_and_collect(self, job_execution_name: str | None, limit: int) -> list[Any]: ...

    def execute_and_collect(
        self, job_execution_name: str | None = None, limit: int | None = None
    ) -> CloseableIterator[Any] | list[Any]:
        """Run the program, and give this stream's records as they come. With a `limit`, as a list."""
        self._end(ops.StreamCollect, "Collect", stays=True)
        job = self._env._program.submit(job_execution_name)
        batches = (cast(Records, batch).values for batch in job.results())
        values, shorten = itertools.chain.from_iterable(batches), each_single(self._declared, to_shortest)
        results = CloseableIterator(map(shorten, values) if shorten else values, job)
        if limit is None:
            return results
        with results:
            return list(itertools.islice(results, limit))

    def _end(self, kind: type[ops.StreamOp], name: str, *code: Any, **details: Any) -> DataStreamSink:
        step = self._env._program.step(kind, name, self._outlets, *code, **details)
        self._env._program.end_at(step)
        return DataStreamSink(step)
