"""What names mean at some place in a statement, and the tables that say who binds each kind of syntax."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar

from tailrace.common import datatypes as t
from tailrace.common.config import STATE_TTL, Config
from tailrace.common.datatypes import Kind
from tailrace.common.errors import located, suggest
from tailrace.common.expressions import Call, Column, Expr, Outer, literal, rewrite, substitute
from tailrace.common.functions import call, cast
from tailrace.common.functions.calls import folded
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.tables import Values
from tailrace.jobmanager.binder.catalog import Catalog, Path
from tailrace.jobmanager.binder.limits import Limits
from tailrace.jobmanager.binder.outer_columns import shifted
from tailrace.jobmanager.sql import Syntax

_Where = TypeVar("_Where")
_Bound = TypeVar("_Bound")


class Handlers(Generic[_Where, _Bound]):
    """Functions that bind syntax, by its kind or by the name of a function. Each registers itself with a decorator."""

    def __init__(self) -> None:
        self.by_key: dict[str, Callable[[_Where, Syntax], _Bound]] = {}

    def __call__(
        self, *keys: str
    ) -> Callable[[Callable[[_Where, Syntax], _Bound]], Callable[[_Where, Syntax], _Bound]]:
        def register(handler: Callable[[_Where, Syntax], _Bound]) -> Callable[[_Where, Syntax], _Bound]:
            self.by_key.update(dict.fromkeys(keys, handler))
            return handler

        return register

    def bind(self, where: _Where, syntax: Syntax) -> _Bound:
        if syntax.kind not in self.by_key:
            raise syntax.error(f"{syntax.kind.replace('_', ' ').upper()} is not supported here.")
        with located(syntax.at):
            return self.by_key[syntax.kind](where, syntax)


binds_query: Handlers[Binder, Node] = Handlers()
binds_relation: Handlers[Binder, Scope] = Handlers()
binds_expression: Handlers[Scope, Expr] = Handlers()
binds_call: Handlers[Scope, Expr] = Handlers()
"""By name: functions whose arguments are not all plain expressions."""
binds_table_function: Handlers[Binder, Scope] = Handlers()


@dataclass(frozen=True)
class Binder:
    """Binds the queries of one statement."""

    catalog: Catalog
    config: Config
    database: str | None = None
    """Inside a view, the database that it was created in."""
    ctes: Mapping[str, Node] = field(default_factory=dict)
    outer: Scope | None = None
    """The query whose columns a correlated subquery or a lateral table may use."""
    hints: Sequence[Syntax] = ()
    """Those of the SELECT that is being bound."""
    views: dict[Path, Node | None] = field(default_factory=dict)
    """Those bound so far, so that each is bound once. None while one is being bound."""
    limits: Limits = field(default_factory=Limits)
    varying: set[Expr] = field(default_factory=set)
    """The calls bound so far that read a column. Their constant parts have been computed."""

    def query(self, syntax: Syntax) -> Node:
        node = binds_query.bind(self, syntax)
        with located(syntax.at):
            self.limits.check_plan(node)
        return node

    def relation(self, syntax: Syntax) -> Scope:
        """An item of a FROM clause."""
        scope = binds_relation.bind(self, syntax)
        with located(syntax.at):
            self.limits.check_plan(scope.node)
        return scope

    def inside(self, outer: Scope) -> Binder:
        """For a subquery. What WITH has defined may use enclosing queries, which are then one level further out."""
        ctes = {name: shifted(node, 1) for name, node in self.ctes.items()} if self.outer else self.ctes
        return replace(self, outer=outer, ctes=ctes)

    def state_ttl_ms(self, tables: Collection[str]) -> int:
        """How long to keep the rows of an input, which a STATE_TTL hint may know by any of these names."""
        for name, *arguments in (hint.children for hint in self.hints):
            for argument in arguments if name.text.upper() == "STATE_TTL" else ():
                table, ttl = argument.children
                if ttl is None:
                    raise argument.error("STATE_TTL takes pairs.", "Write them as 'table' = '1 d'.")
                if table.text in tables:
                    with located(ttl.at):
                        return STATE_TTL.read({STATE_TTL.name: ttl.text})
        return STATE_TTL.read(self.config)

    def scope(self, node: Node, table: Sequence[str] = ()) -> Scope:
        return Scope(self, node, [Name(tuple(table), name, index) for index, name in enumerate(node.names)])

    def scope_of_fields(self, fields: Iterable[Field] = ()) -> Scope:
        """For expressions outside a query. Without fields, its node is one empty row."""
        return self.scope(Node(Values(((),)), (), tuple(fields)))


class Name(NamedTuple):
    table: tuple[str, ...]
    """Its alias, or its whole path."""
    name: str
    column: int
    qualified_only: bool = False
    """As for the two sides of a USING column."""


class Scope:
    """The columns of `node` by name.

    Binding a subquery or an OVER call replaces `node` by a wider one with the same first columns.
    """

    def __init__(self, binder: Binder, node: Node, names: Sequence[Name]) -> None:
        self.binder = binder
        self.node = node
        self.names = names
        self.windows: Mapping[str, Syntax] = {}
        self.clause = "this place"
        """Which is being bound, for errors."""
        self._by_name: dict[str, list[Name]] = defaultdict(list)
        for name in names:
            self._by_name[name.name].append(name)

    def bind(self, syntax: Syntax) -> Expr:
        bound = binds_expression.bind(self, syntax)
        if not isinstance(bound, Call):
            return bound
        with located(syntax.at):
            self.binder.limits.check_expression(bound)
        return self._folded(bound)

    def _folded(self, bound: Call) -> Expr:
        """Hides the operands that were folded before, or a long chain of operators would take quadratic time."""
        hidden: list[Expr] = []

        def hide(node: Expr) -> Expr | None:
            if not isinstance(node, Column) and node not in self.binder.varying:
                return None
            hidden.append(node)
            return Column(len(hidden) - 1, node.type)

        result = substitute(folded(rewrite(bound, hide), self.binder.config), hidden)
        if hidden:
            self.binder.varying.add(result)
        return result

    def bind_all(self, syntaxes: Iterable[Syntax]) -> list[Expr]:
        return [self.bind(syntax) for syntax in syntaxes]

    def condition(self, syntax: Syntax, clause: str) -> Expr:
        outer_clause, self.clause = self.clause, clause
        bound = self.bind(syntax)
        self.clause = outer_clause
        if bound.type.kind not in (Kind.BOOLEAN, Kind.NULL):
            raise syntax.error(
                f"{clause} needs a BOOLEAN, but this is {bound.type.bare()}.", "Compare it with something."
            )
        return cast(bound, t.BOOLEAN)

    def constant(self, syntax: Syntax, kinds: Iterable[Kind], wanted: str) -> Any:
        """The value of an expression that must be known while planning."""
        bound = self.bind(syntax)
        if bound.type.kind not in kinds or (value := getattr(bound, "value", None)) is None:
            raise syntax.error(f"This must be {wanted}.")
        return value

    def has_column(self, name: str) -> bool:
        return name in self._by_name or (self.binder.outer is not None and self.binder.outer.has_column(name))

    def resolve(self, syntax: Syntax, parts: Sequence[str]) -> Expr:
        """A dotted name: a table's path if any, a column, and then fields of ROWs."""
        scope, depth = self, 0
        while (found := scope.lookup(syntax, parts)) is None:
            if scope.binder.outer is None:
                raise self._unknown(syntax, parts)
            scope, depth = scope.binder.outer, depth + 1
        column, fields = found
        value: Expr = Outer(depth, column.index, column.type) if depth else column
        for name in fields:
            value = field_of_row(value, name, syntax)
        return value

    def lookup(self, syntax: Syntax, parts: Sequence[str]) -> tuple[Column, Sequence[str]] | None:
        """The column of this scope that a dotted name starts with, and the rest of the name."""
        for position in reversed(range(min(len(parts), 4))):
            table = tuple(parts[:position])
            matches = [
                name
                for name in self._by_name.get(parts[position], ())
                if (name.table[-position:] == table if position else not name.qualified_only)
            ]
            if len(matches) > 1:
                choices = " or ".join(dict.fromkeys(".".join([*name.table[-1:], name.name]) for name in matches))
                raise syntax.error(
                    f"The column `{parts[position]}` is ambiguous.", f"Say which table's you mean: {choices}."
                )
            if matches:
                return self.node.column(matches[0].column), parts[position + 1 :]
        return None

    def _unknown(self, syntax: Syntax, parts: Sequence[str]) -> Exception:
        tables = [name.table[-1] for name in self.names if name.table]
        if len(parts) > 1 and parts[-2] not in tables:
            return syntax.error(
                f"There is no table or column `{parts[0]}` here.", suggest(parts[0], [*tables, *self._by_name])
            )
        known = [name.name for name in self.names if len(parts) == 1 or name.table[-1:] == (parts[-2],)]
        return syntax.error(f"There is no column `{'.'.join(parts)}`.", suggest(parts[-1], known))


def field_of_row(row: Expr, name: str, syntax: Syntax) -> Expr:
    if row.type.kind is not Kind.ROW:
        raise syntax.error(f"Only a ROW has fields such as `{name}`, and this is {row.type.bare()}.")
    if name not in row.type.names:
        raise syntax.error(f"The ROW has no field `{name}`.", suggest(name, row.type.names))
    return call("FIELD", row, literal(row.type.names.index(name), t.INT))


def unique_names(names: Iterable[str]) -> list[str]:
    """As in Flink, a name that is taken gets the first free suffix: id, id0, id1."""
    taken: dict[str, None] = {}
    suffixes: dict[str, int] = defaultdict(int)
    for name in names:
        unique = name
        while unique in taken:
            unique = f"{name}{suffixes[name]}"
            suffixes[name] += 1
        taken[unique] = None
    return list(taken)
