"""Subqueries in expressions. Each is a lateral join, which widens the scope's node or, in WHERE, filters it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tailrace.common import datatypes as t
from tailrace.common.expressions import FALSE, TRUE, Call, Column, Expr, Outer, conjunction, literal, rewrite, text
from tailrace.common.functions import call
from tailrace.common.plan.aggregation import Accumulation, Aggregation, GroupAggregate
from tailrace.common.plan.empty_aggregate import IfEmpty
from tailrace.common.plan.filtering import filtered
from tailrace.common.plan.join_ops import JoinKind
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.rowwise import Calc, project
from tailrace.jobmanager.binder.correlation import lateral_join
from tailrace.jobmanager.binder.lateral import is_one_empty_row
from tailrace.jobmanager.binder.scope import Scope, binds_expression
from tailrace.jobmanager.sql import Syntax

SUBQUERIES = ("scalar_query", "exists", "in_query", "quantified")
_OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_UNKNOWN = literal(None, t.BOOLEAN)
_COUNT = t.BIGINT.not_null()
_ROW_COUNT = Accumulation("count", _COUNT, ())


class Subquery:
    """A subquery as a test of the form `values operator SOME (rows)`, or its negation. EXISTS has no values."""

    def __init__(self, scope: Scope, syntax: Syntax) -> None:
        self._scope = scope
        self._at = str(syntax.at or "")
        self._ttl_ms = scope.binder.state_ttl_ms(())
        self._syntax = syntax
        self.rows = scope.binder.inside(scope).query(syntax.children[-1])
        self.operator, self.negated = operator_of(syntax)

    def value(self) -> Expr:
        if self.operator == "=":
            tests = self._comparisons()
            found = self._exists(filtered(self.rows, conjunction(tests)))
            doubts = [self._exists(rows) for rows in self._doubts(tests)]
            some = call("OR", found, call("AND", call("OR", *doubts), _UNKNOWN)) if doubts else found
        else:
            some = self._against_extremes()
        return call("NOT", some) if self.negated else some

    def apply_as_filter(self, wanted: bool) -> None:
        """Keep the rows for which an EXISTS or an IN is `wanted`, by semi or anti joins."""
        tests = self._comparisons()
        matches = filtered(self.rows, conjunction(tests))
        if wanted != self.negated:
            self._join(matches, "semi")
        else:
            for rows in (matches, *self._doubts(tests)):
                self._join(rows, "anti")

    def scalar(self) -> Expr:
        if len(self.rows.fields) != 1:
            raise self._wrong_width(1)
        if _has_one_row_at_most(self.rows):
            return self._join(self.rows, "left")[0]
        value = self.rows.column(0)
        accumulations = [_ROW_COUNT, Accumulation("max", value.type.or_null(), (value,))]
        results = {
            "value": Column(1, value.type.or_null()),
            "several": call(">", Column(0, _COUNT), literal(1, _COUNT)),
        }
        return call(
            "SINGLE VALUE", *self._join(self._summary(self.rows, accumulations, results), "left"), text(self._at)
        )

    def _comparisons(self) -> list[Expr]:
        """Over the subquery's rows: one for each value."""
        if self._syntax.kind == "exists":
            return []
        tested = self._syntax.children[0]
        values = tested.children if tested.kind == "row" and len(self.rows.fields) > 1 else [tested]
        if len(values) != len(self.rows.fields):
            raise self._wrong_width(len(values))
        if len(values) > 1 and self.operator != "=":
            raise tested.error("Several columns can only be compared by IN, NOT IN, = SOME and <> ALL.")
        outers = (rewrite(value, _from_inside) for value in self._scope.bind_all(values))
        return [call(self.operator, *pair) for pair in zip(outers, self.rows.columns(), strict=True)]

    def _doubts(self, tests: Sequence[Expr]) -> list[Node]:
        """The rows that might be equal but for a NULL: one of the tested values, or one of their own.

        Asked apart, these are two small joins. Asked with the equalities, they would pair every row with every other.
        """
        possible = [call("NOT", call("IS FALSE", test)) for test in tests] if len(tests) > 1 else []
        sides = zip(*map(_operands, tests), strict=True)
        has_null = (_any_of([call("IS NULL", operand) for operand in side]) for side in sides)
        return [filtered(self.rows, conjunction([each, *possible])) for each in has_null]

    def _against_extremes(self) -> Expr:
        """If a comparison other than = holds for any value, it holds for the least or the greatest."""
        (test,) = self._comparisons()
        outer, inner = _operands(test)
        extreme = inner.type.or_null()
        names = {"<": ["max"], ">": ["min"]}.get(self.operator.rstrip("="), ["min", "max"])
        # NaN sorts last, but it is neither less nor greater than anything.
        counted = call("=", inner, inner) if extreme.kind in t.FLOATS and self.operator != "<>" else TRUE
        accumulations = [_ROW_COUNT, Accumulation("count", _COUNT, (inner,))]
        accumulations += [Accumulation(name, extreme, (inner,), counted) for name in names]
        results = {"has_null": call(">", Column(0, _COUNT), Column(1, _COUNT))}
        results |= {name: Column(index, extreme) for index, name in enumerate(names, 2)}
        has_null, *extremes = self._join(self._summary(self.rows, accumulations, results), "left")

        tested = rewrite(outer, _from_outside)
        holds = _any_of([call(self.operator, tested, each) for each in extremes])
        in_doubt = call("OR", has_null, call("IS NULL", tested))
        return call("CASE", call("IS NULL", has_null), FALSE, holds, TRUE, in_doubt, _UNKNOWN, FALSE)

    def _exists(self, rows: Node) -> Expr:
        (mark,) = self._join(project(self._summary(rows, [], {}), [TRUE], ["exists"]), "left")
        return call("IS TRUE", mark)

    def _summary(self, rows: Node, accumulations: Sequence[Accumulation], results: Mapping[str, Expr]) -> Node:
        """One row, or none for no rows."""
        op = GroupAggregate((), Aggregation(tuple(accumulations), tuple(results.values())), self._ttl_ms)
        return Node(op, (rows,), tuple(Field(name, each.type) for name, each in results.items()), self._at)

    def _join(self, rows: Node, kind: JoinKind) -> list[Expr]:
        """Returns the columns that the scope gains."""
        scope, width = self._scope, len(self._scope.node.fields)
        scope.node = lateral_join(scope.node, rows, kind, TRUE, self._at, (self._ttl_ms, self._ttl_ms))
        scope.binder.limits.check_plan(scope.node)
        return scope.node.columns()[width:]

    def _wrong_width(self, wanted: int) -> Exception:
        return self._syntax.children[-1].error(  # type: ignore[no-any-return]
            f"This subquery gives {len(self.rows.fields)} column(s), where {wanted} must stand.",
            "Select one column for each value that is wanted.",
        )


