"""From streams to tables."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from tailrace.common import datatypes as t
from tailrace.common import typeinfo
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import SqlError, located, suggest
from tailrace.common.expressions import Expr, substitute
from tailrace.common.functions import call, cast
from tailrace.common.plan.node import Field, Node, Time
from tailrace.common.plan.rowwise import Calc, pick
from tailrace.common.plan.table_api import AssignWatermarks
from tailrace.common.streaming.columns import fields_for
from tailrace.datastream import DataStream
from tailrace.datastream.tables import node_of
from tailrace.jobmanager.binder import Binder, tables
from tailrace.jobmanager.binder.catalog import ColumnDefinition, TableDefinition
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.sql import Syntax
from tailrace.table._selection import check_unique, expressions_of
from tailrace.table._syntax import column, here, node, refusal
from tailrace.table.changelog_mode import ChangelogMode
from tailrace.table.expression import Expression, name_of
from tailrace.table.schema import Schema
from tailrace.table.table_pipeline import with_physical_columns

RECORD_TIME = {"rowtime": t.timestamp_ltz()}
"""The metadata of a stream."""

_PRIMITIVES = t.INTEGERS | t.FLOATS | {Kind.BOOLEAN}


def table_of(
    binder: Binder, stream: DataStream, layout: Sequence[Expression | Schema], mode: ChangelogMode
) -> tuple[Node, TableDefinition | None]:
    type_info = stream.get_type()
    with located(here()):
        fields = fields_for(type_info)
    if mode is not ChangelogMode.INSERT_ONLY and not isinstance(type_info, typeinfo.RowTypeInfo):
        raise refusal(f"A changelog is a stream of Rows, not of {type_info}.")
    match layout:
        case [Schema() as schema]:
            table = schema._table
        case []:
            table = TableDefinition(at=here())
        case _:
            return _picked(stream, fields, expressions_of(layout)), None
    # Java's tuples and single values cannot hold null for a number, and Flink's schemas say so.
    plain = not isinstance(type_info, typeinfo.RowTypeInfo | typeinfo.ClassTypeInfo)
    shown = [Field(each.name, each.type.or_null(not (plain and each.type.kind in _PRIMITIVES))) for each in fields]
    wanted = [each.name for each in with_physical_columns(table, shown).columns]
    check_unique(wanted)
    table = _with_all_fields(table, shown)
    rows = _declared(binder, stream, fields, table, changing=mode is not ChangelogMode.INSERT_ONLY)
    if mode is ChangelogMode.UPSERT:
        rows = tables.normalized(binder, "of the stream", table, rows, node("table"))
    return (rows, table) if wanted == rows.names else (pick(rows, list(map(rows.names.index, wanted))), None)


def _with_all_fields(table: TableDefinition, fields: Sequence[Field]) -> TableDefinition:
    """A computed column may use a field that the schema leaves out."""
    columns = {field.name: ColumnDefinition(field.name, field.type) for field in fields}
    return dataclasses.replace(table, columns=tuple((columns | {each.name: each for each in table.columns}).values()))


def _records(stream: DataStream, fields: Sequence[Field], time: DataType | None, changing: bool = False) -> Node:
    timed = [*fields, Field("$rowtime", time)] if time else fields
    return node_of(stream, timed, "StreamToTable", with_times=time is not None, changing=changing)


def _declared(
    binder: Binder, stream: DataStream, fields: Sequence[Field], table: TableDefinition, changing: bool
) -> Node:
    inherits = table.watermark is not None and _is_source_watermark(table.watermark.expression)
    if table.watermark and inherits:
        table = dataclasses.replace(
            table, watermark=table.watermark._replace(expression=column(table.watermark.column))
        )
    schema = tables.resolve(binder, table)
    # As a TIMESTAMP, a record's time is that of UTC, or it would fall out of step with the watermarks.
    kinds = [each.type.kind for each in schema.stored if each.metadata and each.type]
    time = t.timestamp() if Kind.TIMESTAMP in kinds else RECORD_TIME["rowtime"]
    records = _records(stream, fields, time if kinds else None, changing)
    stored = [_stored(records, len(fields), each, tables.stored_type(table, each)) for each in schema.stored]
    outputs = tuple(substitute(output, stored) for output in schema.outputs)
    rows = Node(Calc(outputs), (records,), schema.fields, str(here()))
    return Node(AssignWatermarks(schema.watermark), (rows,), rows.fields) if schema.watermark and not inherits else rows


def _is_source_watermark(shown: Syntax) -> bool:
    inner = shown.children[0] if shown.kind == "shown" else shown
    return inner.kind == "call" and parts_of(inner).name == "SOURCE_WATERMARK"


def _stored(records: Node, width: int, declared: ColumnDefinition, sql_type: DataType) -> Expr:
    names = records.names[:width]
    if tables.metadata_type(declared, RECORD_TIME):
        value = records.column(width)
    elif declared.name in names:
        value = records.column(names.index(declared.name))
    else:
        raise SqlError(f"The stream has no field `{declared.name}`.", suggest(declared.name, names), declared.at)
    with located(declared.at):
        return cast(value, sql_type)


def _picked(stream: DataStream, fields: Sequence[Field], layout: Sequence[Syntax]) -> Node:
    """Fields are found by name if any is named. If none is, they are renamed in order."""
    wanted = list(map(_reference, layout))
    known = [field.name for field in fields]
    by_name = any(source in known for source, _, _ in wanted)
    if [time for _, _, time in wanted].count(Time.ROWTIME) > 1:
        raise refusal("Only one column can be the rowtime.")
    records = _records(stream, fields, t.timestamp() if any(each[2] is Time.ROWTIME for each in wanted) else None)
    outputs: list[Expr] = []
    for position, (source, _, time) in enumerate(wanted):
        index = (known.index(source) if source in known else len(known)) if by_name else position
        replaced = fields[index] if index < len(fields) else None
        if time and replaced and (time is Time.PROCTIME or replaced.type.kind not in {Kind.BIGINT, *t.TIMESTAMPS}):
            fix = "Add it under a new name, after the fields. Only a rowtime can replace one, of a LONG or a timestamp."
            raise layout[position].error(f"This {time.lower()} would replace the field `{replaced.name}`.", fix)
        if not time and not replaced:
            raise layout[position].error(f"The stream has no field for `{source}`.", suggest(source, known))
        outputs.append(call("PROCTIME") if time is Time.PROCTIME else records.column(len(fields) if time else index))
    check_unique([name for _, name, _ in wanted])
    named = (Field(name, output.type.or_null(), time) for (_, name, time), output in zip(wanted, outputs, strict=True))
    return Node(Calc(tuple(outputs)), (records,), tuple(named), str(here()))


def _reference(syntax: Syntax) -> tuple[str, str, Time | None]:
    """The field that an expression such as `col("a").rowtime.alias("b")` names, its new name, and its kind of time."""
    if syntax.kind not in ("as", "rowtime", "proctime"):
        return name_of(Expression(syntax)), name_of(Expression(syntax)), None
    source, name, time = _reference(syntax.children[0])
    return (source, syntax.children[1].text, time) if syntax.kind == "as" else (source, name, Time(syntax.kind.upper()))
