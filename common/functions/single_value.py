"""The check that a scalar subquery has no more than one row."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from tailrace.common import datatypes as t
from tailrace.common.expressions import Expr
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import Signature


def _rule(args: Sequence[Expr]) -> Signature | None:
    """The arguments are the value, whether the subquery has several rows, and its place in the SQL."""
    return Signature([args[0].type, t.BOOLEAN, t.STRING], args[0].type) if len(args) == 3 else None


@function(
    "(SELECT ...)",
    _rule,
    "The value in a subquery's only row, or NULL if it has none. A second row fails the job.",
    name="SINGLE VALUE",
    nulls="possible",
)
def single_value(call: Invocation, value: pl.Expr, several: pl.Expr, place: pl.Expr) -> pl.Expr:
    call.fail_where(several, "the subquery at {} gives more than one row, where one value is needed.", place)
    return value