def operator_of(syntax: Syntax) -> tuple[str, bool]:
    """`a < ALL (...)` is `NOT a >= SOME (...)`."""
    if syntax.kind != "quantified":
        return "=", syntax.kind == "in_query" and syntax.children[1] is not None
    operator, is_all = syntax.children[1].words.replace("!=", "<>"), syntax.children[2].words == "ALL"
    return _OPPOSITES[operator] if is_all else operator, is_all


@binds_expression("exists", "in_query", "quantified")
def _test(scope: Scope, syntax: Syntax) -> Expr:
    return Subquery(scope, syntax).value()


@binds_expression("scalar_query")
def _scalar(scope: Scope, syntax: Syntax) -> Expr:
    return Subquery(scope, syntax).scalar()


def _has_one_row_at_most(node: Node) -> bool:
    while isinstance(node.op, Calc | IfEmpty):
        node = node.inputs[0]
    return is_one_empty_row(node) or (isinstance(node.op, GroupAggregate) and not node.op.keys)


def _operands(test: Expr) -> Sequence[Expr]:
    assert isinstance(test, Call)
    return test.args


def _any_of(terms: Sequence[Expr]) -> Expr:
    return call("OR", *terms) if len(terms) > 1 else terms[0]


def _from_inside(node: Expr) -> Expr | None:
    if isinstance(node, Outer):
        return Outer(node.depth + 1, node.index, node.type)
    return Outer(1, node.index, node.type) if isinstance(node, Column) else None


def _from_outside(node: Expr) -> Expr | None:
    if not isinstance(node, Outer):
        return None
    return Outer(node.depth - 1, node.index, node.type) if node.depth > 1 else Column(node.index, node.type)
