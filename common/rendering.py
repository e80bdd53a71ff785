"""Bound expressions as SQL text, for plans and for run-time errors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Call, Column, Expr, Literal

_INFIX = {"AND", "OR", "+", "-", "*", "/", "%", "||", "=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"}
_UNITS_MS = {"DAY": 86_400_000, "HOUR": 3_600_000, "MINUTE": 60_000, "SECOND": 1_000}
_LONGEST = 300


def render(expression: Expr, names: Sequence[str]) -> str:
    """The SQL for an expression over columns with these names, cut short if it is very long."""
    sql = _sql(expression, names, depth=0)
    return sql if len(sql) <= _LONGEST else sql[:_LONGEST] + "..."


def render_duration(millis: int) -> str:
    for unit, length in _UNITS_MS.items():
        if millis and millis % length == 0:
            return f"INTERVAL '{millis // length}' {unit}"
    return f"INTERVAL '{millis / 1000:.15g}' SECOND"


def _sql(node: Expr, names: Sequence[str], depth: int) -> str:
    if isinstance(node, Column):
        return names[node.index]
    if isinstance(node, Literal):
        return _constant(node)
    if not isinstance(node, Call) or depth > 12:
        return "..."
    args = [_sql(arg, names, depth + 1) for arg in node.args[:_LONGEST]]
    if node.name in ("CAST", "TRY_CAST"):
        return f"{node.name}({args[0]} AS {node.type.or_null()})"
    if node.name == "EXTRACT":
        return f"EXTRACT({' FROM '.join(args)})"
    if node.name in ("FLOOR", "CEIL"):
        return f"{node.name}({' TO '.join(args)})"
    if node.name in ("LIKE", "SIMILAR"):
        sql = f"{args[0]} {node.name.replace('SIMILAR', 'SIMILAR TO')} {' ESCAPE '.join(args[1:])}"
    elif node.name in _INFIX and len(args) > 1:
        sql = f" {node.name} ".join(args)
    elif node.name.startswith("IS "):
        sql = f"{args[0]} {node.name}"
    elif node.name == "IN":
        sql = f"{args[0]} IN ({', '.join(args[1:])})"
    else:
        return f"{node.name}({', '.join(args)})"
    return f"({sql})" if depth else sql


def _constant(node: Literal) -> str:
    kind, value = node.type.kind, node.value
    if value is None:
        return "NULL"
    if kind in t.TEXTS:
        return "'" + str(value).replace("'", "''") + "'"
    if kind is Kind.INTERVAL_MILLIS:
        return render_duration(value)
    if kind is Kind.INTERVAL_MONTHS:
        return f"INTERVAL '{value}' MONTH"
    if kind in t.BINARIES:
        return f"X'{value.hex()}'"
    if kind in t.TIMESTAMPS | {Kind.DATE, Kind.TIME}:
        return f"{kind} '{_moment(value, node.type)}'"
    return str(value).upper() if kind is Kind.BOOLEAN else str(value)


def _moment(ticks: int, sql_type: DataType) -> str:
    if sql_type.kind is Kind.DATE:
        return str(np.datetime64(ticks, "D"))
    digits = 9 if sql_type.kind is Kind.TIME else max(3, -(-sql_type.precision // 3) * 3)
    seconds, fraction = divmod(ticks, 10**digits)
    day, _, clock = str(np.datetime64(seconds, "s")).partition("T")
    clock += f".{fraction:0{digits}}".rstrip("0").rstrip(".")
    return clock if sql_type.kind is Kind.TIME else f"{day} {clock}"
