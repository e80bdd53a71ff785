"""Aggregating by key, with and without windows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar

import msgspec
from msgspec.structs import replace

from tailrace.common import config, options
from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType
from tailrace.common.expressions import TRUE, Expr, columns_in
from tailrace.common.plan.node import Field, Kept, Narrowed, Node, Op, Time, Traits, Window, WindowColumn
from tailrace.common.plan.rowwise import select_list
from tailrace.common.rendering import render, render_duration
from tailrace.common.udf.declaration import UserFunction

MINI_BATCH = config.declare(
    "table.exec.mini-batch.enabled",
    options.boolean,
    False,
    "GROUP BY emits one update for each key in a batch, not one for each row. No row waits for a batch to fill, so "
    "Flink's other mini-batch options have no effect.",
)


class Accumulation(msgspec.Struct, frozen=True):
    """One accumulator of `taskmanager/accumulators/`, and what it is fed."""

    accumulator: str
    type: DataType
    args: tuple[Expr, ...]
    condition: Expr = TRUE
    distinct: bool = False
    function: UserFunction | None = None

    def describe(self, names: Sequence[str]) -> str:
        args = ", ".join(render(arg, names) for arg in self.args) or "*"
        condition = "" if self.condition == TRUE else f" FILTER {render(self.condition, names)}"
        name = self.function.name if self.function else self.accumulator.upper()
        return f"{name}({'DISTINCT ' * self.distinct}{args}){condition}"


class Aggregation(msgspec.Struct, frozen=True):
    accumulations: tuple[Accumulation, ...]
    results: tuple[Expr, ...]
    """Over the values of the accumulations."""

    def columns(self) -> set[int]:
        return columns_in(*(used for each in self.accumulations for used in (*each.args, each.condition)))

    def only(self, results: Iterable[int]) -> Aggregation:
        wanted = [self.results[index] for index in results]
        kept = Kept(columns_in(*wanted))
        return Aggregation(tuple(self.accumulations[index] for index in kept.columns), tuple(map(kept.expr, wanted)))

    def over(self, kept: Kept) -> Aggregation:
        accumulations = (
            replace(each, args=tuple(map(kept.expr, each.args)), condition=kept.expr(each.condition))
            for each in self.accumulations
        )
        return Aggregation(tuple(accumulations), self.results)

    def labels(self, input_names: Sequence[str]) -> list[str]:
        return [each.describe(input_names) for each in self.accumulations]


class _Grouping(Op, frozen=True):
    """Gives the keys, then the results."""

    keys: tuple[int, ...]
    aggregation: Aggregation

    def describe(self, node: Node) -> str:
        source, results = node.inputs[0], self.aggregation.results
        names = node.names[len(self.keys) :][: len(results)]
        selected = select_list(results, self.aggregation.labels(source.names), names)
        return f"by=[{source.listed(self.keys)}], select=[{selected}]"

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return self.keys

    def _narrowed(self, needed: set[int], also_read: Iterable[int] = ()) -> tuple[Aggregation, list[int], Kept]:
        width = len(self.keys)
        results = [index for index in range(len(self.aggregation.results)) if width + index in needed]
        aggregation = self.aggregation.only(results)
        kept = Kept([*self.keys, *aggregation.columns(), *also_read])
        return aggregation.over(kept), [*range(width), *(width + index for index in results)], kept


class GroupAggregate(_Grouping, frozen=True):
    """Emits a key's result whenever a row changes it."""

    ttl_ms: int = 0

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        key = frozenset(range(len(self.keys)))
        return Traits(bool(self.aggregation.results), inputs[0].changing, frozenset({key}))

    def grows_without_bound(self) -> bool:
        return bool(self.keys) and not self.ttl_ms

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        aggregation, outputs, kept = self._narrowed(needed)
        return Narrowed(replace(self, keys=kept.indices(self.keys), aggregation=aggregation), outputs, [kept.columns])


class WindowAggregate(_Grouping, frozen=True):
    """Emits a key's result, followed by the columns of `window_fields`, once for each window, when it closes."""

    window: Window
    times: tuple[int, ...]
    """The column of the time attribute; or, for rows that have their windows already, those of the start and end."""

    def describe(self, node: Node) -> str:
        return f"window=[{describe_window(self.window, node.inputs[0].listed(self.times))}], {super().describe(node)}"

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        width = len(node.fields)
        return Traits(keys=frozenset({frozenset([*range(len(self.keys)), width - 3, width - 2])}))

    def drops_late_rows(self) -> bool:
        return self.window.time is Time.ROWTIME

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        aggregation, outputs, kept = self._narrowed(needed, self.times)
        op = replace(self, keys=kept.indices(self.keys), aggregation=aggregation, times=kept.indices(self.times))
        return Narrowed(op, [*outputs, *range(len(node.fields) - 3, len(node.fields))], [kept.columns])


class AssignWindows(Op, frozen=True):
    """Emits each row once for each of its windows, followed by the columns of `window_fields`."""

    keeps_stamps: ClassVar[bool] = True
    window: Window
    time: int
    partition: tuple[int, ...] = ()
    """The keys of sessions."""

    def describe(self, node: Node) -> str:
        partition = f", by=[{node.listed(self.partition)}]" if self.partition else ""
        return f"window=[{describe_window(self.window, node.names[self.time])}]{partition}"

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return self.partition if self.window.kind == "SESSION" else None

    def drops_late_rows(self) -> bool:
        return self.window.kind == "SESSION" and self.window.time is Time.ROWTIME

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        width = len(node.inputs[0].fields)
        kept = Kept([self.time, *self.partition, *(column for column in needed if column < width)])
        op = AssignWindows(self.window, kept.index(self.time), kept.indices(self.partition))
        return Narrowed(op, [*kept.columns, *range(width, width + 3)], [kept.columns])


def window_fields(window: Window) -> tuple[Field, Field, Field]:
    bound, time = t.timestamp().not_null(), (t.timestamp_ltz() if window.zoned else t.timestamp()).not_null()
    return (
        Field("window_start", bound, window=WindowColumn("start", window)),
        Field("window_end", bound, window=WindowColumn("end", window)),
        Field("window_time", time, window.time, WindowColumn("time", window)),
    )


def window_bounds(fields: Sequence[Field], columns: Iterable[int]) -> tuple[Window, int, int] | None:
    """A window whose start and end are both among these columns, and those two columns."""
    parts = {bound: column for column in columns if (bound := fields[column].window)}
    for bound, start in parts.items():
        if bound.part == "start" and (end := parts.get(WindowColumn("end", bound.window))) is not None:
            return bound.window, start, end
    return None


def describe_window(window: Window, times: str) -> str:
    lengths = [window.step_ms] * (window.kind in ("HOP", "CUMULATE")) + [window.size_ms]
    lengths += [window.offset_ms] * bool(window.offset_ms)
    return f"{window.kind}({times}, {', '.join(map(render_duration, lengths))})"
