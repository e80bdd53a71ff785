"""Casts of arrays, maps and rows, which cast each of their parts."""

from __future__ import annotations

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Column
from tailrace.common.functions._lists import Elements
from tailrace.common.functions.calls import cast
from tailrace.common.functions.program import Invocation


def can_fail(source: DataType, target: DataType) -> bool:
    """Whether some value does not convert. A DECIMAL that overflows is just NULL."""
    if target.children:
        return any(map(can_fail, source.children, target.children))
    return source.kind in t.TEXTS and target.kind not in t.TEXTS | t.BINARIES


def converted(call: Invocation, value: pl.Expr, *, strict: bool) -> pl.Expr:
    """Unless `strict`, one part that does not convert makes the whole value NULL."""
    source, target = call.types[0], call.type
    if _changes_nothing(source, target):
        return value
    pairs = list(zip(source.children, target.children, strict=True))
    casts = [call.on_columns(cast(Column(0, old), new, "CAST" if strict else "TRY_CAST")) for old, new in pairs]

    def cast_parts(parts: list[pl.Series]) -> tuple[list[pl.Series], arrays.Flags]:
        results = [convert(part) for convert, part in zip(casts, parts, strict=True)]
        failed = np.zeros(len(parts[0]), np.bool_)
        for part, result, pair in zip(parts, results, pairs, strict=True):
            if can_fail(*pair):
                failed |= arrays.validity(part) & ~arrays.validity(result)
        return results, failed

    def run(column: pl.Series) -> pl.Series:
        valid = arrays.validity(column)
        if target.kind is Kind.ROW:
            fields, failed = cast_parts(arrays.fields_of(column))
            return arrays.gather([arrays.struct_of(fields)], np.where(valid & ~failed, np.arange(len(column)), -1))[0]
        elements = Elements.of(column)
        parts, failed = cast_parts(
            [elements.values] if target.kind is Kind.ARRAY else arrays.fields_of(elements.values)
        )
        values = parts[0] if target.kind is Kind.ARRAY else arrays.struct_of(parts)
        return Elements(values, elements.rows, valid & (elements.first_where(failed) < 0)).to_lists()

    return call.apply(run, value)


def _changes_nothing(source: DataType, target: DataType) -> bool:
    if source.kind in t.TEXTS and target.kind is Kind.VARCHAR:
        return source.precision <= target.precision
    same = (source.kind, source.precision, source.scale) == (target.kind, target.precision, target.scale)
    return same and all(map(_changes_nothing, source.children, target.children))
