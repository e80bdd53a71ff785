"""A correlated query in a form that can be joined: an ordinary plan, with all that depends on the outer row on top.

Here an `Outer` of depth 0 is a column of the row that is being joined. Deeper ones are left to the enclosing queries.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tailrace.common.expressions import (
    NULL,
    TRUE,
    Call,
    Column,
    Expr,
    Outer,
    columns_in,
    conjunction,
    conjuncts,
    rewrite,
    substitute,
)
from tailrace.common.functions import call
from tailrace.common.plan.filtering import filtered
from tailrace.common.plan.join_ops import JoinKind
from tailrace.common.plan.joins import join
from tailrace.common.plan.node import Node
from tailrace.common.plan.rowwise import pick, project, with_columns
from tailrace.common.plan.tables import Values
from tailrace.jobmanager.binder.outer_columns import outers_in


class Lateral(NamedTuple):
    """For each outer row: the `outputs` of those rows of `node` that meet the `condition`."""

    node: Node
    outputs: Sequence[Expr]
    condition: Expr = TRUE
    lookup: Expr | None = None
    """If set, each outer row first gets exactly one row: the one that meets this condition, or else one of NULLs."""

    @staticmethod
    def of(node: Node) -> Lateral:
        return Lateral(node, node.columns(), lookup=TRUE if is_one_empty_row(node) else None)

    def calculated(self, outputs: Sequence[Expr], condition: Expr) -> Lateral:
        """After a filter and a projection, of which as much as can be is done before the join."""
        outputs = [substitute(output, self.outputs) for output in outputs]
        terms = [*conjuncts(self.condition), *conjuncts(substitute(condition, self.outputs))]
        if self.lookup is not None:
            return self._replace(outputs=outputs, condition=conjunction(terms))
        rows = filtered(self.node, conjunction(term for term in terms if not is_correlated(term)))
        return Lateral(rows, outputs, conjunction(filter(is_correlated, terms)))

    def links(self) -> tuple[list[Link], Expr] | None:
        """The condition as equalities and a test of the outer row alone, if there is no more to it than that."""
        terms = conjuncts(self.condition)
        links = [Link.of(term) for term in terms if columns_in(term)]
        if self.lookup is not None or None in links:
            return None
        return [link for link in links if link], conjunction(term for term in terms if not columns_in(term))


class Joiner(NamedTuple):
    at: str
    ttl_ms: tuple[int, int]

    def __call__(self, left: Node, right: Node, kind: JoinKind, condition: Expr) -> Node:
        return join(left, right, kind, condition, self.at, self.ttl_ms)

    def lateral(
        self, left: Node, right: Lateral, kind: JoinKind, names: Sequence[str], place: Callable[[int], int]
    ) -> Node:
        """`place` tells which column of `left` an `Outer` stands for. Only inner, left, semi and anti joins."""
        width = len(left.fields)

        def joined(expression: Expr) -> Expr:
            return rewrite(expression, resolve)

        def resolve(node: Expr) -> Expr | None:
            if isinstance(node, Outer) and node.depth == 0:
                return left.column(place(node.index))
            return Column(width + node.index, node.type) if isinstance(node, Column) else None

        condition, outputs = joined(right.condition), list(map(joined, right.outputs))
        if right.lookup is not None:
            rows = left if is_one_empty_row(right.node) else self(left, right.node, "left", joined(right.lookup))
            if kind == "left":
                outputs = [_only_if(condition, output) for output in outputs]
            else:
                rows = filtered(rows, call("NOT", call("IS TRUE", condition)) if kind == "anti" else condition)
        elif kind == "left" and not all(isinstance(output, Column) for output in right.outputs):
            marked, (mark,) = with_columns(right.node, [TRUE])
            rows = self(left, marked, kind, condition)
            outputs = [_only_if(rows.column(width + mark), output) for output in outputs]
        else:
            rows = self(left, right.node, kind, condition)
        if kind in ("semi", "anti"):
            return pick(rows, range(width))
        return project(rows, [*rows.columns()[:width], *outputs], [*left.names, *names])


def is_correlated(part: object) -> bool:
    return any(outer.depth == 0 for outer in outers_in(part))


def is_one_empty_row(node: Node) -> bool:
    return node.op == Values(((),))


class Link(NamedTuple):
    """An equality between a value of the query's own rows and one of the outer row."""

    inner: Expr
    outer: Expr
    null_safe: bool

    @staticmethod
    def of(term: Expr) -> Link | None:
        match term:
            case Call("=", [a, b]) | Call("NOT", [Call("IS DISTINCT FROM", [a, b])]):
                for inner, outer in ((a, b), (b, a)):
                    if columns_in(inner) and not is_correlated(inner) and not columns_in(outer):
                        return Link(inner, outer, term.name == "NOT")
        return None

    def to(self, key: Expr) -> Expr:
        """The equality, with `key` in the place of the inner value."""
        return alike(key, self.outer) if self.null_safe else call("=", key, self.outer)


def alike(a: Expr, b: Expr) -> Expr:
    return call("NOT", call("IS DISTINCT FROM", a, b))


def _only_if(condition: Expr, value: Expr) -> Expr:
    return value if condition == TRUE else call("CASE", condition, value, NULL)
