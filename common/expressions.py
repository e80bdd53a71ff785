"""Bound expressions: typed trees over the columns of one input."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import msgspec
from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.udf.declaration import UserFunction


class _Node(msgspec.Struct, frozen=True, cache_hash=True, tag=True, tag_field="node", array_like=True):
    pass


class Column(_Node, frozen=True):
    index: int
    type: DataType


class Literal(_Node, frozen=True):
    """A constant in its physical form: a timestamp is its ticks, a date its days. Build one with `literal`."""

    stored: Any
    type: DataType

    @property
    def value(self) -> Any:
        if self.stored is None or not _stored_as_text(self.type):
            return self.stored
        if self.type.kind in t.TIMESTAMPS:
            return int(self.stored)
        return Decimal(self.stored) if self.type.kind is Kind.DECIMAL else float(self.stored)


class Call(_Node, frozen=True):
    """A function of `functions/`. Build one with `functions.call`."""

    name: str
    args: tuple[Expr, ...]
    type: DataType
    overload: str
    function: UserFunction | None = None
    """Set if it is a user's function, which only a worker may run."""


class Outer(_Node, frozen=True):
    """A column of an enclosing query. The binder turns these into joins, so no plan holds one."""

    depth: int
    index: int
    type: DataType


Expr: TypeAlias = Column | Literal | Call | Outer


def _stored_as_text(sql_type: DataType) -> bool:
    # msgpack has no wide integers, and as numbers 0.0 would equal -0.0 while NaN would not equal itself.
    return sql_type.kind in t.FLOATS | {Kind.DECIMAL} or (sql_type.kind in t.TIMESTAMPS and sql_type.precision > 6)


def literal(value: Any, sql_type: DataType) -> Literal:
    if value is None:
        return Literal(None, sql_type.or_null())
    if sql_type.kind is Kind.DECIMAL:
        value = f"{Decimal(value):.{sql_type.scale}f}"
    return Literal(str(value) if _stored_as_text(sql_type) else value, sql_type.not_null())


def text(value: str) -> Literal:
    return literal(value, DataType(Kind.CHAR, len(value)))


def symbol(name: str) -> Literal:
    return literal(name, t.SYMBOL)


TRUE = literal(True, t.BOOLEAN)
FALSE = literal(False, t.BOOLEAN)
NULL = literal(None, t.NULL)


def walk(*roots: Expr) -> Iterator[Expr]:
    """Every distinct node of these expressions."""
    seen: set[Expr] = set()
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node not in seen:
            seen.add(node)
            yield node
            if isinstance(node, Call):
                waiting.extend(node.args)


def columns_in(*roots: Expr) -> set[int]:
    return {node.index for node in walk(*roots) if isinstance(node, Column)}


def rewrite(root: Expr, change: Callable[[Expr], Expr | None]) -> Expr:
    """`root` with each outermost node that `change` answers replaced by the answer."""
    changed = change(root)
    if changed is not None:
        return changed
    if isinstance(root, Call):
        return replace(root, args=tuple([rewrite(arg, change) for arg in root.args]))
    return root


def substitute(root: Expr, columns: Sequence[Expr]) -> Expr:
    """`root` with each column replaced by the expression that computes it."""
    return rewrite(root, lambda node: columns[node.index] if isinstance(node, Column) else None)


def renumber(root: Expr, position: Callable[[int], int]) -> Expr:
    return rewrite(root, lambda node: Column(position(node.index), node.type) if isinstance(node, Column) else None)


def conjuncts(condition: Expr) -> list[Expr]:
    if isinstance(condition, Call) and condition.name == "AND":
        return [term for arg in condition.args for term in conjuncts(arg)]
    return [] if condition == TRUE else [condition]


def conjunction(conditions: Iterable[Expr]) -> Expr:
    terms = tuple(dict.fromkeys(term for condition in conditions for term in conjuncts(condition)))
    if len(terms) <= 1:
        return terms[0] if terms else TRUE
    return Call("AND", terms, t.BOOLEAN, "all_of")
