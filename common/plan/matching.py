"""MATCH_RECOGNIZE.

A pattern is a sequence of different variables, each of which takes consecutive rows. So a match, whole or partial, is
just its first row and a count for each variable, and every expression is a formula over a few *terms* of it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

import msgspec
from msgspec.structs import replace

from tailrace.common.arrays import INT64_MAX
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Expr, columns_in
from tailrace.common.plan.aggregation import Aggregation
from tailrace.common.plan.node import Kept, Narrowed, Node, Op, Time, Traits
from tailrace.common.plan.rowwise import select_list
from tailrace.common.plan.sorting import SortKey, describe_order, key_columns, renumbered
from tailrace.common.rendering import render, render_duration

ALL_ROWS = -1
"""In place of a variable's number: the rows of all variables."""
UNBOUNDED = INT64_MAX


class Pick(msgspec.Struct, frozen=True, tag=True):
    """A column of one of a variable's rows, or NULL if it has too few."""

    variable: int
    from_first: bool
    offset: int
    column: int


class Summary(msgspec.Struct, frozen=True, tag=True):
    """The only result of an aggregation of a variable's rows."""

    variable: int
    aggregation: Aggregation


class Property(msgspec.Struct, frozen=True, tag=True):
    name: Literal["MATCH_ROWTIME", "CLASSIFIER"]


Term: TypeAlias = Pick | Summary | Property


class Formulas(msgspec.Struct, frozen=True):
    terms: tuple[Term, ...]
    labels: tuple[str, ...]
    """The SQL of each term."""
    expressions: tuple[Expr, ...]
    """Their columns are the terms."""

    def columns(self) -> set[int]:
        summarised = (term.aggregation.columns() for term in self.terms if isinstance(term, Summary))
        return {term.column for term in self.terms if isinstance(term, Pick)}.union(*summarised)

    def only(self, expressions: Sequence[int]) -> Formulas:
        wanted = [self.expressions[index] for index in expressions]
        kept = Kept(columns_in(*wanted))
        return Formulas(
            tuple(self.terms[index] for index in kept.columns),
            tuple(self.labels[index] for index in kept.columns),
            tuple(map(kept.expr, wanted)),
        )

    def over(self, kept: Kept) -> Formulas:
        def moved(term: Term) -> Term:
            if isinstance(term, Pick):
                return replace(term, column=kept.index(term.column))
            return replace(term, aggregation=term.aggregation.over(kept)) if isinstance(term, Summary) else term

        return replace(self, terms=tuple(map(moved, self.terms)))


class Variable(msgspec.Struct, frozen=True):
    name: str
    least: int
    most: int
    greedy: bool
    """While it has room, a row that fits it is not tried as the next variable."""
    condition: Formulas
    """Over the partial match in which the row in question is this variable's last."""

    def describe(self) -> str:
        if self.least == self.most:
            return self.name + f"{{{self.least}}}" * (self.least != 1)
        reluctant = not self.greedy and self.most > 1
        return f"{self.name}{{{self.least},{'' if self.most == UNBOUNDED else self.most}}}{'?' * reluctant}"


class Skip(msgspec.Struct, frozen=True):
    """The first row that may start the match after another."""

    to: Literal["TO NEXT ROW", "PAST LAST ROW", "TO FIRST", "TO LAST"]
    variable: int = ALL_ROWS


class MatchRecognize(Op, frozen=True):
    """Emits the keys and the measures of each match."""

    keys: tuple[int, ...]
    time: int
    clock: Time
    tiebreaks: tuple[SortKey, ...]
    pattern: tuple[Variable, ...]
    within_ms: int
    """0 for no limit."""
    skip: Skip
    measures: Formulas

    def describe(self, node: Node) -> str:
        source, measures = node.inputs[0], self.measures
        order = describe_order([SortKey(self.time), *self.tiebreaks], source)
        conditions = (
            f"{each.name} AS {render(each.condition.expressions[0], each.condition.labels)}" for each in self.pattern
        )
        target = "" if self.skip.variable == ALL_ROWS else f" {self.pattern[self.skip.variable].name}"
        within = f" WITHIN {render_duration(self.within_ms)}" if self.within_ms else ""
        return (
            f"by=[{source.listed(self.keys)}], order=[{order}], "
            f"pattern=[{' '.join(each.describe() for each in self.pattern)}{within}], "
            f"define=[{', '.join(conditions)}], skip=[{self.skip.to}{target}], "
            f"select=[{select_list(measures.expressions, measures.labels, node.names[len(self.keys) :])}]"
        )

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        if inputs[0].changing:
            raise SqlError(
                "MATCH_RECOGNIZE needs input that only appends, but this has updates or deletes.",
                "Match the rows before they are aggregated, ranked or joined.",
            )
        return Traits()

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return self.keys

    def drops_late_rows(self) -> bool:
        return self.clock is Time.ROWTIME

    def grows_without_bound(self) -> bool:
        return not self.within_ms and (bool(self.keys) or any(each.most == UNBOUNDED for each in self.pattern))

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        width = len(self.keys)
        outputs = sorted(column for column in needed if column >= width)
        measures = self.measures.only([column - width for column in outputs])
        read = measures.columns().union(*(each.condition.columns() for each in self.pattern))
        kept = Kept([*self.keys, self.time, *key_columns(self.tiebreaks), *read])
        op = replace(
            self,
            keys=kept.indices(self.keys),
            time=kept.index(self.time),
            tiebreaks=renumbered(self.tiebreaks, kept),
            pattern=tuple(replace(each, condition=each.condition.over(kept)) for each in self.pattern),
            measures=measures.over(kept),
        )
        return Narrowed(op, [*range(width), *outputs], [kept.columns])
