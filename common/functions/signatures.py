"""Type rules: which arguments a function takes, what they are cast to, and what it gives."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, TypeAlias

from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Expr


class Signature(NamedTuple):
    params: Sequence[DataType]
    """One for each argument, which is cast to it."""
    result: DataType


TypeRule: TypeAlias = Callable[[Sequence[Expr]], Signature | None]
"""None where the arguments do not fit. A rule that can say more raises SqlError."""

Param: TypeAlias = Callable[[DataType], DataType | None]
"""The type that an argument is cast to, or None where it does not fit."""


def any_of(kinds: Collection[Kind], for_null: DataType) -> Param:
    """Takes these kinds as they are, and a bare NULL as `for_null`."""
    return lambda given: for_null if given.kind is Kind.NULL else given if given.kind in kinds else None


def cast_from(kinds: Collection[Kind], target: DataType) -> Param:
    return lambda given: target if given.kind is Kind.NULL or given.kind in kinds else None


def _symbol(given: DataType) -> DataType | None:
    """A keyword, such as a time unit. NULL cannot stand for one."""
    return given if given.kind is Kind.SYMBOL else None


ANY = any_of(set(Kind) - {Kind.SYMBOL}, t.NULL)
BOOLEAN = any_of({Kind.BOOLEAN}, t.BOOLEAN)
TEXT = any_of(t.TEXTS, t.STRING)
INTEGER = any_of(t.INTEGERS, t.INT)
NUMBER = any_of(t.NUMBERS, t.INT)
TIMESTAMP = any_of(t.TIMESTAMPS, t.timestamp())
SYMBOL: Param = _symbol
AS_BIGINT = cast_from(t.INTEGERS, t.BIGINT)
AS_DOUBLE = cast_from(t.NUMBERS, t.DOUBLE)


def takes(
    *required: Param,
    optional: Sequence[Param] = (),
    rest: Param | None = None,
    gives: DataType | Callable[..., DataType],
) -> TypeRule:
    """The usual rule. `gives` is the result's type, or a function from the parameters' types to it."""

    def rule(args: Sequence[Expr]) -> Signature | None:
        params = [*required, *optional, *([rest] * len(args) if rest else [])]
        if not len(required) <= len(args) <= len(params):
            return None
        types = [fitted for param, arg in zip(params, args, strict=False) if (fitted := param(arg.type))]
        if len(types) < len(args):
            return None
        return Signature(types, gives if isinstance(gives, DataType) else gives(*types))

    return rule


def first_type(first: DataType, *_others: DataType) -> DataType:
    return first
