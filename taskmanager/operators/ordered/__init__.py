"""What takes rows in order: ORDER BY and OVER."""

from __future__ import annotations

from tailrace.common.plan.node import Time
from tailrace.common.plan.over import Over
from tailrace.common.plan.sorting import Sort
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.operators.ordered.at_end import OverAtEnd, SortAtEnd
from tailrace.taskmanager.operators.ordered.by_event_time import OverByEventTime, SortByEventTime
from tailrace.taskmanager.operators.ordered.by_processing_time import OverByArrival, SortByClock
from tailrace.taskmanager.operators.ordered.by_value import OverByValue


@runs(Sort)
def _sort(op: Sort, context: Context) -> Operator:
    if op.at_end:
        return SortAtEnd(op, context)
    return SortByEventTime(op, context) if op.time is Time.ROWTIME else SortByClock(op, context)


@runs(Over)
def _over(op: Over, context: Context) -> Operator:
    if op.at_end:
        return OverAtEnd(op, context)
    if not op.time:
        return OverByValue(op, context)
    return OverByEventTime(op, context) if op.time is Time.ROWTIME else OverByArrival(op, context)
