"""Joining rows with a query that may use their columns."""

from __future__ import annotations

from tailrace.common.errors import SqlError
from tailrace.common.expressions import TRUE, Column, Expr, Outer, conjunction, rewrite
from tailrace.common.plan.join_ops import JoinKind
from tailrace.common.plan.node import Kept, Node
from tailrace.common.plan.rowwise import pick, with_columns
from tailrace.common.plan.unnest import Unnest, unnest
from tailrace.jobmanager.binder.decorrelation import decorrelated
from tailrace.jobmanager.binder.grouping import distinct_rows
from tailrace.jobmanager.binder.lateral import Joiner, Lateral, is_one_empty_row
from tailrace.jobmanager.binder.outer_columns import outers_under, shifted, with_outers


def lateral_join(
    left: Node, right: Node, kind: JoinKind, condition: Expr, at: str, ttl_ms: tuple[int, int] = (0, 0)
) -> Node:
    """Like `join`, for a `right` that was bound with `binder.inside(...)` a scope of `left`."""
    right, join, width = shifted(right, -1), Joiner(at, ttl_ms), len(left.fields)
    if isinstance(right.op, Unnest) and is_one_empty_row(right.inputs[0]) and kind in ("inner", "left"):
        collection = with_outers(right.op.collection, lambda outer: outer if outer.depth else left.column(outer.index))
        return unnest(left, collection, right.op.ordinality, condition, pads=kind == "left")
    is_correlated = any(outer.depth == 0 for outer in outers_under(right)[right])
    if not is_correlated and kind not in ("semi", "anti"):
        return join(left, right, kind, condition)
    if kind in ("right", "full"):
        raise SqlError(
            f"The right side of a {kind.upper()} JOIN cannot use the columns of the left side.",
            "Use JOIN or LEFT JOIN.",
            at,
        )

    def over_right(node: Expr) -> Expr | None:
        if not isinstance(node, Column):
            return None
        return Outer(0, node.index, node.type) if node.index < width else Column(node.index - width, node.type)

    lateral = decorrelated(right, left, join).calculated(right.columns(), rewrite(condition, over_right))
    if kind in ("semi", "anti"):
        lateral = _without_repeats(lateral, join)
    return join.lateral(left, lateral, kind, right.names, lambda column: column)


def _without_repeats(right: Lateral, join: Joiner) -> Lateral:
    """One partner is as good as many. Unless keys settle the match, each further one would meet every left row."""
    found = right.links()
    if found is None or (found[0] and found[1] == TRUE):
        return right._replace(outputs=[])
    links, test = found
    source, keys = with_columns(right.node, [link.inner for link in links])
    kept = Kept(keys)
    node = distinct_rows(pick(source, kept.columns), join.ttl_ms[1], join.at)
    equalities = (link.to(node.column(kept.index(key))) for link, key in zip(links, keys, strict=True))
    return Lateral(node, [], conjunction([*equalities, test]))
