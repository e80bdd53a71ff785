"""Declaring an aggregate function as a formula over a few accumulators.

    @aggregate("AVG(number)", takes(NUMBER, gives=...), "The mean.")
    def average(keep: Keep, value: Expr) -> Expr:
        return call("/", keep("sum", value.type, value), keep("count", t.BIGINT, value))

GROUP BY, windows and OVER all run the same accumulators (`taskmanager/accumulators/`), and those that two functions
have in common are kept once.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from tailrace.common.datatypes import DataType
from tailrace.common.expressions import TRUE, Expr
from tailrace.common.functions.signatures import TypeRule

_Formula = TypeVar("_Formula", bound=Callable[..., Expr])


class Keep(Protocol):
    def __call__(
        self, accumulator: str, result: DataType, *args: Expr, distinct: bool | None = None, where: Expr = TRUE
    ) -> Expr:
        """The value of an accumulator that is fed `args`, under the call's FILTER and `where`.

        Unless `distinct` says otherwise, it follows the call's DISTINCT.
        """


@dataclass(frozen=True)
class AggregateFunction:
    name: str
    usage: str
    rule: TypeRule
    help: str
    formula: Callable[..., Expr]
    """Takes a `Keep` and the arguments. Its result is cast to the type that the rule gives, nullability included."""
    null_clauses: Mapping[str, bool]
    """The clauses that may follow the arguments, such as IGNORE NULLS, and the formula's `keeps_nulls` for each."""


AGGREGATES: dict[str, AggregateFunction] = {}


def aggregate(
    usage: str, rule: TypeRule, help: str, aliases: tuple[str, ...] = (), null_clauses: Mapping[str, bool] | None = None
) -> Callable[[_Formula], _Formula]:
    def declare(formula: _Formula) -> _Formula:
        entry = AggregateFunction(re.split(r"\W", usage)[0], usage, rule, help, formula, null_clauses or {})
        AGGREGATES.update(dict.fromkeys((entry.name, *aliases), entry))
        return formula

    return declare
