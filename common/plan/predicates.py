"""What the planner can tell about a condition without running it."""

from __future__ import annotations

from collections.abc import Container

from msgspec.structs import replace

from tailrace.common import datatypes as t
from tailrace.common.datatypes import Kind
from tailrace.common.expressions import TRUE, Call, Column, Expr, Literal, Outer, conjunction, conjuncts, walk
from tailrace.common.functions.registry import is_deterministic

_COMPARISONS = {"=", "<>", "<", "<=", ">", ">="}
_STRICT = _COMPARISONS | {"+", "-", "*", "/", "%", "MOD", "ABS", "CAST", "TRY_CAST", "NOT", "LIKE", "FIELD"}
_STRICT |= {"UPPER", "LOWER", "TRIM", "CHAR_LENGTH", "SUBSTRING", "||", "EXTRACT"}
_TOTAL = _COMPARISONS | {"AND", "OR", "NOT", "IS NULL", "IS TRUE", "IS FALSE", "IS DISTINCT FROM", "IN", "CASE"}
_TOTAL |= {"COALESCE", "TRY_CAST", "FIELD", "UPPER", "LOWER", "TRIM", "CHAR_LENGTH", "||", "EXTRACT"}


def is_movable(term: Expr) -> bool:
    """Whether it gives the same answer wherever in a plan it is asked."""
    return not any(isinstance(node, Outer) for node in walk(term)) and is_deterministic(term)


def can_fail(expression: Expr) -> bool:
    """False only where no row can make it fail."""
    return not all(_is_total(node) for node in walk(expression) if isinstance(node, Call))


def _is_total(call: Call) -> bool:
    match call.name, call.args:
        case "CAST", [value]:
            return value.type.kind in t.EXACT_NUMBERS | t.TIMESTAMPS or call.type.kind in t.TEXTS
        case "+" | "-" | "*", _:
            return call.type.kind is not Kind.DECIMAL or call.type.precision < t.MAX_DECIMAL_DIGITS
        case "/" | "%" | "MOD", [_, Literal() as divisor]:
            return bool(divisor.value)
        case "LIKE", [_, Literal()]:
            return True
    return call.name in _TOTAL


def factored(condition: Expr) -> list[Expr]:
    """Its terms, where what all branches of an OR have in common is a term too: it may be a join's key."""
    return [part for term in conjuncts(condition) for part in _factors(term)]


def _factors(term: Expr) -> list[Expr]:
    if not isinstance(term, Call) or term.name != "OR":
        return [term]
    branches = [conjuncts(branch) for branch in term.args]
    common = [part for part in branches[0] if all(part in branch for branch in branches[1:])]
    if not (common := [part for part in common if is_movable(part) and not can_fail(part)]):
        return [term]
    rests = [conjunction(part for part in branch if part not in common) for branch in branches]
    return common if TRUE in rests else [*common, replace(term, args=tuple(rests))]


def rejects_nulls(term: Expr, columns: Container[int]) -> bool:
    """Whether it cannot be true for a row in which all these columns are NULL."""
    match term:
        case Call("AND", args):
            return any(rejects_nulls(arg, columns) for arg in args)
        case Call("OR" | "IS TRUE", args):
            return all(rejects_nulls(arg, columns) for arg in args)
        case Call("NOT", [Call("IS NULL", [value])]) | Call("IS FALSE", [value]):
            return _is_null(value, columns)
    return _is_null(term, columns)


def _is_null(value: Expr, columns: Container[int]) -> bool:
    match value:
        case Column(index):
            return index in columns
        case Call("IN", [tested, *_]):
            return _is_null(tested, columns)
        case Call(name, args) if name in _STRICT:
            return any(_is_null(arg, columns) for arg in args)
    return False
