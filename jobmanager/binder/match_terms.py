"""The expressions of DEFINE and MEASURES, as formulas over the terms of a match."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType
from tailrace.common.expressions import Column, Expr
from tailrace.common.functions import call
from tailrace.common.plan.matching import ALL_ROWS, Formulas, Pick, Property, Summary, Term
from tailrace.common.plan.node import Field, Time
from tailrace.common.rendering import render
from tailrace.jobmanager.binder.aggregate_calls import AggregationBuilder, is_aggregate
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.scope import Name, Scope, binds_call, binds_expression, binds_query
from tailrace.jobmanager.sql import Syntax

_NAVIGATIONS = ("FIRST", "LAST", "PREV", "NEXT")
_PROPERTIES = ("CLASSIFIER", "MATCH_ROWTIME", "MATCH_PROCTIME")


@binds_call(*_NAVIGATIONS, *_PROPERTIES)
def _out_of_place(scope: Scope, syntax: Syntax) -> Expr:
    raise syntax.error(
        f"{parts_of(syntax).name} cannot be used in {scope.clause}.",
        "It belongs in DEFINE or MEASURES of MATCH_RECOGNIZE, outside any aggregate.",
    )


@binds_expression("extent_of_match")
def _running_or_final(scope: Scope, syntax: Syntax) -> Expr:
    """With one row for each match, the two mean the same in MEASURES. DEFINE sees only the rows so far."""
    extent, value = syntax.children
    if not isinstance(scope, MatchScope) or (extent.words == "FINAL" and scope.clause != "MEASURES"):
        raise syntax.error(f"{extent.words} cannot be used here.", "It belongs in MEASURES of MATCH_RECOGNIZE.")
    return scope.bind(value)


class _VariableScope(Scope):
    """The input's columns, which a variable may qualify. Notes the variable of each name that it finds."""

    def __init__(self, rows: Scope, variables: Sequence[str]) -> None:
        visible = [name for name in rows.names if not name.qualified_only]
        names = [Name((each,), name.name, name.column, True) for each in variables for name in visible]
        super().__init__(replace(rows.binder, outer=None), rows.node, [*visible, *names])
        self._variables = variables
        self.used: list[int] = []

    def bind(self, syntax: Syntax) -> Expr:
        _refuse_other_rows(syntax)
        return super().bind(syntax)

    def lookup(self, syntax: Syntax, parts: Sequence[str]) -> tuple[Column, Sequence[str]] | None:
        if found := super().lookup(syntax, parts):
            qualified = len(parts) - len(found[1]) == 2 and parts[0] in self._variables
            self.used.append(self._variables.index(parts[0]) if qualified else ALL_ROWS)
        return found


