"""JOIN, and the comma between two tables."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace.common import datatypes as t
from tailrace.common.coercion import common_type
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Column, Expr, conjunction
from tailrace.common.functions import call, cast
from tailrace.common.plan.join_ops import JoinKind
from tailrace.common.plan.joins import join
from tailrace.common.plan.node import Node
from tailrace.common.plan.rowwise import with_columns
from tailrace.jobmanager.binder.correlation import lateral_join
from tailrace.jobmanager.binder.relations import aliased
from tailrace.jobmanager.binder.scope import Binder, Name, Scope, binds_relation
from tailrace.jobmanager.binder.subqueries import SUBQUERIES
from tailrace.jobmanager.binder.temporal_joins import temporal_join
from tailrace.jobmanager.sql import Syntax

_OUTER_KINDS: dict[str, JoinKind] = {"LEFT": "left", "RIGHT": "right", "FULL": "full"}
_LATERAL = ("lateral", "table_function", "unnest")
_HIDDEN = ("$ON",)


class _Joined(Scope):
    def bind(self, syntax: Syntax) -> Expr:
        """WHERE may yet turn to the inputs' time attributes, so a cast that is meant to hide one must stay."""
        bound = super().bind(syntax)
        hides = syntax.kind == "cast" and isinstance(bound, Column) and bound.type.kind in t.TIMESTAMPS
        return cast(bound, bound.type, always=hides)


@binds_relation("join")
def _join(binder: Binder, syntax: Syntax) -> Scope:
    left_syntax, keywords, right_syntax, condition_syntax = syntax.children
    words, at = keywords.words.split(), str(keywords.at or syntax.at or "")
    kind: JoinKind = next((_OUTER_KINDS[word] for word in words if word in _OUTER_KINDS), "inner")
    _check_condition(words, keywords, condition_syntax)
    left, source = binder.relation(left_syntax), _without_alias(right_syntax)
    right = _right_side(binder.inside(left) if source.kind in _LATERAL else binder, right_syntax)
    _check_aliases(left, right, right_syntax)
    ttl_ms = binder.state_ttl_ms(_tables(left)), binder.state_ttl_ms(_tables(right))
    on = None if condition_syntax is None or condition_syntax.kind == "names" else condition_syntax
    if on and binder.outer is None:
        on = _with_subqueries_computed(on, left, right if source.kind not in {*_LATERAL, "as_of"} else None)

    width = len(left.node.fields)
    names = [*left.names, *(name._replace(column=width + name.column) for name in right.names)]
    both = Scope(binder, binder.scope_of_fields([*left.node.fields, *right.node.fields]).node, names)
    shared = _shared_columns(left, right, keywords, condition_syntax)
    equalities = (call("=", both.node.column(a.column), both.node.column(b.column)) for a, b in shared)
    condition = _on(both, on) if on else conjunction(equalities)

    if source.kind == "as_of":
        node = temporal_join(left, right, kind, condition, source, at)
    else:
        node = (lateral_join if source.kind in _LATERAL else join)(left.node, right.node, kind, condition, at, ttl_ms)
    return _merged(Scope(binder, node, [name for name in names if name.table != _HIDDEN]), shared, kind)


def _without_alias(syntax: Syntax) -> Syntax:
    source: Syntax = syntax.children[0] if syntax.kind == "alias" else syntax
    return source


def _right_side(binder: Binder, syntax: Syntax) -> Scope:
    if (source := _without_alias(syntax)).kind != "as_of":
        return binder.relation(syntax)
    table = binder.relation(source.children[0])
    return table if source is syntax else aliased(table, *syntax.children[1:])


def _check_condition(words: Sequence[str], keywords: Syntax, condition: Syntax | None) -> None:
    takes_none = {",", "CROSS", "NATURAL"} & set(words)
    if condition is not None and takes_none:
        noun = "A comma" if "," in words else keywords.words
        raise condition.error(f"{noun} takes no ON or USING condition.", "Use a plain JOIN, or move it to WHERE.")
    if condition is None and not takes_none:
        raise keywords.error(f"{keywords.words} needs a condition.", "Add ON or USING, or write CROSS JOIN.")


