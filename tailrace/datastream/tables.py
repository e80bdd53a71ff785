"""Between streams and the nodes of tables. Timestamps, watermarks and lateness cross in both directions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.streams import ColumnsToRecords, RecordsToColumns
from tailrace.common.typeinfo import TypeInformation
from tailrace.datastream.steps import Step
from tailrace.datastream.stream import DataStream

if TYPE_CHECKING:
    from tailrace.datastream.stream_execution_environment import StreamExecutionEnvironment


def stream_of(
    env: StreamExecutionEnvironment,
    node: Node,
    type_info: TypeInformation,
    name: str,
    *,
    unordered: bool = False,
    **details: Any,
) -> DataStream:
    """`details` are those of `ColumnsToRecords`. By default, the records have all of the node's columns."""
    details = {"columns": tuple(range(len(node.fields))), **details}
    step = env._program.step(ColumnsToRecords, name, [], None, type_info, **details)
    step.table, step.unordered = node, unordered
    return DataStream(env, step, type_info)


def node_of(stream: DataStream, fields: Sequence[Field], name: str, **details: Any) -> Node:
    """`fields` are those of `fields_for(stream.get_type())`, and one more `with_times`: see `RecordsToColumns`."""
    return stream._env._program.node_for_table(_to_columns(stream, fields, name, **details))


def write_to(
    stream: DataStream, fields: Sequence[Field], name: str, sink: Callable[[Node], Node], **details: Any
) -> Step:
    """Have the environment's next job feed the stream's columns to the node that `sink` makes."""
    step = _to_columns(stream, fields, name, **details)
    stream._env._program.end_at(step, sink)
    return step


def _to_columns(stream: DataStream, fields: Sequence[Field], name: str, **details: Any) -> Step:
    step = stream._env._program.step(RecordsToColumns, name, stream._outlets, None, stream.get_type(), True, **details)
    step.fields = tuple(fields)
    return step
