"""Lifting all that depends on the outer row to the top of a correlated query, one operation at a time.

Filters, projections and inner joins simply let it through. Any other operation is made to work on the rows of all outer
rows at once, kept apart by further keys. Where the query is tied to the outer row by equalities, their inner sides are
those keys. Otherwise it is joined with the distinct values of the outer columns, as in Neumann and Kemper's "Unnesting
Arbitrary Queries".
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from tailrace.common.errors import SqlError
from tailrace.common.expressions import TRUE, Call, Column, Expr, Literal, Outer, conjunction, substitute
from tailrace.common.functions import call, cast
from tailrace.common.functions.registry import is_deterministic
from tailrace.common.plan.aggregation import Aggregation, GroupAggregate, WindowAggregate
from tailrace.common.plan.empty_aggregate import IfEmpty
from tailrace.common.plan.join_ops import BaseJoin, Join, WindowJoin, pads
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.over import Over
from tailrace.common.plan.ranking import TopN
from tailrace.common.plan.rowwise import Calc, Expand, Union, project
from tailrace.common.plan.set_operations import SetOperation
from tailrace.common.plan.sorting import Sort
from tailrace.common.plan.tables import Values
from tailrace.common.plan.unnest import Unnest
from tailrace.jobmanager.binder.lateral import Joiner, Lateral, Link, alike, is_correlated
from tailrace.jobmanager.binder.outer_columns import outers_under, with_outers

_Part = TypeVar("_Part")
_LARGEST_INLINED = 200
_ONE_ROW = Node(Values(((),)), (), ())


class _Keyed(NamedTuple):
    """An input as an ordinary plan: its own columns, and then a key for each link."""

    node: Node
    links: Sequence[Link]
    test: Expr = TRUE
    """Of the outer row alone."""

    @property
    def width(self) -> int:
        return len(self.node.fields) - len(self.links)

    @property
    def keys(self) -> range:
        return range(self.width, len(self.node.fields))

    @property
    def key_fields(self) -> tuple[Field, ...]:
        return tuple(field.plain() for field in self.node.fields[self.width :])

    def resolved(self, part: _Part) -> _Part:
        """With the keys in the place of the outer columns that they equal."""
        keys = {
            link.outer.index: key
            for key, link in enumerate(self.links, self.width)
            if isinstance(link.outer, Outer) and link.outer.depth == 0
        }
        return with_outers(part, lambda outer: self.node.column(keys[outer.index]) if outer.depth == 0 else outer)

    def lifted(self, node: Node, first_key: int) -> Lateral:
        """For a node that was built on this one, and has the keys in its columns from `first_key` on."""
        columns = node.columns()
        keys = slice(first_key, first_key + len(self.links))
        condition = conjunction([*map(Link.to, self.links, columns[keys]), self.test])
        del columns[keys]
        return Lateral(node, columns, condition)


def decorrelated(query: Node, outer_rows: Node, join: Joiner) -> Lateral:
    return _Decorrelation(query, outer_rows, join).lateral(query)


class _Decorrelation:
    def __init__(self, query: Node, outer_rows: Node, join: Joiner) -> None:
        self._outer_rows = outer_rows
        self._join = join
        self._used = {
            node: sorted({outer.index for outer in outers if outer.depth == 0})
            for node, outers in outers_under(query).items()
        }
        self._laterals: dict[Node, Lateral] = {}
        for node, used in self._used.items():
            if used:
                self._laterals[node] = self._lift(node)

    def lateral(self, node: Node) -> Lateral:
        return self._laterals.get(node) or Lateral.of(node)

    def _lift(self, node: Node) -> Lateral:
        match op := node.op:
            case Calc():
                return self._inlinable(node.inputs[0]).calculated(op.outputs, op.condition)
            case Sort():
                return self.lateral(node.inputs[0])
            case IfEmpty():
                return self._if_empty(op, self.lateral(node.inputs[0]))
            case Join(kind="inner") | WindowJoin(kind="inner"):
                return self._inner_join(node, op)
            case Join() | WindowJoin():
                return self._other_join(node, op)
            case Values():
                rows = tuple(tuple(map(cast, row, node.types)) for row in op.rows)
                return self._extended(Node(Expand(rows), (_ONE_ROW,), node.fields), self._ground(_ONE_ROW, node))
            case Union() | SetOperation():
                sources = [self._ground(source, node) for source in node.inputs]
                fields = (*(field.plain() for field in node.fields), *sources[0].key_fields)
                op = replace(op, width=len(fields)) if isinstance(op, SetOperation) else op
                return sources[0].lifted(Node(op, tuple(each.node for each in sources), fields), len(node.fields))
        if len(node.inputs) != 1:
            raise self._refusal(node)
        return self._extended(node, self._keyed(node.inputs[0], node))

    def _extended(self, node: Node, source: _Keyed) -> Lateral:
        """An operation with one input, made to keep the rows of different keys apart and to pass the keys on."""
        match op := node.op:
            case WindowAggregate() if _loses_windows(op, source):
                raise self._refusal(node)
            case GroupAggregate() | WindowAggregate():
                first_key, op = len(op.keys), replace(op, keys=(*op.keys, *source.keys))
            case Over() if op.time and not source.node.fields[op.order[0].column].time:
                raise self._refusal(node)
            case Over() | TopN():
                first_key, op = source.width, replace(op, partition=(*op.partition, *source.keys))
            case Expand():
                keys = source.node.columns()[source.width :]
                first_key, op = len(node.fields), Expand(tuple((*outputs, *keys) for outputs in op.projections))
            case Unnest():
                first_key, count = len(op.passed), len(source.links)
                columns = [Column(i + count * (i >= first_key), each) for i, each in enumerate(node.types)]
                op = replace(op, passed=(*op.passed, *source.keys), condition=substitute(op.condition, columns))
            case _:
                raise self._refusal(node)
        fields = (*node.fields[:first_key], *source.key_fields, *node.fields[first_key:])
        return source.lifted(Node(source.resolved(op), (source.node,), fields, node.at), first_key)

    @staticmethod
    def _if_empty(op: IfEmpty, groups: Lateral) -> Lateral:
        outputs: list[Expr] = []
        for column, default in zip(groups.outputs, op.row, strict=True):
            value = replace(column, type=column.type.or_null())
            outputs.append(
                value if isinstance(default, Literal) and default.value is None else call("COALESCE", value, default)
            )
        return Lateral(groups.node, outputs, lookup=groups.condition)

    def _inner_join(self, node: Node, op: BaseJoin) -> Lateral:
        left, right = (self._rows(source) for source in node.inputs)
        pairs = self._join(left.node, right.node, "inner", TRUE)
        right_columns = pairs.columns()[len(left.node.fields) :]
        *right_outputs, right_condition = (
            substitute(each, right_columns) for each in (*right.outputs, right.condition)
        )
        both = Lateral(pairs, [*left.outputs, *right_outputs], conjunction([left.condition, right_condition]))
        columns = [column for source in node.inputs for column in source.types]
        return both.calculated([Column(index, columns[index]) for index in op.outputs], op.whole_condition(node))

    def _other_join(self, node: Node, op: BaseJoin) -> Lateral:
        if self._used[node.inputs[1]] or pads(op.kind, 1):
            left, right = (self._ground(source, node) for source in node.inputs)
        else:
            left, right = self._keyed(node.inputs[0], node), _Keyed(node.inputs[1], [])
        width = len(left.node.fields)
        types = [*left.node.types, *right.node.types]
        own = [*range(left.width), *range(width, width + right.width)]
        twins = [(key, width + twin) for key, twin in zip(left.keys, right.keys, strict=False)]
        on = left.resolved(substitute(op.whole_condition(node), [Column(index, types[index]) for index in own]))
        same_keys = (alike(Column(a, types[a]), Column(b, types[b])) for a, b in twins)
        pairs = self._join(left.node, right.node, op.kind, conjunction([*same_keys, on]))
        keys: list[Expr] = [pairs.column(key) for key in left.keys]
        if pads(op.kind, 1):
            keys = [call("COALESCE", pairs.column(a), pairs.column(b)) for a, b in twins]
        outputs = [*(pairs.column(own[index]) for index in op.outputs), *keys]
        return left.lifted(project(pairs, outputs, [*node.names, *_key_names(keys)]), len(node.fields))

    def _inlinable(self, node: Node) -> Lateral:
        """Computes the outputs that must not be repeated where they are used: random ones, and large ones."""
        lateral = self.lateral(node)
        if is_deterministic(*lateral.outputs) and not any(map(_is_large, lateral.outputs)):
            return lateral
        keyed = self._keyed(node, node)
        return keyed.lifted(keyed.node, keyed.width)

    def _rows(self, node: Node) -> Lateral:
        """Without a lookup."""
        if not self._used[node]:
            return Lateral(node, node.columns())
        if (lateral := self._inlinable(node)).lookup is None:
            return lateral
        keyed = self._ground(node, node)
        return keyed.lifted(keyed.node, keyed.width)

    def _keyed(self, source: Node, user: Node) -> _Keyed:
        lateral = self.lateral(source)
        if is_correlated((user.op, tuple(lateral.outputs))) or (found := lateral.links()) is None:
            return self._ground(source, user)
        links, test = found
        outputs = [*lateral.outputs, *(link.inner for link in links)]
        return _Keyed(project(lateral.node, outputs, [*source.names, *_key_names(links)]), links, test)

    def _ground(self, source: Node, user: Node) -> _Keyed:
        """The rows of `source` for each combination of values that the outer columns which `user` needs ever have."""
        used, outer_rows = self._used[user], self._outer_rows
        op = GroupAggregate(tuple(used), Aggregation((), ()), self._join.ttl_ms[0])
        domain = Node(op, (outer_rows,), tuple(outer_rows.fields[index].plain() for index in used), self._join.at)
        rows = self._join.lateral(domain, self.lateral(source), "inner", source.names, used.index)
        columns = rows.columns()
        node = project(rows, [*columns[len(used) :], *columns[: len(used)]], [*source.names, *domain.names])
        outers = (Outer(0, index, outer_rows.fields[index].type) for index in used)
        return _Keyed(node, [Link(key, outer, True) for key, outer in zip(columns, outers, strict=False)])

    def _refusal(self, node: Node) -> SqlError:
        return SqlError(
            f"{type(node.op).__name__} cannot depend on the columns of an enclosing query in this way.",
            "Compute it without them, in a view or a WITH, and then compare its rows with them.",
            node.at or self._join.at,
        )


def _key_names(keys: Sequence[object]) -> list[str]:
    return [f"$key{number}" for number in range(len(keys))]


def _loses_windows(op: WindowAggregate, source: _Keyed) -> bool:
    """A join with the outer values has no windows left, and a window's bound is no key for its own aggregate."""
    fields = source.node.fields
    return not all(fields[time].window for time in op.times) or any(fields[key].window for key in source.keys)


def _is_large(expression: Expr) -> bool:
    def nodes(root: Expr) -> Iterator[Expr]:
        yield root
        for arg in root.args if isinstance(root, Call) else ():
            yield from nodes(arg)

    return next(itertools.islice(nodes(expression), _LARGEST_INLINED, None), None) is not None