class MatchScope(Scope):
    """Its columns are terms, which are added as expressions ask for them."""

    def __init__(self, rows: Scope, variables: Sequence[str], time: Field) -> None:
        self._rows = _VariableScope(rows, variables)
        super().__init__(self._rows.binder, rows.binder.scope_of_fields().node, self._rows.names)
        self._variables = variables
        self._time = time
        self._terms: dict[Term, int] = {}
        self._place: tuple[bool, int] | None = None
        """Inside FIRST or LAST: whether it counts from the first row, and its offset."""

    def formulas(self, expressions: Sequence[Expr]) -> Formulas:
        return Formulas(tuple(self._terms), tuple(self.node.names), tuple(expressions)).only(range(len(expressions)))

    def bind(self, syntax: Syntax) -> Expr:
        _refuse_other_rows(syntax)
        if is_aggregate(syntax):
            return self._summary(syntax)
        name = parts_of(syntax).name if syntax.kind == "call" else ""
        if name in _NAVIGATIONS:
            return self._navigate(syntax)
        return self._property(syntax) if name in _PROPERTIES else super().bind(syntax)

    def lookup(self, syntax: Syntax, parts: Sequence[str]) -> tuple[Column, Sequence[str]] | None:
        if (found := self._rows.lookup(syntax, parts)) is None:
            return None
        (column, fields), variable = found, self._rows.used.pop()
        from_first, offset = self._place or (False, 0)
        label = self._qualified(variable, self._rows.node.names[column.index])
        if from_first or offset:
            label = f"{'FIRST' if from_first else 'LAST'}({label}, {offset})"
        return self._term(Pick(variable, from_first, offset, column.index), label, column.type.or_null()), fields

    def _term(self, term: Term, label: str, sql_type: DataType) -> Column:
        if term not in self._terms:
            self._terms[term] = len(self._terms)
            self.node = replace(self.node, fields=(*self.node.fields, Field(label, sql_type)))
        return self.node.column(self._terms[term])

    def _summary(self, syntax: Syntax) -> Expr:
        if self._place:
            raise syntax.error("An aggregate cannot be used inside FIRST or LAST.", "Leave out FIRST or LAST.")
        builder = AggregationBuilder()
        builder.add(self._rows, syntax)
        variable, *others = set(self._rows.used) or [ALL_ROWS]
        self._rows.used.clear()
        if others:
            raise syntax.error(
                "An aggregate cannot mix the rows of several pattern variables.", "Aggregate each apart."
            )
        aggregation, names = builder.build(), [self._qualified(variable, name) for name in self._rows.node.names]
        label = render(aggregation.results[0], aggregation.labels(names))
        return self._term(Summary(variable, aggregation), label, builder.fields[0].type)

    def _qualified(self, variable: int, name: str) -> str:
        return name if variable == ALL_ROWS else f"{self._variables[variable]}.{name}"

    def _navigate(self, syntax: Syntax) -> Expr:
        name, distinct, args, clauses = parts_of(syntax)
        if distinct or clauses or len(args) not in (1, 2):
            raise syntax.error(f"{name} takes a value, and perhaps an offset.", f"Write it as {name}(A.price, 1).")
        physical = name in ("PREV", "NEXT")
        offset = self.constant(args[1], t.INTEGERS, "a constant number of rows") if args[1:] else int(physical)
        if physical and offset:
            raise syntax.error(
                f"{name} is not supported: as in Flink, there are no physical offsets within a partition.",
                "For the row before in the match, write LAST(price, 1), or LAST(A.price, 1) for a variable's.",
            )
        if physical:
            return self.bind(args[0])
        if offset < 0 or self._place:
            raise syntax.error(f"{name} cannot {'be inside FIRST or LAST' if self._place else 'count backwards'}.")
        self._place = (name == "FIRST", offset)
        value = self.bind(args[0])
        self._place = None
        return value

    def _property(self, syntax: Syntax) -> Expr:
        name, _, args, _ = parts_of(syntax)
        if len(args) > (name == "MATCH_ROWTIME"):
            raise syntax.error(f"{name} has too many arguments.", f"Write it as {name}().")
        if name == "MATCH_PROCTIME":
            return call("PROCTIME")
        if name == "CLASSIFIER":
            return self._term(Property("CLASSIFIER"), "CLASSIFIER()", t.STRING.not_null())
        if self._time.time is not Time.ROWTIME:
            raise syntax.error("MATCH_ROWTIME needs rows that are ordered by event time.", "Use MATCH_PROCTIME().")
        if args:
            given = self._rows.bind(args[0])
            self._rows.used.clear()
            if not isinstance(given, Column) or self._rows.node.fields[given.index] != self._time:
                raise args[0].error("MATCH_ROWTIME takes only the time attribute.", f"Use `{self._time.name}`.")
        return self._term(Property("MATCH_ROWTIME"), "MATCH_ROWTIME()", DataType(self._time.type.kind, 3).not_null())


def _refuse_other_rows(syntax: Syntax) -> None:
    if syntax.kind == "over" or any(each.kind in binds_query.by_key for each in syntax.nodes()):
        raise syntax.error(
            "MATCH_RECOGNIZE cannot hold subqueries or OVER.", "Compute the value as a column of its input first."
        )
