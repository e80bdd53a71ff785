"""Users' aggregate functions."""

from __future__ import annotations

import functools
import itertools
import pickle
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import arrays, physical
from tailrace.common.arrays import Ints, Smalls
from tailrace.common.config import Config
from tailrace.common.datatypes import INTEGERS
from tailrace.common.plan.aggregation import Accumulation
from tailrace.common.row import Row, make_row
from tailrace.common.udf.functions import AggregateFunction, defines, result_method
from tailrace.common.udf.results import rows_of
from tailrace.common.udf.running import Running
from tailrace.common.udf.vectors import without_nan
from tailrace.common.udf.views import ListView
from tailrace.common.user_code import FAILURES, UserCodeError, dumps, user_error
from tailrace.common.values import from_python, to_python
from tailrace.taskmanager.accumulators.base import Accumulator


@dataclass(slots=True)
class _Group:
    count: int = 0
    accumulator: Any = None
    """None if it has yet to be made from the records."""
    records: list[tuple[Any, ...]] = field(default_factory=list)


class UserAccumulator(Accumulator):
    """Where the function cannot retract or merge as it would have to, or takes whole columns, its rows are kept.

    As "python_merging" it will be merged with others. As "python_final", only its last result counts.
    """

    skips_nulls = False
    keeps_order = True

    def __init__(self, spec: Accumulation, retracting: bool, config: Config) -> None:
        assert spec.function
        self._types = [arg.type for arg in spec.args]
        self._running = Running(spec.function, self._types, config)
        self._function = self._running.function
        self._takes_columns = self._function.func_type != "general"
        self._needs = ["retract"] * retracting + ["merge"] * (spec.accumulator == "python_merging")
        self._only_final = spec.accumulator == "python_final"
        self._groups: dict[int, _Group] = {}

    def add(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> None:
        for slot, record, weight in self._rows(slots, args, weights):
            if weight:
                self._change(slot, record, weight)

    def trace(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> pl.Series:
        if self._only_final:
            self.add(slots, args, weights)
            touched, places = np.unique(slots, return_inverse=True)
            return arrays.gather([self.results(touched)], places)[0]
        values = []
        for slot, record, weight in self._rows(slots, args, weights):
            values.append(self._value(self._change(slot, record, weight) if weight else self._groups.get(slot)))
        return self._column(values)

    def results(self, slots: Ints) -> pl.Series:
        return self._column(list(map(self._value, map(self._groups.get, slots.tolist()))))

    def grow(self, capacity: int) -> None:
        pass

    def clear(self, slots: Ints) -> None:
        for slot in slots.tolist():
            self._groups.pop(slot, None)

    def export(self, slots: Ints) -> pl.Series:
        groups = map(self._groups.get, slots.tolist())
        states = (each and dumps((each.count, each.accumulator, each.records)) for each in groups)
        return pl.Series(values=self._running.attempt("to pickle its accumulator", list, states), dtype=pl.Binary)

    def merge(self, slots: Ints, exported: pl.Series) -> None:
        target = self._running.target  # Loading it makes the user's classes known.
        for slot, state in zip(slots.tolist(), exported.to_list(), strict=True):
            if state is None:
                continue
            added = _Group(*self._running.attempt("to unpickle its accumulator", pickle.loads, state))
            if (group := self._groups.setdefault(slot, added)) is not added:
                group.count += added.count
                group.records += added.records
                if self._keeps_records:
                    group.accumulator = None
                else:
                    self._running.attempt("to merge", target.merge, group.accumulator, [added.accumulator])

    @functools.cached_property
    def _keeps_records(self) -> bool:
        return self._takes_columns or not all(defines(self._running.target, method) for method in self._needs)

    @functools.cached_property
    def _result_of(self) -> Any:
        return result_method(self._running.target)

    @functools.cached_property
    def _value_of_nothing(self) -> Any:
        """Mostly it is never shown, so a function that cannot cope with no rows must not fail the job."""
        try:
            value = None if self._takes_columns else self._compute(_Group())
            self._column([value])
        except UserCodeError:
            return None
        return value

    def _rows(self, slots: Ints, args: Sequence[pl.Series], weights: Smalls) -> Iterable[tuple[int, Any, int]]:
        fields = list(map(to_python, args, self._types)) if self._takes_columns else self._running.values(args)
        records = zip(*fields, strict=True) if fields else itertools.repeat((), len(slots))
        return zip(slots.tolist(), records, weights.tolist(), strict=True)

    def _change(self, slot: int, record: tuple[Any, ...], weight: int) -> _Group:
        target = self._running.target
        group = self._groups.get(slot) or self._groups.setdefault(slot, _Group())
        if self._keeps_records:
            if weight > 0:
                group.records.append(record)
            else:
                _remove(group.records, record)
                group.accumulator = None
            group.count = len(group.records)
            if group.accumulator is None:
                return group
        else:
            group.count += weight
        try:
            if group.accumulator is None:
                group.accumulator = target.create_accumulator()
            (target.accumulate if weight > 0 else target.retract)(group.accumulator, *record)
        except FAILURES as error:
            raise self._running.failure(error, record) from None
        return group

    def _value(self, group: _Group | None) -> Any:
        return self._compute(group) if group and group.count > 0 else self._value_of_nothing

    def _compute(self, group: _Group) -> Any:
        if self._takes_columns:
            return self._from_columns(group.records)
        if group.accumulator is None:
            group.accumulator = self._accumulated(group.records)
        try:
            value = self._result_of(group.accumulator)
            if self._function.result.children:
                return _detached(rows_of(value) if self._function.gives_table else value)
        except FAILURES as error:
            raise user_error(error, self._running.name, "on the accumulator", group.accumulator) from None
        return value

    def _accumulated(self, records: Iterable[Sequence[Any]]) -> Any:
        target = self._running.target
        accumulator = self._running.attempt("to create its accumulator", target.create_accumulator)
        for record in records:
            try:
                target.accumulate(accumulator, *record)
            except FAILURES as error:
                raise self._running.failure(error, record) from None
        return accumulator

    def _from_columns(self, records: list[tuple[Any, ...]]) -> Any:
        args = self._running.vectors(list(map(from_python, zip(*records, strict=True), self._types)))
        if isinstance(self._running.target, AggregateFunction):
            args = [self._accumulated([args])]
        value = self._running.attempt(f"on a group of {len(records)} rows", self._result_of, *args)
        if self._function.result.kind in INTEGERS and isinstance(value, float) and value.is_integer():
            return int(value)  # One NULL turns all integers into floats.
        return without_nan(value) if self._function.func_type == "pandas" else value

    def _column(self, values: list[Any]) -> pl.Series:
        if self._function.gives_table:
            values = [rows or [] for rows in values]
        return self._running.column(values) if values else physical.nulls(self._function.result, 0)


def _remove(records: list[tuple[Any, ...]], record: tuple[Any, ...]) -> None:
    try:
        records.remove(record)
    except ValueError:  # It holds a NaN, which equals nothing, or was never added.
        texts = list(map(repr, records))
        if repr(record) in texts:
            del records[texts.index(repr(record))]


def _detached(value: Any) -> Any:
    """A result may share its lists with the accumulator, which the next row will change."""
    match value:
        case Row():
            return make_row(list(map(_detached, value)), value._fields)
        case tuple():
            return tuple(map(_detached, value))
        case list() | ListView():
            return list(map(_detached, value))
        case dict():
            return {key: _detached(item) for key, item in value.items()}
    return value
