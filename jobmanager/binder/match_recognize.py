"""MATCH_RECOGNIZE, with the patterns that Flink takes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from tailrace.common.datatypes import Kind
from tailrace.common.errors import suggest
from tailrace.common.expressions import TRUE, Column
from tailrace.common.plan.matching import UNBOUNDED, MatchRecognize, Skip, Variable
from tailrace.common.plan.node import Field, Node, Time
from tailrace.common.plan.sorting import SortKey
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.match_terms import MatchScope
from tailrace.jobmanager.binder.ordering import sort_keys
from tailrace.jobmanager.binder.scope import Binder, Scope, binds_relation
from tailrace.jobmanager.binder.windows import time_attribute
from tailrace.jobmanager.sql import Syntax

_SYMBOLS = {"": (1, 1), "?": (0, 1), "*": (0, UNBOUNDED), "+": (1, UNBOUNDED)}
_TIME_ATTRIBUTES = {"MATCH_ROWTIME": Time.ROWTIME, "MATCH_PROCTIME": Time.PROCTIME}


@binds_relation("match_recognize")
def _match_recognize(binder: Binder, syntax: Syntax) -> Scope:
    source, partition_by, order_by, measures, rows_per_match, after_match, body = syntax.children
    pattern_syntax, within, definitions = body.children
    if rows_per_match and rows_per_match.words.startswith("ALL"):
        raise rows_per_match.error("ALL ROWS PER MATCH is not supported.", "Use ARRAY_AGG in MEASURES to list rows.")
    rows = binder.relation(source)
    keys = tuple(_column(rows, key, "PARTITION BY") for key in (partition_by.children if partition_by else ()))
    time, tiebreaks = _order(rows, syntax, order_by)
    time_field, terms = rows.node.fields[time], list(_terms(pattern_syntax))
    names = [term.children[0].text for term in terms]
    scope = MatchScope(rows, names, time_field)
    pattern = _pattern(scope, terms, definitions)

    scope.clause = "MEASURES"
    fields, values = [rows.node.fields[key].plain() for key in keys], []
    for value, name in (measure.children for measure in (measures.children if measures else ())):
        if name.text in (field.name for field in fields):
            raise name.error(f"The result of MATCH_RECOGNIZE has a column `{name.text}` already.", "Rename this one.")
        values.append(scope.bind(value))
        attribute = _TIME_ATTRIBUTES.get(parts_of(value).name) if value.kind == "call" else None
        fields.append(Field(name.text, values[-1].type, attribute))
    if not fields:
        raise syntax.error("This MATCH_RECOGNIZE gives no columns.", "Add MEASURES or PARTITION BY.")

    assert time_field.time is not None
    within_ms, skip = _within_ms(rows, within), _skip(after_match, names)
    op = MatchRecognize(keys, time, time_field.time, tiebreaks, pattern, within_ms, skip, scope.formulas(values))
    return binder.scope(Node(op, (rows.node,), tuple(fields), str(syntax.at or "")))


def _column(rows: Scope, syntax: Syntax, clause: str) -> int:
    if syntax.kind != "column" or not isinstance(column := rows.bind(syntax), Column):
        raise syntax.error(f"{clause} of MATCH_RECOGNIZE takes only columns.", "Compute the value in a view first.")
    return column.index


def _order(rows: Scope, syntax: Syntax, order_by: Syntax | None) -> tuple[int, tuple[SortKey, ...]]:
    if order_by is None:
        raise syntax.error("MATCH_RECOGNIZE needs ORDER BY.", "Order it by a time attribute.")
    time = time_attribute(rows, order_by.children[0].children[0], "ORDER BY of MATCH_RECOGNIZE").index
    columns = [_column(rows, key.children[0], "ORDER BY") for key in order_by.children]
    keys = sort_keys(order_by.children, columns, rows.node)
    if keys[0].descending:
        raise order_by.children[0].error("MATCH_RECOGNIZE needs its time in ascending order.", "Leave out DESC.")
    return time, keys[1:]


def _terms(pattern: Syntax) -> Iterator[Syntax]:
    """The variables with their quantifiers, out of any parentheses."""
    if pattern.kind == "pattern_choice":
        raise pattern.error("Alternatives with | are not supported in PATTERN.", "Use OR in one variable's condition.")
    for term in pattern.children:
        if term.children[0].kind == "NAME":
            yield term
        elif len(term.children) > 1:
            raise term.error("A quantifier on a group is not supported in PATTERN.", "Put one on each variable.")
        else:
            yield from _terms(term.children[0])


def _pattern(scope: MatchScope, terms: Sequence[Syntax], definitions: Syntax) -> tuple[Variable, ...]:
    conditions = {}
    for name, condition in (definition.children for definition in definitions.children):
        if name.text in conditions:
            raise name.error(f"The pattern variable `{name.text}` is defined twice.", "Join the conditions with AND.")
        conditions[name.text] = scope.condition(condition, "DEFINE")
    pattern: list[Variable] = []
    for term in terms:
        name = term.children[0].text
        if any(name == each.name for each in pattern):
            raise term.error(
                f"Pattern variables must be unique, but `{name}` is used twice.", "Define another like it."
            )
        pattern.append(Variable(name, *_quantifier(term), scope.formulas([conditions.get(name, TRUE)])))
    if not any(each.least for each in pattern):
        raise terms[0].error("A PATTERN that allows an empty match is not supported.", "Make one variable required.")
    if pattern[-1].greedy:
        raise terms[-1].error(
            "A greedy quantifier is not supported on the last variable of a PATTERN.",
            "Add a variable for the row that ends the run, or make this one reluctant with ?.",
        )
    for term, (before, variable) in zip(terms[1:], itertools.pairwise(pattern), strict=True):
        if before.greedy and not variable.least:
            raise term.error(
                f"The optional variable `{variable.name}` cannot follow a greedy quantifier.",
                f"Make `{before.name}` reluctant with ?, or `{variable.name}` required.",
            )
    return tuple(pattern)


def _quantifier(term: Syntax) -> tuple[int, int, bool]:
    """The least and the most rows, and whether it is greedy."""
    written = "".join(term.children[1].texts) if term.children[1:] else ""
    reluctant = len(term.children) > 2
    if written in _SYMBOLS:
        least, most = _SYMBOLS[written]
    else:
        bounds = written.strip("{}").split(",")
        if not all(each.isdigit() and len(each) < 10 for each in bounds if each):
            raise term.error("A quantifier takes whole numbers of up to nine digits.")
        least, most = int(bounds[0] or 0), int(bounds[-1] or UNBOUNDED)
    if most < max(least, 1):
        raise term.error(f"The quantifier {written} allows no rows.", "Write the least number first, then the most.")
    if (least, most) == (0, 1) and reluctant:
        raise term.error("Reluctant optional variables are not supported.", "Write a single ?.")
    # In Flink, `?` alone leaves the row to whichever way completes the match first.
    return least, most, not reluctant and most > max(least, 1)


def _within_ms(rows: Scope, within: Syntax | None) -> int:
    if within is None:
        return 0
    length_ms: int = rows.constant(within, [Kind.INTERVAL_MILLIS], "an interval of days or shorter units, for WITHIN")
    if length_ms <= 0:
        raise within.error("The interval of WITHIN must be longer than zero.")
    return length_ms


def _skip(after_match: Syntax | None, names: Sequence[str]) -> Skip:
    if after_match is None or len(after_match.children) == 1:
        return Skip("PAST LAST ROW" if after_match and "PAST" in after_match.children[0].words else "TO NEXT ROW")
    end, name = after_match.children
    if name.text not in names:
        raise name.error(f"AFTER MATCH SKIP names `{name.text}`, which is not in PATTERN.", suggest(name.text, names))
    return Skip("TO FIRST" if end and end.words == "FIRST" else "TO LAST", names.index(name.text))
