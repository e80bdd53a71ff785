"""Operators without state."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from tailrace.common import arrays
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.expressions import TRUE, Expr, columns_in, conjunction, conjuncts
from tailrace.common.functions import Program, call
from tailrace.common.plan.node import Kept
from tailrace.common.plan.predicates import can_fail
from tailrace.common.plan.rowwise import Calc, Expand, Union
from tailrace.common.plan.tables import Collect
from tailrace.taskmanager.operators.base import Context, Operator, runs


@runs(Calc)
class Calculate(Operator):
    def __init__(self, op: Calc, context: Context) -> None:
        names = context.vertex.inputs[0].names
        self._context = context
        self._condition = None if op.condition == TRUE else Program([filter_test(op.condition)], names, context.config)
        self._used = Kept(columns_in(*op.outputs))
        used_names = [names[index] for index in self._used.columns]
        self._outputs = Program([self._used.expr(output) for output in op.outputs], used_names, context.config)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        rows = batch.with_columns(batch.pick(self._used.columns))
        if self._condition:
            rows = rows.filter(arrays.truths(self._condition(batch, self._context.watermark)[0]))
        if rows.size:
            yield rows.with_columns(self._outputs(rows, self._context.watermark))


def filter_test(condition: Expr) -> Expr:
    """AND goes on after a NULL, but a row that a filter has dropped must not reach a later term that can fail."""
    terms = conjuncts(condition)
    if not any(map(can_fail, terms[1:])):
        return condition
    return conjunction([*(call("IS TRUE", term) for term in terms[:-1]), terms[-1]])


@runs(Expand)
class ExpandRows(Operator):
    def __init__(self, op: Expand, context: Context) -> None:
        self._projections = [
            Program(outputs, context.vertex.inputs[0].names, context.config) for outputs in op.projections
        ]

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        count = len(self._projections)
        for piece in batch.in_pieces(max(1, BATCH_ROWS // count)):
            copies = Batch.concat([piece.with_columns(project(piece)) for project in self._projections])
            yield copies.take(np.arange(copies.size).reshape(count, piece.size).T.ravel())


@runs(Union)
@runs(Collect)
class PassOn(Operator):
    def __init__(self, op: Union | Collect, context: Context) -> None:
        pass

    def on_batch(self, batch: Batch, side: int) -> Iterable[Batch]:
        return [batch]
