"""GROUP BY, with grouping sets and windows, and what may be selected after it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence

from tailrace.common import datatypes as t
from tailrace.common.expressions import Call, Column, Expr, literal
from tailrace.common.functions import call
from tailrace.common.plan.aggregation import GroupAggregate, WindowAggregate, window_bounds, window_fields
from tailrace.common.plan.empty_aggregate import with_empty_result
from tailrace.common.plan.node import Field, Node
from tailrace.common.plan.rowwise import Expand, project, with_columns
from tailrace.jobmanager.binder import windows
from tailrace.jobmanager.binder.aggregate_calls import AggregationBuilder, is_aggregate
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.outer_columns import outers_in
from tailrace.jobmanager.binder.scope import Binder, Scope, binds_call, binds_query
from tailrace.jobmanager.binder.user_functions import for_groups, link_call
from tailrace.jobmanager.sql import Syntax

__all__ = ["aggregate_calls", "distinct", "distinct_rows", "group", "is_aggregate"]

MAX_GROUPING_SETS = 4096
_GROUPING_FUNCTIONS = ("GROUPING", "GROUPING_ID", "GROUP_ID")


def aggregate_calls(scope: Scope, syntax: Syntax) -> list[Syntax]:
    """The aggregates of this query in an expression. A call before OVER is not one, though its arguments may be."""
    link_call(scope.binder, syntax)
    if is_aggregate(syntax):
        return [syntax]
    inner = list(syntax.nodes())
    if syntax.kind == "over":
        link_call(scope.binder, inner[0])
        function = inner[0].children[0] if inner[0].kind == "filtered" else inner[0]
        inner = [*function.nodes(), *inner[1:]]
    return [found for each in inner if each.kind not in binds_query.by_key for found in aggregate_calls(scope, each)]


def distinct(binder: Binder, source: Node, syntax: Syntax) -> Node:
    return distinct_rows(source, binder.state_ttl_ms(()), str(syntax.at or ""))


def distinct_rows(source: Node, ttl_ms: int, at: str) -> Node:
    node, place = _aggregate(source, range(len(source.fields)), AggregationBuilder(), ttl_ms, at)
    return project(node, [node.column(place[index]) for index in range(len(source.fields))], source.names)


def group(
    scope: Scope, group_by: Syntax | None, later_clauses: Sequence[Syntax], aliases: Mapping[str, Syntax]
) -> Scope:
    """Aggregate the scope's rows, and return the scope in which the later clauses are bound."""
    items = group_by.children if group_by else []
    window_calls = [item for item in items if windows.is_group_window(item)]
    scope.clause = "GROUP BY"
    keys: dict[Expr, int] = {}

    def key_number(syntax: Syntax) -> int:
        if syntax.kind == "column" and not scope.has_column(name := syntax.children[0].texts[0]) and name in aliases:
            raise syntax.error(f"GROUP BY cannot see the alias `{name}`.", "Repeat its expression here.")
        return keys.setdefault(scope.bind(syntax), len(keys))

    sets = _combinations([_sets(item, key_number) for item in items if item not in window_calls], group_by)
    builder = AggregationBuilder()
    results = {found: builder.add(scope, found) for each in later_clauses for found in aggregate_calls(scope, each)}
    if scope.binder.outer:
        _refuse_outer_aggregates(builder, results)

    source, columns = with_columns(scope.node, list(keys))
    window, grouped_by = None, list(columns)
    if window_calls:
        if len(window_calls) > 1:
            raise window_calls[1].error("A query can be grouped by only one window.")
        window = windows.GroupWindow.bind(scope, window_calls[0])
        source = window.assign(source, columns)
        grouped_by += range(len(source.fields) - 3, len(source.fields))
    if len(sets) > 1:
        source = _expand(source, grouped_by, len(keys), sets)
    ttl_ms = scope.binder.state_ttl_ms({name.table[-1] for name in scope.names if name.table})
    node, place = _aggregate(source, grouped_by, builder, ttl_ms, str((group_by or later_clauses[0]).at or ""))

    node = for_groups(node, scope.binder.config)
    assert isinstance(node.op, GroupAggregate | WindowAggregate)
    first_result = len(node.op.keys)
    if scope.binder.outer and not grouped_by:
        node = with_empty_result(node)
    known: dict[Expr | Syntax, Expr] = {key: node.column(place[grouped_by[number]]) for key, number in keys.items()}
    known |= {found: node.column(first_result + number) for found, number in results.items()}
    set_number = node.column(place[grouped_by[-1]]) if len(sets) > 1 else None
    return GroupedScope(scope, node, known, window, _GroupingSets(keys, sets, set_number))


