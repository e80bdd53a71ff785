"""Calls of aggregate functions, as formulas over accumulators."""

from __future__ import annotations

from tailrace.common.datatypes import DataType
from tailrace.common.errors import located
from tailrace.common.expressions import TRUE, Column, Expr
from tailrace.common.functions import cast
from tailrace.common.functions.aggregates import AGGREGATES
from tailrace.common.functions.calls import fitted, folded, mismatch
from tailrace.common.plan.aggregation import Accumulation, Aggregation
from tailrace.common.plan.node import Field
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.scope import Scope
from tailrace.jobmanager.sql import Syntax


def is_aggregate(syntax: Syntax) -> bool:
    call = syntax.children[0] if syntax.kind == "filtered" else syntax
    return call.kind == "call" and parts_of(call).name in AGGREGATES


class AggregationBuilder:
    """Collects the aggregate calls over one input. What is asked for twice is computed once."""

    def __init__(self) -> None:
        self.fields: list[Field] = []
        self._accumulations: dict[Accumulation, int] = {}
        self._results: dict[Expr, int] = {}

    def add(self, scope: Scope, syntax: Syntax) -> int:
        """Bind a `call` or `filtered` node, and return the number of its result."""
        call, condition_syntax = syntax.children if syntax.kind == "filtered" else (syntax, None)
        name, distinct, arguments, clauses = parts_of(call)
        function = AGGREGATES[name]
        if clauses:
            raise clauses[0].error(f"{name} takes only plain arguments.")
        if name == "COUNT" and [(each.kind, each.children) for each in arguments] == [("star", [])] and not distinct:
            arguments = []
        outer_clause, scope.clause = scope.clause, f"the argument of {name}"
        args = tuple(scope.bind_all(arguments))
        condition = scope.condition(condition_syntax, "FILTER") if condition_syntax else TRUE
        scope.clause = outer_clause

        def keep(accumulator: str, result: DataType, *fed: Expr) -> Expr:
            accumulation = Accumulation(accumulator, result, fed, condition, distinct)
            return Column(self._accumulations.setdefault(accumulation, len(self._accumulations)), result)

        with located(syntax.at):
            if (signature := function.rule(args)) is None:
                raise mismatch(name, args, [function.usage])
            args = tuple(folded(arg, scope.binder.config) for arg in fitted(args, signature))
            result = cast(function.formula(keep, *args), signature.result)
        if result not in self._results:
            self._results[result] = len(self.fields)
            self.fields.append(Field(name.lower(), signature.result))
        return self._results[result]

    def build(self) -> Aggregation:
        return Aggregation(tuple(self._accumulations), tuple(self._results))
