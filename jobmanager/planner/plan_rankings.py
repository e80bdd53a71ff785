"""Turn a filter on ROW_NUMBER into Top-N or deduplication."""

from __future__ import annotations

import math
from collections.abc import Sequence, Set
from dataclasses import replace

import msgspec

from tailrace.common import datatypes as t
from tailrace.common.errors import SqlError
from tailrace.common.expressions import FALSE, Call, Column, Expr, Literal, columns_in, conjunction, conjuncts, literal
from tailrace.common.plan.aggregation import AssignWindows, window_bounds
from tailrace.common.plan.filtering import filtered
from tailrace.common.plan.node import Node, inputs_first
from tailrace.common.plan.over import Over
from tailrace.common.plan.ranking import LAST_RANK, Deduplicate, Ranking, RankOrder, TopN, WindowTopN
from tailrace.common.plan.rowwise import Calc
from tailrace.common.plan.sorting import Sort, calcs_above, stacked, unsorted
from tailrace.jobmanager.planner.changelog import derive_traits
from tailrace.jobmanager.planner.rewriting import bottom_up
from tailrace.jobmanager.planner.rising_ranks import with_rising_rows

_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def plan_rankings(roots: Sequence[Node]) -> list[Node]:
    sinks = [root.op for root in roots]

    def rewrite(node: Node, shared: Set[Node]) -> Node:
        if isinstance(node.op, Calc):
            return _ranked(node)
        if isinstance(node.op, TopN):
            node = replace(node, op=with_rising_rows(node.op, node.inputs[0]))
        return node if node.op in sinks else replace(node, inputs=tuple(map(_without_plain_sort, node.inputs)))

    return bottom_up(roots, rewrite)


def _without_plain_sort(source: Node) -> Node:
    """An order that a stream cannot have is no mistake where only a join or a union would see it."""
    below = calcs_above(source)[1].op
    return unsorted(source) if isinstance(below, Sort) and not below.time else source


def _ranked(top: Node) -> Node:
    """Takes the bounds on a rank out of the filters above it. A view that others read unfiltered stays theirs."""
    steps, numbered = calcs_above(top)
    if not isinstance(over := numbered.op, Over) or not over.rank_function:
        return top
    first, last, ranks, ends_by_column = 1, LAST_RANK, {len(numbered.fields) - 1}, False
    for position, step in enumerate(steps):
        assert isinstance(step.op, Calc)
        bounds = {term: found for term in conjuncts(step.op.condition) if (found := _bounds(term, ranks))}
        ends_by_column |= any(_ends_by_column(term, ranks) for term in conjuncts(step.op.condition))
        for low, high in bounds.values():
            first, last = max(first, low), min(last, high)
        others = conjunction(term for term in conjuncts(step.op.condition) if term not in bounds)
        steps[position] = replace(step, op=Calc(step.op.outputs, others))
        ranks = {
            at for at, output in enumerate(step.op.outputs) if isinstance(output, Column) and output.index in ranks
        }
    if (last == LAST_RANK and not ends_by_column) or (over.at_end and over.rank_function != "row_number"):
        return top
    if over.rank_function != "row_number":
        name = over.rank_function.upper()
        raise SqlError(f"Top-N by {name} is not supported on a stream.", "Use ROW_NUMBER.", numbered.at)

    (source,) = numbered.inputs
    if first > last:
        source = filtered(source, FALSE)
        first = last = 1
    op = _ranking(over, source, first, last)
    if first < last:
        return stacked(steps, Node(msgspec.structs.replace(op, numbered=True), (source,), numbered.fields, numbered.at))
    kept = Node(op, (source,), numbered.fields[:-1], numbered.at)
    return stacked(steps, Node(Calc((*kept.columns(), literal(first, t.BIGINT))), (kept,), numbered.fields))


def _bounds(term: Expr, ranks: Set[int]) -> tuple[int, int] | None:
    """The first and last rank that pass, if this compares a rank with a number."""
    if not isinstance(term, Call) or term.name not in _MIRRORED:
        return None
    (rank, limit), comparison = term.args, term.name
    if isinstance(rank, Literal):
        rank, limit, comparison = limit, rank, _MIRRORED[comparison]
    if isinstance(rank, Call) and rank.name == "CAST" and rank.type.kind in t.NUMBERS - {t.Kind.TINYINT}:
        rank = rank.args[0]
    if not (isinstance(rank, Column) and rank.index in ranks and isinstance(limit, Literal)):
        return None
    if limit.value is None or not math.isfinite(limit.value):
        return None
    below, above = math.floor(limit.value), math.ceil(limit.value)
    ranges = {"=": (above, below), "<": (1, above - 1), "<=": (1, below), ">": (below + 1, LAST_RANK)}
    return ranges.get(comparison, (above, LAST_RANK))


def _ends_by_column(term: Expr, ranks: Set[int]) -> bool:
    """As in `rank <= quota`. Then all rows are ranked, and the filter stays."""
    if not isinstance(term, Call) or term.name not in ("<", "<=", ">", ">="):
        return False
    rank, end = term.args if "<" in term.name else reversed(term.args)
    return isinstance(rank, Column) and rank.index in ranks and bool(columns_in(end) - ranks)


def _ranking(over: Over, source: Node, first: int, last: int) -> Ranking:
    order = RankOrder.of(over.order, source.fields)
    appends = not derive_traits(inputs_first([source]))[source].changing
    if appends and (bounds := window_bounds(source.fields, over.partition)):
        window, *columns = bounds
        # As in Flink, a window's last row by event time is the newest of those that tie.
        if last == 1 and len(over.order) == 1 and _decides_windows(source, over.order[0].column):
            order = order._replace(newest_first=over.order[0].descending)
        partition = (*(column for column in over.partition if column not in columns), *columns)
        return WindowTopN(partition=partition, order=order, first=first, last=last, window=window)
    key, *other_keys = over.order
    if appends and last == 1 and not other_keys and source.fields[key.column].time and not over.at_end:
        order = order._replace(newest_first=key.descending)
        return Deduplicate(partition=over.partition, order=order, ttl_ms=over.ttl_ms)
    op = TopN(partition=over.partition, order=order, first=first, last=last, ttl_ms=over.ttl_ms)
    return with_rising_rows(op, source)


def _decides_windows(rows: Node, column: int) -> bool:
    """Whether a column is the time by which the rows were put into their windows."""
    while isinstance(rows.op, Calc) and isinstance(output := rows.op.outputs[column], Column):
        rows, column = rows.inputs[0], output.index
    return isinstance(rows.op, AssignWindows) and rows.op.time == column
