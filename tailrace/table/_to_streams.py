"""From tables to streams."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tailrace.client.session import Session, collected
from tailrace.common import datatypes as t
from tailrace.common.coercion import assignable
from tailrace.common.config import STATE_TTL
from tailrace.common.errors import located
from tailrace.common.functions import cast
from tailrace.common.plan.keyed_changes import DeleteUpdateBefore, UpsertMaterialize
from tailrace.common.plan.node import Field, Node, Time, Traits, inputs_first
from tailrace.common.plan.rowwise import project
from tailrace.common.row import Row, RowKind
from tailrace.common.streaming.columns import fields_for, type_info_of
from tailrace.common.typeinfo import CompositeTypeInfo, RowTypeInfo, TypeInformation, Types
from tailrace.datastream import DataStream, StreamExecutionEnvironment
from tailrace.datastream.tables import stream_of
from tailrace.jobmanager.binder import tables
from tailrace.jobmanager.binder.catalog import TableDefinition
from tailrace.jobmanager.planner import optimise
from tailrace.jobmanager.planner.changelog import derive_traits
from tailrace.jobmanager.planner.graph import is_bounded
from tailrace.table._from_streams import RECORD_TIME
from tailrace.table._syntax import here, refusal
from tailrace.table.changelog_mode import ChangelogMode
from tailrace.table.schema import Schema
from tailrace.table.table_pipeline import with_physical_columns


def rows_of(
    env: StreamExecutionEnvironment, session: Session, query: Node, schema: Schema | None, mode: ChangelogMode
) -> DataStream:
    """A metadata column 'rowtime' in the schema takes the query's last column, as the records' timestamps."""
    table = schema._table if schema else TableDefinition()
    times = [column for column in table.columns if tables.metadata_type(column, RECORD_TIME) and not column.virtual]
    table = with_physical_columns(table, query.fields[: len(query.fields) - len(times)])
    tables.resolve(session.binder(), replace(table, watermark=None))
    spec = tables.spec_of("", table)
    row = t.row((field.name for field in spec.columns), (field.type for field in spec.columns))
    return _stream(env, session, query, spec.columns, type_info_of(row), mode, bool(times), spec.primary_key)


def records_of(
    env: StreamExecutionEnvironment, session: Session, query: Node, type_info: TypeInformation, flagged: bool
) -> DataStream:
    with located(here()):
        fields = fields_for(type_info)
    if not flagged:
        return _stream(env, session, query, fields, type_info, ChangelogMode.INSERT_ONLY)
    # Only a Row has a kind, so each record travels as one.
    parts = type_info.get_field_types() if isinstance(type_info, CompositeTypeInfo) else [type_info]
    rows = _stream(env, session, query, fields, Types.ROW(parts), ChangelogMode.ALL)
    make = Row(*type_info.get_field_names()) if isinstance(type_info, RowTypeInfo) else getattr(type_info, "cls", None)
    composite, adding = isinstance(type_info, CompositeTypeInfo), (RowKind.INSERT, RowKind.UPDATE_AFTER)

    def flag(row: Row) -> tuple[bool, Any]:
        return row.get_row_kind() in adding, make(*row) if make else tuple(row) if composite else row[0]

    return _on_demand(rows.map(flag, Types.TUPLE([Types.BOOLEAN(), type_info])))


def _stream(
    env: StreamExecutionEnvironment,
    session: Session,
    query: Node,
    fields: Sequence[Field],
    type_info: TypeInformation,
    mode: ChangelogMode,
    ends_with_time: bool = False,
    key: tuple[int, ...] = (),
) -> DataStream:
    rows = _fitted(query, fields, ends_with_time)
    traits = Traits() if session.in_batch_mode else _traits(rows)
    if mode is ChangelogMode.INSERT_ONLY and traits.changing:
        raise refusal(
            "The table updates or deletes its rows, and this kind of stream can only append.",
            "Use to_changelog_stream, whose Rows say what kind of change they are.",
        )
    upserts = mode is ChangelogMode.UPSERT and traits.changing
    if upserts and key and not any(known <= set(key) for known in traits.keys):
        rows = Node(UpsertMaterialize(key, STATE_TTL.read(session.config)), (rows,), rows.fields, str(here()))
    elif upserts and not traits.keys:  # Without a key, a +U would not say which row it replaces.
        rows = Node(DeleteUpdateBefore(tuple(range(len(fields)))), (rows,), rows.fields, str(here()))
    stream = stream_of(
        env,
        rows,
        type_info,
        "TableToStream",
        unordered=is_bounded([rows]),
        columns=tuple(range(len(fields))),
        rowtime=len(fields) if len(rows.fields) > len(fields) else None,
        wants_before=not upserts,
    )
    # The table may send -U rows all the same: those of a changelog source, or those that another reader wants.
    return _on_demand(stream.filter(_is_upsert)) if upserts else stream


def _on_demand(stream: DataStream) -> DataStream:
    """A user's step runs even if nothing reads it. Ours must not, as the table may never end."""
    stream._env._program.run_only_if_read(stream._outlets[0].step)
    return stream


def _is_upsert(row: Row) -> bool:
    return row.get_row_kind() is not RowKind.UPDATE_BEFORE


def _fitted(query: Node, fields: Sequence[Field], ends_with_time: bool) -> Node:
    """The query's columns as the `fields`, and then the time of each row in milliseconds, if it has one."""
    given = query.columns()[: len(query.fields) - ends_with_time]
    if len(given) != len(fields) or not all(assignable(a.type, b.type) for a, b in zip(given, fields, strict=True)):
        own, wanted = (", ".join(f"{each.name} {each.type.bare()}" for each in side) for side in (query.fields, fields))
        raise refusal(
            f"The table's columns ({own}) do not fit the stream's ({wanted}).", "They are matched by position."
        )
    rowtimes = [index for index, field in enumerate(query.fields) if field.time is Time.ROWTIME]
    if len(rowtimes) > 1 and not ends_with_time:
        raise refusal(
            f"A record has one timestamp, but the table has several event times: {query.listed(rowtimes)}.",
            "Cast all but one of them to TIMESTAMP(3).",
        )
    times = [query.column(index) for index in ([len(given)] if ends_with_time else rowtimes)]
    if any(time.type.kind not in t.TIMESTAMPS for time in times):
        raise refusal(f"The last column, `{query.names[-1]}`, must be a timestamp to become the records' time.")
    outputs = [cast(column, field.type) for column, field in zip(given, fields, strict=True)]
    outputs += [cast(time, t.DataType(time.type.kind, 3)) for time in times]
    return project(query, outputs, [*(field.name for field in fields), "$rowtime"][: len(outputs)])


def _traits(rows: Node) -> Traits:
    """Only the optimised plan tells: a filter on ROW_NUMBER, for one, starts to update rows there."""
    (root,) = optimise([collected(rows)])
    return derive_traits(inputs_first([root]))[root.inputs[0]]