def _refuse_outer_aggregates(builder: AggregationBuilder, results: Mapping[Syntax, int]) -> None:
    """In SQL, an aggregate of nothing but an enclosing query's columns aggregates that query's rows."""
    for syntax, number in results.items():
        aggregation = builder.build().only([number])
        if outers_in(aggregation) and not aggregation.columns():
            raise syntax.error(
                "An aggregate of only an enclosing query's columns is not supported in a subquery.",
                "Compute it in a query of its own, and use its result here.",
            )


def _aggregate(
    source: Node, grouped_by: Sequence[int], builder: AggregationBuilder, ttl_ms: int, at: str
) -> tuple[Node, dict[int, int]]:
    """The aggregate, and where each grouping column is in its output. Both bounds of a window make it windowed."""
    bounds = window_bounds(source.fields, grouped_by)
    window_parts = {
        column: ("start", "end", "time").index(bound.part)
        for column in grouped_by
        if bounds and (bound := source.fields[column].window) and bound.window == bounds[0]
    }
    keys = tuple(dict.fromkeys(column for column in grouped_by if column not in window_parts))
    fields = (*(source.fields[key].plain() for key in keys), *builder.fields)
    place = {key: index for index, key in enumerate(keys)} | {
        column: len(fields) + part for column, part in window_parts.items()
    }
    if bounds:
        op = WindowAggregate(keys, builder.build(), bounds[0], bounds[1:])
        return Node(op, (source,), (*fields, *window_fields(bounds[0])), at), place
    return Node(GroupAggregate(keys, builder.build(), ttl_ms), (source,), fields, at), place


def _sets(item: Syntax, key_number: Callable[[Syntax], int]) -> list[frozenset[int]]:
    """The sets of keys that one item of GROUP BY stands for."""
    if item.kind == "grouping_sets":
        return [each for child in item.children for each in _sets(child, key_number)]
    if item.kind not in ("rollup", "cube"):
        return [frozenset(map(key_number, item.children if item.kind == "row" else [item]))]
    parts = [_sets(child, key_number)[0] for child in item.children]
    if item.kind == "cube":
        return _combinations([[part, frozenset()] for part in parts], item)
    return [frozenset().union(*parts[:length]) for length in reversed(range(len(parts) + 1))]


def _combinations(choices: Sequence[Sequence[frozenset[int]]], syntax: Syntax | None) -> list[frozenset[int]]:
    sets = [
        frozenset[int]().union(*each) for each in itertools.islice(itertools.product(*choices), MAX_GROUPING_SETS + 1)
    ]
    if syntax and len(sets) > MAX_GROUPING_SETS:
        raise syntax.error(
            f"This makes more than {MAX_GROUPING_SETS} grouping sets.", "List those you need in GROUPING SETS."
        )
    return sets


def _expand(source: Node, grouped_by: list[int], key_count: int, sets: Sequence[frozenset[int]]) -> Node:
    """Copy each row for each set. Keys that some set lacks get nullable copies, and `grouped_by` is pointed at them."""
    optional = [key for key in range(key_count) if not all(key in each for each in sets)]
    values = [source.column(grouped_by[key]) for key in optional]
    projections = tuple(
        (
            *source.columns(),
            *(value if key in each else literal(None, value.type) for key, value in zip(optional, values, strict=True)),
            literal(number, t.INT),
        )
        for number, each in enumerate(sets)
    )
    added = [*(Field(source.fields[value.index].name, value.type.or_null()) for value in values), Field("$set", t.INT)]
    for offset, key in enumerate(optional):
        grouped_by[key] = len(source.fields) + offset
    grouped_by.append(len(source.fields) + len(optional))
    return Node(Expand(projections), (source,), (*source.fields, *added))


