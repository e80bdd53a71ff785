"""Declaring a scalar function: its usage, type rule, implementation and help, in one entry.

    @function("UPPER(text)", takes(TEXT, gives=t.STRING), "The text in upper case.")
    def upper(call: Invocation, text: pl.Expr) -> pl.Expr:
        return text.str.to_uppercase()

SQL, the expression DSL, constant folding and the reference page all work from these entries.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

import polars as pl

from tailrace.common.expressions import Call, Expr, walk
from tailrace.common.functions.signatures import TypeRule

_Implementation = TypeVar("_Implementation", bound=Callable[..., pl.Expr])


@dataclass(frozen=True)
class Function:
    name: str
    usage: str
    rule: TypeRule
    help: str
    implement: Callable[..., pl.Expr]
    """Takes an `Invocation` and each argument as a column or a literal, so using one twice costs nothing."""
    nulls: Literal["propagate", "never", "possible", "by rule"]
    """When the result's type is nullable: if an argument's is, never, always, or as the type rule says."""
    deterministic: bool
    lazy: bool
    """The implementation gets no arguments, and asks for each with `Invocation.argument`."""
    per_value: bool
    """It always runs Python for each distinct value, which the reference page points out."""


FUNCTIONS: dict[str, dict[str, Function]] = {}
"""The overloads of each name, by the names of their implementations. The first whose rule fits is taken."""


def function(
    usage: str,
    rule: TypeRule,
    help: str,
    *,
    name: str = "",
    aliases: tuple[str, ...] = (),
    nulls: Literal["propagate", "never", "possible", "by rule"] = "propagate",
    deterministic: bool = True,
    lazy: bool = False,
    per_value: bool = False,
) -> Callable[[_Implementation], _Implementation]:
    """Declare a function. Its name is the first word of `usage` unless given."""

    def declare(implement: _Implementation) -> _Implementation:
        main_name = name or re.split(r"\W", usage)[0]
        entry = Function(main_name, usage, rule, help, implement, nulls, deterministic, lazy, per_value)
        for spelling in (main_name, *aliases):
            FUNCTIONS.setdefault(spelling, {})[implement.__name__] = entry
        return implement

    return declare


def entry_of(call: Call) -> Function:
    return FUNCTIONS[call.name][call.overload]


def is_deterministic(*expressions: Expr) -> bool:
    return all((node.function or entry_of(node)).deterministic for node in walk(*expressions) if isinstance(node, Call))
