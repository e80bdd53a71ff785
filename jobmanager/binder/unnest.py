"""UNNEST in a FROM clause."""

from __future__ import annotations

from tailrace.common import datatypes as t
from tailrace.common.datatypes import Kind
from tailrace.common.plan.unnest import unnest
from tailrace.jobmanager.binder.scope import Binder, Scope, binds_relation
from tailrace.jobmanager.sql import Syntax


@binds_relation("unnest")
def _unnest(binder: Binder, syntax: Syntax) -> Scope:
    """Unnests over one empty row. `correlation.lateral_join` puts the left side of a join in that row's place."""
    arguments, ordinality = syntax.children
    argument, *others = arguments.children
    if others:
        raise others[0].error("UNNEST takes one collection.", "Join a further UNNEST, and pair them WITH ORDINALITY.")
    scope = binder.scope_of_fields()
    scope.clause, one_row = "UNNEST", scope.node
    collection = scope.bind(argument)
    if scope.node is not one_row:
        raise argument.error("UNNEST cannot hold subqueries or OVER.", "Select the collection first, and unnest that.")
    if collection.type.kind not in t.MAPS | {Kind.ARRAY}:
        raise argument.error(f"UNNEST needs an ARRAY, a MAP or a MULTISET, but this is {collection.type.bare()}.")
    return binder.scope(unnest(one_row, collection, ordinality is not None))
