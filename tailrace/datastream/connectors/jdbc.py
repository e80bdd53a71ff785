"""Running an SQL statement for each record, on the jdbc connector that tables use."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Self

from tailrace.common import datatypes as t
from tailrace.common.connectors import CONNECTOR_NAME, sink_of
from tailrace.common.connectors.jdbc import settings
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.streams import StreamMap
from tailrace.common.plan.tables import TableSpec, Write
from tailrace.common.streaming.columns import fields_for
from tailrace.common.typeinfo import TypeInformation
from tailrace.datastream.connectors.base import Sink
from tailrace.datastream.settings import DataStreamSink
from tailrace.datastream.stream import DataStream
from tailrace.datastream.tables import write_to

__all__ = ["JdbcConnectionOptions", "JdbcExecutionOptions", "JdbcSink"]


class _ConnectionBuilder:
    def __init__(self) -> None:
        self._options = JdbcConnectionOptions()

    def with_url(self, url: str) -> Self:
        return self._with(url=url)

    def with_driver_name(self, driver_name: str) -> Self:
        return self._with(driver_name=driver_name)

    def with_user_name(self, user_name: str) -> Self:
        return self._with(user_name=user_name)

    def with_password(self, password: str) -> Self:
        return self._with(password=password)

    def build(self) -> JdbcConnectionOptions:
        return self._options

    def _with(self, **changes: str) -> Self:
        self._options = replace(self._options, **changes)
        return self


@dataclass(frozen=True)
class JdbcConnectionOptions:
    url: str = field(default="", repr=False)
    driver_name: str = ""
    user_name: str = ""
    password: str = field(default="", repr=False)

    JdbcConnectionOptionsBuilder = _ConnectionBuilder

    def get_db_url(self) -> str:
        return self.url

    def get_driver_name(self) -> str:
        return self.driver_name

    def get_user_name(self) -> str:
        return self.user_name

    def get_password(self) -> str:
        return self.password


class _ExecutionBuilder:
    def __init__(self) -> None:
        self._options = JdbcExecutionOptions()

    def with_batch_size(self, size: int) -> Self:
        return self._with(batch_size=size)

    def with_batch_interval_ms(self, interval_ms: int) -> Self:
        return self._with(batch_interval_ms=interval_ms)

    def with_max_retries(self, max_retries: int) -> Self:
        return self._with(max_retries=max_retries)

    def build(self) -> JdbcExecutionOptions:
        return self._options

    def _with(self, **changes: int) -> Self:
        self._options = replace(self._options, **changes)
        return self


@dataclass(frozen=True)
class JdbcExecutionOptions:
    """Only the retries have an effect: a batch is what one checkpoint holds."""

    batch_size: int = 5000
    batch_interval_ms: int = 0
    max_retries: int = settings.SINK_RETRIES.default

    Builder = _ExecutionBuilder

    @staticmethod
    def defaults() -> JdbcExecutionOptions:
        return JdbcExecutionOptions()

    @staticmethod
    def builder() -> _ExecutionBuilder:
        return _ExecutionBuilder()

    def get_batch_size(self) -> int:
        return self.batch_size

    def get_batch_interval_ms(self) -> int:
        return self.batch_interval_ms

    def get_max_retries(self) -> int:
        return self.max_retries


class JdbcSink(Sink):
    def __init__(self, options: dict[str, str], type_info: TypeInformation) -> None:
        self._options, self._type_info = options, type_info

    @staticmethod
    def sink(
        sql: str,
        type_info: TypeInformation,
        jdbc_connection_options: JdbcConnectionOptions,
        jdbc_execution_options: JdbcExecutionOptions | None = None,
    ) -> JdbcSink:
        """`sql` has a ? for each field of a row. It takes effect exactly once for each, when a checkpoint completes."""
        options = {
            CONNECTOR_NAME.name: "jdbc",
            settings.STATEMENT.name: sql,
            settings.URL.name: jdbc_connection_options.url,
            settings.USERNAME.name: jdbc_connection_options.user_name,
            settings.PASSWORD.name: jdbc_connection_options.password,
            settings.SINK_RETRIES.name: str((jdbc_execution_options or JdbcExecutionOptions()).max_retries),
        }
        return JdbcSink(options, type_info)

    def consume(self, stream: DataStream) -> DataStreamSink:
        columns = tuple(Field(each.name, _to_the_microsecond(each.type)) for each in fields_for(self._type_info))
        write = Write(TableSpec("JdbcSink", columns, tuple(self._options.items())), "append")
        sink_of(write, stream._env._program.session.binder().config)
        typed = stream._then(StreamMap, "JdbcSink", lambda record: record, None, self._type_info, result="record")
        write_to(typed, columns, "JdbcSink", lambda node: Node(write, (node,), node.fields))
        return DataStreamSink(typed._own_step("add_sink"))


def _to_the_microsecond(declared: DataType) -> DataType:
    return DataType(declared.kind, 6) if declared.kind in t.TIMESTAMPS | {Kind.TIME} else declared