class _GroupingSets:
    def __init__(self, keys: Mapping[Expr, int], sets: Sequence[frozenset[int]], set_number: Expr | None) -> None:
        self._keys = keys
        self._sets = sets
        self._set_number = set_number

    def bind(self, rows: Scope, syntax: Syntax) -> Expr:
        """GROUPING(a, b) has a bit for each argument that the row's set lacks. GROUP_ID() counts repeats of a set."""
        name, _, args, _ = parts_of(syntax)
        keys = [self._keys.get(rows.bind(arg)) for arg in args]
        if None in keys or bool(args) == (name == "GROUP_ID"):
            raise syntax.error(f"{name} takes {'no arguments' if name == 'GROUP_ID' else 'expressions of GROUP BY'}.")
        values = [
            sum((key not in each) << bit for bit, key in enumerate(reversed(keys)))
            if keys
            else self._sets[:number].count(each)
            for number, each in enumerate(self._sets)
        ]
        *earlier, last = (literal(value, t.BIGINT) for value in values)
        if self._set_number is None:
            return last
        tests = (call("=", self._set_number, literal(number, t.INT)) for number in range(len(earlier)))
        return call("CASE", *itertools.chain.from_iterable(zip(tests, earlier, strict=True)), last)


class GroupedScope(Scope):
    """After GROUP BY, an expression is built from keys and aggregates. Names are those of the rows before it."""

    def __init__(
        self,
        rows: Scope,
        node: Node,
        known: Mapping[Expr | Syntax, Expr],
        window: windows.GroupWindow | None,
        sets: _GroupingSets,
    ) -> None:
        super().__init__(rows.binder, node, rows.names)
        self.windows = rows.windows
        self._rows = rows
        self._known = known
        self._has_computed_keys = any(isinstance(key, Call) for key in known)
        self._window = window
        self._window_columns = node.columns()[-3:]
        self._sets = sets

    def bind(self, syntax: Syntax) -> Expr:
        if syntax in self._known:
            return self._known[syntax]
        name = parts_of(syntax).name if syntax.kind == "call" else ""
        if name in _GROUPING_FUNCTIONS:
            return self._sets.bind(self._rows, syntax)
        if self._window and name in windows.BOUND_FUNCTIONS:
            return self._window_columns[self._window.part(self._rows, syntax)]
        may_be_key = self._has_computed_keys or syntax.kind in ("column", "input_column")
        if may_be_key and _is_plain(syntax) and (key := self._known.get(self._rows.bind(syntax))):
            return key
        if syntax.kind == "input_column":
            raise self._ungrouped(syntax, syntax.text)
        return super().bind(syntax)

    def lookup(self, syntax: Syntax, parts: Sequence[str]) -> tuple[Column, Sequence[str]] | None:
        if (found := self._rows.lookup(syntax, parts)) is None:
            return None
        if not isinstance(key := self._known.get(found[0]), Column):
            raise self._ungrouped(syntax, ".".join(parts))
        return key, found[1]

    @staticmethod
    def _ungrouped(syntax: Syntax, name: str) -> Exception:
        return syntax.error(
            f"The column `{name}` is neither grouped by nor aggregated.",
            f"Add it to GROUP BY, or aggregate it, as in MAX({name}).",
        )


def _is_plain(syntax: Syntax) -> bool:
    """Whether an expression could be computed from a row before grouping."""
    if syntax.kind == "over" or syntax.kind in binds_query.by_key or is_aggregate(syntax):
        return False
    if syntax.kind == "call" and parts_of(syntax).name in (*_GROUPING_FUNCTIONS, *windows.BOUND_FUNCTIONS):
        return False
    return all([_is_plain(child) for child in syntax.nodes()])  # noqa: C419


@binds_call(*_GROUPING_FUNCTIONS, *windows.BOUND_FUNCTIONS)
def _without_group(scope: Scope, syntax: Syntax) -> Expr:
    name = parts_of(syntax).name
    needed = f"GROUP BY {name.partition('_')[0]}(...)" if name in windows.BOUND_FUNCTIONS else "GROUP BY"
    raise syntax.error(
        f"{name} cannot be used in {scope.clause}.", f"It belongs in SELECT or HAVING, in a query with {needed}."
    )
