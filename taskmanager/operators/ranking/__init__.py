"""Top-N, deduplication and LIMIT."""

from __future__ import annotations

from tailrace.common.plan.ranking import Deduplicate, TopN, WindowTopN
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.operators.ranking.appending import KeepFirst, KeepTop
from tailrace.taskmanager.operators.ranking.best import KeepBest
from tailrace.taskmanager.operators.ranking.deferred import KeepEarliest, RankWindows
from tailrace.taskmanager.operators.ranking.updating import RankChanges

runs(WindowTopN)(RankWindows)


@runs(TopN)
@runs(Deduplicate)
def _cheapest(op: TopN | Deduplicate, context: Context) -> Operator:
    if op.identity:
        return KeepTop(op, context)
    if context.vertex.inputs[0].changing:
        return RankChanges(op, context)
    if op.drops_late_rows():
        return KeepEarliest(op, context)
    if op.order.by_arrival:
        return KeepFirst(op, context)
    return KeepBest(op, context) if op.last == 1 else KeepTop(op, context)
