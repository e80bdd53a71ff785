"""The expressions of a `select`: lists of columns spread out, and each result named as Flink's Table API names it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tailrace.common.errors import suggest
from tailrace.jobmanager.binder import Scope
from tailrace.jobmanager.binder.batch_windows import rewritten
from tailrace.jobmanager.binder.function_calls import parts_of
from tailrace.jobmanager.binder.grouping import aggregate_calls
from tailrace.jobmanager.sql import Syntax
from tailrace.table._summary import summary
from tailrace.table._syntax import column, node, refusal, token
from tailrace.table.expression import Expression, syntax_of

WINDOW_PARTS = ("start", "end", "rowtime", "proctime")
_TAKE_LISTS = ("arguments", "table_row", "array", "map")


class Item(NamedTuple):
    name: str
    value: Syntax

    @staticmethod
    def kept(name: str) -> Item:
        return Item(name, column(name))

    def syntax(self) -> Syntax:
        return node("item", self.value, token(self.name))


def expressions_of(fields: Iterable[object]) -> list[Syntax]:
    for field in (fields := list(fields)):
        if not isinstance(field, Expression):
            fix = f'Write col("{field}") for a column, or use call_sql.' if isinstance(field, str) else "Use lit(...)."
            raise refusal(f"An expression is wanted here, not {field!r:.80}.", fix)
    return list(map(syntax_of, fields))


def spread(rows: Scope, syntaxes: Iterable[Syntax]) -> list[Syntax]:
    """With `*`, `with_columns` and `flatten` replaced by what they stand for, also among a function's arguments."""

    def inside(syntax: Syntax) -> Syntax | None:
        if syntax.kind == "call" and parts_of(syntax).name == "COUNT" and summary(syntax) == "count(*)":
            return syntax
        if syntax.kind in _TAKE_LISTS:
            return Syntax(syntax.kind, list(map(unaliased, spread(rows, syntax.children))), syntax.text, syntax.at)
        return None

    return [rewritten(each, inside) for syntax in syntaxes for each in _members(rows, syntax)]


def unaliased(syntax: Syntax) -> Syntax:
    return rewritten(syntax, lambda each: unaliased(each.children[0]) if each.kind == "as" else None)


def items_of(rows: Scope, syntaxes: Sequence[Syntax], first_position: int = 0) -> list[Item]:
    """Without an alias, an aggregate or a window's bound is EXPR$0, EXPR$1, ..., and anything else _c<position>."""
    numbers: dict[str, int] = {}
    items = []
    for position, syntax in enumerate(syntaxes, first_position):
        value = unaliased(syntax)
        results = [*aggregate_calls(rows, value), *_window_parts(value)]
        if syntax.kind == "as" and len(syntax.children) > 2:
            raise syntax.error("A column takes one name.")
        for result in () if syntax.kind == "as" and value in results else results:
            numbers.setdefault(summary(result), len(numbers))
        name = syntax.children[1].text if syntax.kind == "as" else _own_name(rows, value, numbers)
        items.append(Item(name or f"_c{position}", value))
    return items


def check_unique(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        raise refusal(f"There would be two columns named `{max(names, key=names.count)}`.", "Give one another alias.")


def position_of(names: Sequence[str], name: str, syntax: Syntax) -> int:
    if name not in names:
        raise syntax.error(f"There is no column `{name}`.", suggest(name, names))
    return names.index(name)


def _window_parts(syntax: Syntax) -> list[Syntax]:
    return (
        [syntax] if syntax.kind in WINDOW_PARTS else [part for each in syntax.nodes() for part in _window_parts(each)]
    )


def _own_name(rows: Scope, value: Syntax, numbers: dict[str, int]) -> str | None:
    match value:
        case Syntax("column", [name]):
            return str(name.texts[-1])
        case Syntax("field", [row, field]) if name := _own_name(rows, row, numbers):
            return f"{name}${field.text}"
        case Syntax("field_number", [row, number]) if name := _own_name(rows, row, numbers):
            return f"{name}${dict(enumerate(rows.bind(row).type.names)).get(number)}" if not numbers else None
        case Syntax("cast", [kind, operand, target]) if kind.words == "CAST" and (
            name := _own_name(rows, operand, numbers)
        ):
            return f"{name}-{target.at.text}"
    return f"EXPR${numbers[summary(value)]}" if numbers and summary(value) in numbers else None


def _members(rows: Scope, syntax: Syntax) -> Iterable[Syntax]:
    names = [name.name for name in rows.names]
    match syntax:
        case Syntax("star"):
            return map(column, names)
        case Syntax("with_columns", chosen):
            return (column(names[at]) for each in chosen for at in _positions(names, each))
        case Syntax("without_columns", chosen):
            dropped = {at for each in chosen for at in _positions(names, each)}
            return (column(name) for at, name in enumerate(names) if at not in dropped)
        case Syntax("flatten", [row]):
            return [node("field", row, token(name)) for name in rows.bind(row).type.names] or [row]
    return [syntax]


def _positions(names: Sequence[str], syntax: Syntax) -> Iterator[int]:
    match syntax:
        case Syntax("range", [first, last]):
            yield from range(next(_positions(names, first)), next(_positions(names, last)) + 1)
        case Syntax("star"):
            yield from range(len(names))
        case Syntax("column", [name]):
            yield position_of(names, name.texts[0], syntax)
        case Syntax("STRING"):
            yield position_of(names, syntax.text, syntax)
        case Syntax("constant", [number]) if number.value in range(1, len(names) + 1):
            yield number.value - 1
        case _:
            raise syntax.error(
                f"{summary(syntax)} is not a column.", f"Give a name, or a number from 1 to {len(names)}."
            )
