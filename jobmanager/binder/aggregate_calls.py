"""Calls of aggregate functions, as formulas over accumulators."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common.datatypes import DataType
from tailrace.common.errors import located
from tailrace.common.expressions import TRUE, Column, Expr, conjunction
from tailrace.common.functions import cast
from tailrace.common.functions.aggregates import AGGREGATES, AggregateFunction
from tailrace.common.functions.calls import fitted, folded, mismatch
from tailrace.common.plan.aggregation import Accumulation, Aggregation
from tailrace.common.plan.node import Field
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.scope import Scope
from tailrace.jobmanager.binder.user_functions import as_aggregate, is_user_aggregate, linked
from tailrace.jobmanager.sql import Syntax


def is_aggregate(syntax: Syntax) -> bool:
    call = syntax.children[0] if syntax.kind == "filtered" else syntax
    return call.kind == "call" and (parts_of(call).name in AGGREGATES or is_user_aggregate(call))


class AggregationBuilder:
    """Collects the aggregate calls over one input. What is asked for twice is computed once."""

    def __init__(self) -> None:
        self.fields: list[Field] = []
        self._accumulations: dict[Accumulation, int] = {}
        self._results: dict[Expr, int] = {}

    def add(self, scope: Scope, syntax: Syntax) -> int:
        """Bind a `call` or `filtered` node, and return the number of its result."""
        call, condition_syntax = syntax.children if syntax.kind == "filtered" else (syntax, None)
        name, asks_distinct, arguments, clauses = parts_of(call)
        function = as_aggregate(own) if (own := linked(call)) else AGGREGATES[name]
        options = _options(function, clauses)
        if name == "JSON_OBJECTAGG":
            arguments = _key_and_value(function, call, arguments)
        if (
            name == "COUNT"
            and [(each.kind, each.children) for each in arguments] == [("star", [])]
            and not asks_distinct
        ):
            arguments = []
        outer_clause, scope.clause = scope.clause, f"the argument of {name}"
        args = tuple(scope.bind_all(arguments))
        condition = scope.condition(condition_syntax, "FILTER") if condition_syntax else TRUE
        scope.clause = outer_clause

        def keep(
            accumulator: str, result: DataType, *fed: Expr, distinct: bool | None = None, where: Expr = TRUE
        ) -> Expr:
            once = asks_distinct if distinct is None else distinct
            accumulation = Accumulation(accumulator, result, fed, conjunction([condition, where]), once, own)
            return Column(self._accumulations.setdefault(accumulation, len(self._accumulations)), result)

        with located(syntax.at):
            if (signature := function.rule(args)) is None:
                raise mismatch(name, args, [function.usage])
            args = tuple(folded(arg, scope.binder.config) for arg in fitted(args, signature))
            result = cast(function.formula(keep, *args, **options), signature.result)
        if result not in self._results:
            self._results[result] = len(self.fields)
            self.fields.append(Field(name.lower(), signature.result))
        return self._results[result]

    def build(self) -> Aggregation:
        return Aggregation(tuple(self._accumulations), tuple(self._results))


def _options(function: AggregateFunction, clauses: Sequence[Syntax]) -> dict[str, bool]:
    options: dict[str, bool] = {}
    for clause in clauses:
        words = " ON ".join(part.words for part in clause.children) if clause.kind == "behaviour_on" else ""
        words = clause.words if clause.kind == "null_treatment" else words
        if options or words not in function.null_clauses:
            raise clause.error(f"{function.name} does not take this clause.", f"Use it as {function.usage}.")
        options["keeps_nulls"] = function.null_clauses[words]
    return options


def _key_and_value(function: AggregateFunction, call: Syntax, arguments: Sequence[Syntax]) -> list[Syntax]:
    if [each.kind for each in arguments] != ["key_value"]:
        raise call.error(f"{function.name} takes one key and its value.", f"Use it as {function.usage}.")
    return list(arguments[0].nodes())