def _check_aliases(left: Scope, right: Scope, syntax: Syntax) -> None:
    if twice := {name.table for name in left.names if name.table} & {name.table for name in right.names}:
        raise syntax.error(f"Two tables of this FROM clause are called `{min(twice)[-1]}`.", "Give one an alias.")


def _tables(scope: Scope) -> set[str]:
    """The names by which a hint may know an input. One that is itself a join has none."""
    tables = {name.table for name in scope.names}
    return {".".join(table[start:]) for table in tables for start in range(len(table))} if len(tables) == 1 else set()


def _with_subqueries_computed(on: Syntax, left: Scope, right: Scope | None) -> Syntax:
    """Each subquery that needs the columns of only one side becomes a further column of that side."""
    if on.kind not in SUBQUERIES:
        children = [
            _with_subqueries_computed(each, left, right) if isinstance(each, Syntax) else each for each in on.children
        ]
        return Syntax(on.kind, children, on.text, on.at)
    for side in filter(None, [left, right]):
        before = side.node
        try:
            value = side.bind(on)
        except SqlError:
            side.node = before
            continue
        side.node, (column,) = with_columns(side.node, [value])
        name = f"{len(left.names) + len(right.names if right else ())}"
        side.names = [*side.names, Name(_HIDDEN, name, column, qualified_only=True)]
        return Syntax("column", [Syntax("name", [Syntax("NAME", [], part) for part in (*_HIDDEN, name)])], at=on.at)
    return on


def _on(both: Scope, syntax: Syntax) -> Expr:
    plain = both.node
    condition = both.condition(syntax, "ON")
    if both.node is not plain:
        raise syntax.error(
            "ON cannot hold OVER, or a subquery that uses both sides.", "Move it to WHERE, or into one of the tables."
        )
    return condition


def _shared_columns(left: Scope, right: Scope, keywords: Syntax, using: Syntax | None) -> list[tuple[Name, Name]]:
    """The columns that USING lists or NATURAL finds, numbered as in the join."""
    if "NATURAL" in keywords.words:
        visible = {name.name for name in right.names if not name.qualified_only}
        wanted = {name.name: keywords for name in left.names if name.name in visible and not name.qualified_only}
    elif using is not None and using.kind == "names":
        wanted = {token.text: token for token in using.children}
    else:
        return []
    pairs = [(_only(left, name, "left", at), _only(right, name, "right", at)) for name, at in wanted.items()]
    return [(a, b._replace(column=len(left.node.fields) + b.column)) for a, b in pairs]


def _only(scope: Scope, column: str, side: str, syntax: Syntax) -> Name:
    found = [name for name in scope.names if name.name == column and not name.qualified_only]
    if len(found) != 1:
        raise syntax.error(
            f"The {side} side of this join has {len(found) or 'no'} columns called `{column}`.",
            "Join with ON, which can name any columns.",
        )
    return found[0]


def _merged(joined: Scope, shared: Sequence[tuple[Name, Name]], kind: JoinKind) -> Scope:
    """Each pair of shared columns becomes one, which comes first."""
    node, columns = with_columns(joined.node, [_either(joined.node, a.column, b.column, kind) for a, b in shared])
    hidden = {name for pair in shared for name in pair}
    names = [Name((), a.name, column) for (a, _), column in zip(shared, columns, strict=True)]
    names += [name._replace(qualified_only=True) if name in hidden else name for name in joined.names]
    return _Joined(joined.binder, node, names)


def _either(node: Node, left: int, right: int, kind: JoinKind) -> Expr:
    a, b = node.column(left), node.column(right)
    if kind == "full":
        return call("COALESCE", a, b)
    kept = b if kind == "right" else a
    return cast(kept, common_type([a.type, b.type]) or kept.type)
