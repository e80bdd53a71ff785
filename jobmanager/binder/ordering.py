"""ORDER BY, LIMIT, OFFSET and FETCH."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common import datatypes as t
from tailrace.common.config import RUNTIME_MODE
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import FALSE
from tailrace.common.plan.filtering import filtered
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.ranking import LAST_RANK, RankOrder, TopN
from tailrace.common.plan.rowwise import pick
from tailrace.common.plan.sorting import Sort, SortKey, leading_time
from tailrace.jobmanager.binder.scope import Binder, binds_query
from tailrace.jobmanager.binder.select import bind_select, bind_sorted
from tailrace.jobmanager.sql import Syntax

_UNORDERED = t.MAPS | {Kind.VARIANT, Kind.BITMAP}


def in_batch_mode(binder: Binder) -> bool:
    return RUNTIME_MODE.read(binder.config) == "batch"


def sort_keys(syntaxes: Sequence[Syntax], columns: Sequence[int], source: Node) -> tuple[SortKey, ...]:
    """Binds `sort_key` nodes whose values are in these columns. As in Flink, NULL is the least value."""
    keys: dict[int, SortKey] = {}
    for syntax, column in zip(syntaxes, columns, strict=True):
        value, direction, null_order = syntax.children
        if not _has_order(sql_type := source.fields[column].type):
            raise value.error(f"Values of the type {sql_type.bare()} cannot be sorted.")
        descending = direction is not None and direction.words == "DESC"
        nulls_last = null_order.words == "NULLS LAST" if null_order else descending
        keys.setdefault(column, SortKey(column, descending, nulls_last))
    return tuple(keys.values())


def _has_order(sql_type: DataType) -> bool:
    return sql_type.kind not in _UNORDERED and all(map(_has_order, sql_type.children))


@binds_query("ordered")
def _ordered(binder: Binder, syntax: Syntax) -> Node:
    query, order_by, limits = syntax.children
    values = [key.children[0] for key in order_by.children]
    node, columns, width = (bind_select if query.kind == "select" else bind_sorted)(binder, query, values)
    order, at_end = sort_keys(order_by.children, columns, node), in_batch_mode(binder)
    if limits:
        node = _limit(binder, node, order, limits)
    if at_end or not limits:
        op = Sort(order, None if at_end else leading_time(order, node.fields), at_end)
        node = Node(op, (node,), node.fields, str(order_by.at or ""))
    return pick(node, range(width))


def _limit(binder: Binder, source: Node, order: Sequence[SortKey], limits: Syntax) -> Node:
    counts = {clause.kind.replace("fetch", "limit"): _count(clause.children[0]) for clause in limits.children}
    if "limit" not in counts and not in_batch_mode(binder):
        raise limits.error("On a stream, OFFSET needs LIMIT or FETCH.")
    skipped, taken = counts.get("offset", 0), counts.get("limit", LAST_RANK)
    if not taken:
        return filtered(source, FALSE)
    op = TopN(partition=(), order=RankOrder.of(order, source.fields), first=skipped + 1, last=skipped + taken)
    return Node(op, (source,), without_windows(source.fields) if order else source.fields, str(limits.at or ""))


@binds_query("limited")
def _limited(binder: Binder, syntax: Syntax) -> Node:
    query, limits = syntax.children
    return _limit(binder, binder.query(query), (), limits)


def without_windows(fields: Sequence[Field]) -> tuple[Field, ...]:
    """The fields of rows that may be updated after their window has closed."""
    return tuple(field.plain() if field.window else field for field in fields)


def _count(number: Syntax | None) -> int:
    if number is None:
        return 1
    if not number.text.isdigit():
        raise number.error("A number of rows must be a whole number.")
    return min(int(number.text.lstrip("0")[:20] or 0), LAST_RANK)
