"""Doing costly work once for each value that a column repeats."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays, physical
from tailrace.common.arrays import Ints
from tailrace.common.errors import SqlError
from tailrace.common.expressions import Literal
from tailrace.common.functions.program import Invocation

Step: TypeAlias = Callable[..., pl.Series]

_SAMPLE_ROWS = 1024
_MOST_VALUES = 32_768
_MOST_BYTES = 8 << 20


def covering_range(numbers: Ints) -> tuple[Ints, Ints] | None:
    """A range that holds all the numbers, and the place of each in it, if it is much shorter than they are.

    The days or minutes of a stream's timestamps nearly always have one, and finding it needs no hashing or sorting.
    """
    if len(numbers) < 2:
        return None
    low, high = int(numbers.min()), int(numbers.max())
    return (low + np.arange(high - low + 1), numbers - low) if high - low < len(numbers) // 2 else None


def once_per_value(step: Step) -> Step:
    """`step`, which takes one column, run only on new values for as long as the values repeat."""
    return _Memory(step).run


class _Memory:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._values: list[pa.Array] = []
        self._results: list[pl.Series] = []
        self._rows_served = 0
        self._rows_to_rest = 0

    def run(self, column: pl.Series) -> pl.Series:
        self._rows_to_rest -= len(column)
        known = sum(map(len, self._values))
        if len(column) < max(2 * _SAMPLE_ROWS, known // 8) or not (known or self._is_promising(column)):
            return self._step(column)
        # The known values come first, and so keep their numbers.
        encoded = pa.concat_arrays([*self._values, column.rechunk().to_arrow()]).dictionary_encode("encode")
        if len(new := encoded.dictionary[known:]):
            self._results = [pl.concat([*self._results, *arrays.compacted([self._step(pl.Series(new))])], rechunk=True)]
        results = self._results[0]
        self._values, self._rows_served = [encoded.dictionary], self._rows_served + len(column)
        if len(results) > _MOST_VALUES or encoded.dictionary.nbytes + results.estimated_size() > _MOST_BYTES:
            self._rows_to_rest = 20 * self._rows_served if self._rows_served < 2 * len(results) else 0
            self._values, self._results, self._rows_served = [], [], 0
        return results.gather(pl.Series(encoded.indices[known:]))

    def _is_promising(self, column: pl.Series) -> bool:
        """A sample from as many values as can be kept would have about this many repeats."""
        if self._rows_to_rest > 0:
            return False
        sample = column.gather_every(len(column) // _SAMPLE_ROWS)
        return len(sample) - sample.n_unique() > len(sample) ** 2 // (2 * _MOST_VALUES)


def each_value(compute: Callable[[Any], Any], dtype: pl.DataType) -> Step:
    """A step that runs Python on the values of one column that are not NULL."""
    return once_per_value(
        lambda column: pl.Series([None if value is None else compute(value) for value in column.to_list()], dtype=dtype)
    )


@contextlib.contextmanager
def refused_while_planning(fix: str = "") -> Iterator[None]:
    """For a type rule that tries out a literal pattern, so that no job starts only to fail on it."""
    try:
        yield
    except ValueError as error:
        raise SqlError(str(error)[:1].upper() + str(error)[1:], fix) from None


def per_pattern(
    call: Invocation,
    prepare: Callable[..., Step],
    columns: Sequence[pl.Expr],
    patterns: Sequence[pl.Expr],
    for_null: str | None = None,
) -> pl.Expr:
    """Run `prepare(*patterns)(*columns)`, where the patterns are the call's last arguments, and nearly always literals.

    If they are not, the rows that share their patterns are computed together. A NULL pattern gives NULL, unless
    `for_null` stands in for it.
    """
    prepared = functools.lru_cache(256)(prepare)

    def compute(values: Sequence[Any], rows: Sequence[pl.Series]) -> pl.Series:
        values = [for_null if value is None else value for value in values]
        if None in values or rows[0].null_count() == len(rows[0]):
            return physical.nulls(call.type, len(rows[0]))
        return prepared(*values)(*rows).cast(physical.dtype(call.type))

    def compute_groups(*given: pl.Series) -> pl.Series:
        if not len(given[0]):
            return physical.nulls(call.type, 0)
        keys = arrays.frame_of(given[len(columns) :])
        groups = keys.with_row_index("row").group_by(keys.columns).agg("row")
        rows = groups.drop_in_place("row")
        parts = [
            compute(values, [column.gather(group) for column in given[: len(columns)]])
            for values, group in zip(groups.iter_rows(), rows, strict=True)
        ]
        return pl.concat(parts, rechunk=True).gather(arrays.elements_of(rows)[0].arg_sort())

    args = call.node.args[len(call.node.args) - len(patterns) :]
    constants = [arg.value for arg in args if isinstance(arg, Literal)]
    if len(constants) == len(patterns):
        return call.apply(lambda *rows: compute(constants, rows), *columns)
    return call.apply(compute_groups, *columns, *patterns)
