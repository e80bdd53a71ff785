"""Write a table's late rows to the table that it names for them.

By the time an operator drops a row, most of its columns are gone. So the row is judged right after the scan, by the
measures of the operators that it is bound for, and a copy is written. The job's own results do not change.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common.errors import SqlError
from tailrace.common.plan.aggregation import AssignWindows, WindowAggregate
from tailrace.common.plan.join_ops import IntervalJoin, TemporalJoin, WindowJoin
from tailrace.common.plan.late_rows import LATE_ROWS_TABLE, MarkLateRows
from tailrace.common.plan.node import Field, Node, Op, Time, Window, inputs_first
from tailrace.common.plan.ranking import WindowTopN
from tailrace.common.plan.rowwise import Calc, field_of, pick
from tailrace.common.plan.streams import StreamIntervalJoin, StreamTimestamps, StreamWindow
from tailrace.common.plan.table_api import AssignWatermarks
from tailrace.common.plan.tables import LateTable, Scan

_ORDERED, _JOINED = "ordered", "joined"


def keep_late_rows(roots: Sequence[Node]) -> list[Node]:
    """The new sinks come first, so that a query's results stay last."""
    nodes = inputs_first(roots)
    if not any(isinstance(node.op, Scan) and node.op.late for node in nodes):
        return list(roots)
    consumers = defaultdict(list)
    for node in nodes:
        for source in node.inputs:
            consumers[source].append(node)
    rebuilt: dict[Node, Node] = {}
    sinks = []
    for node in nodes:
        rebuilt[node] = dataclasses.replace(node, inputs=tuple(rebuilt[each] for each in node.inputs))
        if isinstance(op := node.op, Scan) and op.late:
            rebuilt[node] = dataclasses.replace(node, op=replace(op, late=None))
            if op.watermark and (measures := list(dict.fromkeys(_measures(node, consumers)))):
                if op.late.write.table == op.table:
                    fix = f"Remove '{LATE_ROWS_TABLE.name}' from it. LIKE copies options, unless it is EXCLUDING them."
                    raise SqlError(f"The table `{op.table.name}` cannot take its own late rows.", fix, node.at)
                windows = tuple(each for each in measures if isinstance(each, Window))
                mark = MarkLateRows(
                    op.late.write.table.name, op.watermark.rowtime, windows, _ORDERED in measures, _JOINED in measures
                )
                marked = Node(mark, (rebuilt[node],), (*node.fields, Field("late", t.BOOLEAN.not_null())), node.at)
                sinks.append(_sink(marked, op.late))
                rebuilt[node] = pick(marked, range(len(node.fields)))
    return sinks + [rebuilt[root] for root in roots]


def _measures(scan: Node, consumers: Mapping[Node, Sequence[Node]]) -> Iterator[Window | str]:
    """Those of the first operator on each path that may drop late rows. What it lets through is on time."""
    reached, waiting = {scan}, [scan]
    while waiting:
        source = waiting.pop()
        for node in consumers[source]:
            if isinstance(node.op, TemporalJoin) and source is not node.inputs[0]:
                continue  # No version is dropped.
            if measure := _measure(node.op):
                yield measure
            elif node not in reached and not isinstance(node.op, AssignWatermarks | StreamTimestamps):
                reached.add(node)
                waiting.append(node)


def _measure(op: Op) -> Window | str | None:
    match op:
        case TemporalJoin() | IntervalJoin(time=Time.ROWTIME):
            return _JOINED
        case StreamWindow() | StreamIntervalJoin():
            return _ORDERED
        case _ if not op.drops_late_rows():
            return None
        case AssignWindows() | WindowAggregate(times=(_,)):
            return op.window
        case WindowAggregate() | WindowTopN() | WindowJoin():
            return _first_of(op.window)
    return _ORDERED


def _first_of(window: Window) -> Window:
    """Tumbling windows that end where a row's first window does. These operators get a copy of the row for each."""
    offset_ms = (window.offset_ms + window.size_ms) % window.step_ms
    return replace(window, kind="TUMBLE", size_ms=window.step_ms, offset_ms=offset_ms)


def _sink(marked: Node, late: LateTable) -> Node:
    fields = tuple(field_of(value, name, marked.fields) for value, name in zip(late.values, late.names, strict=True))
    rows = Node(Calc(late.values, marked.column(len(marked.fields) - 1)), (marked,), fields, marked.at)
    return Node(late.write, (rows,), (), marked.at)
