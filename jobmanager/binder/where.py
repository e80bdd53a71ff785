"""WHERE, HAVING and QUALIFY."""

from __future__ import annotations

from collections.abc import Iterator

from tailrace.common.errors import located
from tailrace.common.expressions import conjunction
from tailrace.common.plan.filtering import filtered
from tailrace.jobmanager.binder.scope import Scope, binds_query
from tailrace.jobmanager.binder.subqueries import SUBQUERIES, Subquery, operator_of
from tailrace.jobmanager.sql import Syntax


def apply_filter(scope: Scope, condition: Syntax, clause: str) -> None:
    """Replace the scope's node by one with only the rows that meet the condition.

    Terms without subqueries go first, so that the joins for the others keep fewer rows.
    """
    terms = list(_terms(condition))
    later = [term for term in terms if _holds(term, *SUBQUERIES)]
    if not later or any(_holds(term, "over") for term in later):  # OVER must see the rows that any term drops.
        _keep(scope, [condition], clause)
        return
    _keep(scope, [term for term in terms if term not in later], clause)
    for term in later:
        if not _joined(scope, term, clause):
            _keep(scope, [term], clause)


def _keep(scope: Scope, terms: list[Syntax], clause: str) -> None:
    bound = conjunction([scope.condition(term, clause) for term in terms])
    scope.node = filtered(scope.node, bound)


def _joined(scope: Scope, term: Syntax, clause: str) -> bool:
    """Apply a term by semi or anti joins, if it is an EXISTS or an IN."""
    wanted = True
    while term.kind == "not":
        term, wanted = term.children[0], not wanted
    if term.kind not in SUBQUERIES or term.kind == "scalar_query" or operator_of(term)[0] != "=":
        return False
    outer_clause, scope.clause = scope.clause, clause
    with located(term.at):
        Subquery(scope, term).apply_as_filter(wanted)
    scope.clause = outer_clause
    return True


def _terms(condition: Syntax) -> Iterator[Syntax]:
    if condition.kind != "and":
        yield condition
    else:
        for term in condition.children:
            yield from _terms(term)


def _holds(syntax: Syntax, *kinds: str) -> bool:
    """Whether an expression has a part of one of these kinds, outside its subqueries."""
    waiting = [syntax]
    while waiting:
        if (node := waiting.pop()).kind in kinds:
            return True
        waiting += (each for each in node.nodes() if each.kind not in binds_query.by_key)
    return False
