"""Running all the accumulators of one aggregation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints, Smalls
from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.expressions import TRUE
from tailrace.common.functions import Program
from tailrace.common.jobgraph import Edge
from tailrace.common.plan.aggregation import Aggregation
from tailrace.taskmanager.accumulators.base import FACTORIES, Accumulator
from tailrace.taskmanager.accumulators.distinct import Distinct
from tailrace.taskmanager.state import Slots


class Aggregator:
    """Attaches an aggregation's accumulators to `slots`, feeds them the rows of `source`, and computes the results."""

    def __init__(self, aggregation: Aggregation, source: Edge, config: Config, slots: Slots) -> None:
        self._accumulations = aggregation.accumulations
        self._accumulators: dict[str, Accumulator] = {}
        for index, spec in enumerate(self._accumulations):
            accumulator = FACTORIES[spec.accumulator](spec, source.changing)
            if spec.distinct:
                accumulator = Distinct(accumulator, [arg.type for arg in spec.args])
            self._accumulators[f"a{index}"] = slots.attach(f"a{index}", accumulator)
        used = (
            each
            for spec in self._accumulations
            for each in (*spec.args, spec.condition)
            if each != TRUE or each in spec.args
        )
        self._expressions = list(dict.fromkeys(used))
        self._arguments = Program(self._expressions, source.names, config)
        self._formulas = Program(aggregation.results, aggregation.labels(source.names), config)

    def add(self, slots: Ints, batch: Batch, signs: Smalls) -> None:
        for accumulator, args, weights in self._feed(batch, signs):
            accumulator.add(slots, args, weights)

    def trace(self, slots: Ints, batch: Batch, signs: Smalls) -> list[pl.Series]:
        """Like `add`, and return each accumulator's value just after each row."""
        return [accumulator.trace(slots, args, weights) for accumulator, args, weights in self._feed(batch, signs)]

    def values(self, slots: Ints) -> list[pl.Series]:
        return [accumulator.results(slots) for accumulator in self._accumulators.values()]

    def results(self, values: Sequence[pl.Series], size: int) -> list[pl.Series]:
        """The aggregate functions' results, from the accumulators' values."""
        return self._formulas(Batch(values, size))

    def export(self, slots: Ints) -> list[pl.Series]:
        return [accumulator.export(slots) for accumulator in self._accumulators.values()]

    def merge(self, slots: Ints, exported: Sequence[pl.Series]) -> None:
        for accumulator, partials in zip(self._accumulators.values(), exported, strict=True):
            accumulator.merge(slots, partials)

    def _feed(self, batch: Batch, signs: Smalls) -> Iterator[tuple[Accumulator, list[pl.Series], Smalls]]:
        columns = dict(zip(self._expressions, self._arguments(batch), strict=True))
        for spec, accumulator in zip(self._accumulations, self._accumulators.values(), strict=True):
            args = [columns[arg] for arg in spec.args]
            weights = signs if spec.condition == TRUE else signs * arrays.truths(columns[spec.condition])
            for arg in args:
                if accumulator.skips_nulls and arg.null_count():
                    weights = weights * arrays.validity(arg)
            yield accumulator, args, weights
