"""Binding the table that takes another's late rows. The planner adds the writing, where rows can be late at all."""

from __future__ import annotations

import dataclasses

from msgspec.structs import replace

from tailrace.common.errors import SqlError, suggest
from tailrace.common.expressions import substitute
from tailrace.common.plan.late_rows import LATE_ROWS_TABLE
from tailrace.common.plan.node import Node, inputs_first
from tailrace.common.plan.rowwise import Calc, pick
from tailrace.common.plan.tables import LateTable, Scan, Write
from tailrace.jobmanager.binder import tables
from tailrace.jobmanager.binder.catalog import Setting, TableDefinition
from tailrace.jobmanager.binder.inserts import Target
from tailrace.jobmanager.binder.scope import Binder
from tailrace.jobmanager.sql import Syntax, parse_name


def scan(binder: Binder, name: str, table: TableDefinition, use: Syntax, database: str | None = None) -> Node:
    """A scan of a table, which knows where its late rows go. That table is looked for in `database`."""
    rows = tables.scan(binder, name, table, use)
    if (setting := table.options.get(LATE_ROWS_TABLE.name)) is None:
        return rows
    try:
        return _with_late_table(binder, rows, table, setting, database)
    except SqlError as error:
        raise SqlError(
            f"The late rows of `{name}` cannot go to '{setting.value}'. {error.cause}", error.fix, setting.at or use.at
        ) from None


def _with_late_table(
    binder: Binder, rows: Node, table: TableDefinition, setting: Setting, database: str | None
) -> Node:
    source = inputs_first([rows])[0].op
    assert isinstance(source, Scan)
    if source.watermark is None:
        raise SqlError("Without a watermark, no row is late.", f"Add one, or remove '{LATE_ROWS_TABLE.name}'.")
    if source.changes != "append":
        raise SqlError(
            "They are changes, which make no sense apart from the rest.", f"Remove '{LATE_ROWS_TABLE.name}'."
        )
    path, target = binder.catalog.find(parse_name(setting.value), database)
    if not isinstance(target, TableDefinition):
        raise SqlError("That is a view, which cannot be written.")
    names = [column.name for column in target.columns if not column.expression and not column.virtual]
    for column in source.table.columns:
        if column.name not in names:
            raise SqlError(
                f"That table has no column `{column.name}`, which would be lost.",
                f"Columns are matched by name. LIKE `{source.table.name}` (EXCLUDING ALL) copies them.",
            )
    for name in names:
        if name not in rows.names:
            raise SqlError(f"Nothing would fill its column `{name}`.", suggest(name, rows.names) or "Leave it out.")
    chosen = [rows.names.index(name) for name in names]
    written = Target(binder, path.name, target, Syntax("insert", [])).write(pick(rows, chosen))
    write, casts = written.op, written.inputs[0].op
    assert isinstance(write, Write) and isinstance(casts, Calc)
    values = tuple(substitute(output, [rows.column(index) for index in chosen]) for output in casts.outputs)
    late = LateTable(replace(write, for_late_rows=True), values, tuple(written.inputs[0].names))
    return dataclasses.replace(rows, op=replace(source, late=late))
