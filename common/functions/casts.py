"""CAST and TRY_CAST."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from tailrace.common import physical
from tailrace.common.expressions import Expr
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import Signature


def _castable(args: Sequence[Expr]) -> Signature | None:
    """`calls.cast` passes the value, and a NULL of the target type."""
    value, target = args
    return Signature([value.type, target.type], target.type)


@function("TRY_CAST(value AS type)", _castable, "The value as another type, or NULL if it does not convert.")
@function("CAST(value AS type)", _castable, "The value as another type.")
def cast_value(call: Invocation, value: pl.Expr) -> pl.Expr:
    return value.cast(physical.dtype(call.type))
