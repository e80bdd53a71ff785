"""TUMBLE, HOP, CUMULATE and SESSION: as table functions, and in their older place in GROUP BY."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tailrace.common.datatypes import Kind
from tailrace.common.errors import suggest
from tailrace.common.expressions import Column
from tailrace.common.plan.aggregation import AssignWindows, window_fields
from tailrace.common.plan.node import Field, Node, Window
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.scope import Binder, Scope, binds_table_function
from tailrace.jobmanager.sql import Syntax

_LENGTHS = {"TUMBLE": ["SIZE"], "HOP": ["SLIDE", "SIZE"], "CUMULATE": ["STEP", "SIZE"], "SESSION": ["GAP"]}
_GROUP_WINDOWS = ("TUMBLE", "HOP", "SESSION")
_PARTS = {"START": 0, "END": 1, "ROWTIME": 2, "PROCTIME": 2}
BOUND_FUNCTIONS = tuple(f"{kind}_{part}" for kind in _GROUP_WINDOWS for part in _PARTS)


def time_attribute(scope: Scope, syntax: Syntax, user: str) -> Column:
    """Bind a column that must be an event-time or a processing-time attribute."""
    column = scope.bind(syntax)
    if isinstance(column, Column) and scope.node.fields[column.index].time:
        return column
    name = syntax.at.text if syntax.at else "this"
    if usable := [field.name for field in scope.node.fields if field.time]:
        fix = f"Use `{usable[0]}`."
    elif column.type.kind in (Kind.TIMESTAMP, Kind.TIMESTAMP_LTZ):
        fix = (
            f"In its table, add: WATERMARK FOR {name} AS {name} - INTERVAL '5' SECOND\n"
            "  A time attribute becomes a plain timestamp in any expression, aggregate or regular join."
        )
    else:
        fix = f"In its table, add: et AS TO_TIMESTAMP_LTZ({name}, 3), WATERMARK FOR et AS et - INTERVAL '5' SECOND"
    raise syntax.error(f"{user} needs a time attribute, but `{name}` has no watermark.", fix)


@binds_table_function(*_LENGTHS)
def _window_table(binder: Binder, syntax: Syntax) -> Scope:
    kind, _, args, _ = parts_of(syntax)
    usage = f"Write it as {kind}(TABLE name, DESCRIPTOR(time_column), {', '.join(_LENGTHS[kind]).lower()})."
    named = arguments_by_name(
        syntax, args, ["DATA", "TIMECOL", *_LENGTHS[kind]], ["OFFSET"] * (kind != "SESSION"), usage
    )
    rows, partition = table_argument(binder, named["DATA"], usage)
    if partition and kind != "SESSION":
        raise named["DATA"].error(f"{kind} takes no PARTITION BY.", "Only sessions depend on a key.")
    descriptor = parts_of(named["TIMECOL"]) if named["TIMECOL"].kind == "call" else None
    if descriptor is None or descriptor.name != "DESCRIPTOR" or len(descriptor.args) != 1:
        raise named["TIMECOL"].error(f"{kind} needs its time column in a DESCRIPTOR.", usage)
    time = time_attribute(rows, descriptor.args[0], kind).index
    window = _window(rows, syntax, kind, rows.node.fields[time], named)
    if taken := {field.name for field in window_fields(window)} & set(rows.node.names):
        raise named["DATA"].error(
            f"The input of {kind} has a column `{min(taken)}` already.", "Rename it, or leave it out."
        )
    return binder.scope(_assigned(rows.node, window, time, partition, syntax))


def is_group_window(syntax: Syntax) -> bool:
    return syntax.kind == "call" and parts_of(syntax).name in _GROUP_WINDOWS


@dataclass(frozen=True)
class GroupWindow:
    window: Window
    time: int
    syntax: Syntax

    @staticmethod
    def bind(scope: Scope, syntax: Syntax) -> GroupWindow:
        """Takes TUMBLE(...) as well as TUMBLE_START(...) and its like, which repeat its arguments."""
        name, _, args, _ = parts_of(syntax)
        kind = name.partition("_")[0]
        usage = f"Write it as {name}(time_column, {', '.join(_LENGTHS[kind]).lower()})."
        named = arguments_by_name(syntax, args, ["TIMECOL", *_LENGTHS[kind]], [], usage)
        time = time_attribute(scope, named["TIMECOL"], name).index
        return GroupWindow(_window(scope, syntax, kind, scope.node.fields[time], named), time, syntax)

    def assign(self, source: Node, keys: Sequence[int]) -> Node:
        return _assigned(source, self.window, self.time, keys if self.window.kind == "SESSION" else (), self.syntax)

    def part(self, scope: Scope, syntax: Syntax) -> int:
        """Which of `window_fields` a call such as TUMBLE_START asks for."""
        name, asked = parts_of(syntax).name, GroupWindow.bind(scope, syntax)
        if (asked.window, asked.time) != (self.window, self.time):
            raise syntax.error(f"{name} does not match the window in GROUP BY.", "Give both the same arguments.")
        part = name.partition("_")[2]
        if part == "ROWTIME" != self.window.time:
            raise syntax.error(f"{name} needs a window on event time.", f"Use {self.window.kind}_PROCTIME.")
        return _PARTS[part]


def _assigned(source: Node, window: Window, time: int, partition: Sequence[int], syntax: Syntax) -> Node:
    # A session holds its rows back, so their own times fall behind the watermark.
    kept = (Field(field.name, field.type, None if window.kind == "SESSION" else field.time) for field in source.fields)
    fields = (*kept, *window_fields(window))
    return Node(AssignWindows(window, time, tuple(partition)), (source,), fields, str(syntax.at or ""))


def arguments_by_name(
    call: Syntax, args: Sequence[Syntax], required: list[str], optional: list[str], usage: str
) -> dict[str, Syntax]:
    kind, names = parts_of(call).name, required + optional
    if len(args) > len(names):
        raise args[len(names)].error(f"{kind} has too many arguments.", usage)
    named = {}
    for position, arg in zip(names, args, strict=False):
        name, value = (
            (arg.children[0].text.upper(), arg.children[1]) if arg.kind == "named_argument" else (position, arg)
        )
        if name not in names:
            raise arg.error(f"{kind} has no argument {name}.", suggest(name, names))
        named[name] = value
    if missing := [name for name in required if name not in named]:
        raise call.error(f"{kind} lacks its argument {missing[0]}.", usage)
    return named


def table_argument(binder: Binder, argument: Syntax, usage: str) -> tuple[Scope, list[int]]:
    if argument.kind not in ("table_argument", "scalar_query"):
        raise argument.error("The first argument must be a table or a query.", usage)
    table, partition_by = argument.children[0], (*argument.children, None)[1]
    rows = binder.relation(table) if table.kind == "table" else binder.scope(binder.query(table))
    keys = [] if partition_by is None else partition_by.children if partition_by.kind == "row" else [partition_by]
    columns = [column.index for column in rows.bind_all(keys) if isinstance(column, Column)]
    if len(columns) < len(keys):
        raise argument.error("PARTITION BY takes only columns here.", "Compute the key in a view first.")
    return rows, columns


def _window(scope: Scope, syntax: Syntax, kind: Any, time: Field, args: Mapping[str, Syntax]) -> Window:
    wanted = "a constant interval of days or shorter units, such as INTERVAL '10' MINUTE"
    lengths = {
        name: scope.constant(args[name], [Kind.INTERVAL_MILLIS], f"{wanted}, for {kind}")
        for name in [*_LENGTHS[kind], "OFFSET"]
        if name in args
    }
    offset_ms = lengths.pop("OFFSET", 0)
    for name, length in lengths.items():
        if length <= 0:
            raise args[name].error(f"The {name.lower()} of {kind} must be longer than zero.")
    step_ms, size_ms = lengths[_LENGTHS[kind][0]], lengths[_LENGTHS[kind][-1]]
    if kind == "CUMULATE" and size_ms % step_ms:
        raise syntax.error("The size of CUMULATE must be a whole number of steps.")
    assert time.time is not None
    return Window(kind, size_ms, step_ms, offset_ms, time.time, time.type.kind is Kind.TIMESTAMP_LTZ)
