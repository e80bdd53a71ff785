"""Running all the accumulators of one aggregation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints, Smalls
from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.expressions import TRUE, Expr
from tailrace.common.functions import Program
from tailrace.common.jobgraph import Edge
from tailrace.common.plan.aggregation import Aggregation
from tailrace.taskmanager.accumulators.base import FACTORIES, Accumulator
from tailrace.taskmanager.accumulators.distinct import Distinct
from tailrace.taskmanager.accumulators.user_functions import UserAccumulator
from tailrace.taskmanager.state import Part, Slots


class _Feed(NamedTuple):
    """Accumulators with the same feed get the same arguments and weights."""

    args: tuple[Expr, ...]
    condition: Expr
    skips_nulls: bool
    distinct: bool
    alone: bool
    """Its DISTINCT is shared with no other feed."""


class Aggregator:
    """Attaches an aggregation's accumulators to `slots`, feeds them the rows of `source`, and computes the results."""

    def __init__(self, aggregation: Aggregation, source: Edge, config: Config, slots: Slots) -> None:
        self._accumulators: list[tuple[Accumulator, _Feed]] = []
        self._parts: list[Part] = []
        shared: dict[object, dict[_Feed, list[Accumulator]]] = {}
        for index, spec in enumerate(aggregation.accumulations):
            if spec.function:
                accumulator: Accumulator = UserAccumulator(spec, source.changing, config)
            else:
                accumulator = FACTORIES[spec.accumulator](spec, source.changing)
            feed = _Feed(spec.args, spec.condition, accumulator.skips_nulls, spec.distinct, accumulator.keeps_order)
            self._accumulators.append((accumulator, feed))
            if spec.distinct:
                shared.setdefault(feed if feed.alone else feed.args, {}).setdefault(feed, []).append(accumulator)
            else:
                self._parts.append(slots.attach(f"a{index}", accumulator))
        self._distincts: list[tuple[Distinct, list[_Feed]]] = []
        for index, lanes in enumerate(shared.values()):
            distinct = Distinct(list(lanes.values()), [arg.type for arg in next(iter(lanes)).args], source.changing)
            self._distincts.append((distinct, list(lanes)))
            self._parts.append(slots.attach(f"d{index}", distinct))
        self._feeds = list(dict.fromkeys(feed for _, feed in self._accumulators))
        conditions = [feed.condition for feed in self._feeds if feed.condition != TRUE]
        self._expressions = list(dict.fromkeys([*(arg for feed in self._feeds for arg in feed.args), *conditions]))
        self._arguments = Program(self._expressions, source.names, config)
        self._formulas = Program(aggregation.results, aggregation.labels(source.names), config)

    def add(self, slots: Ints, batch: Batch, signs: Smalls) -> None:
        for accumulator, args, weights in self._feed(slots, batch, signs):
            accumulator.add(slots, args, weights)

    def trace(self, slots: Ints, batch: Batch, signs: Smalls) -> list[pl.Series]:
        """Like `add`, and return each accumulator's value just after each row."""
        fed = self._feed(slots, batch, signs)
        return [accumulator.trace(slots, args, weights) for accumulator, args, weights in fed]

    def values(self, slots: Ints) -> list[pl.Series]:
        return [accumulator.results(slots) for accumulator, _ in self._accumulators]

    def results(self, values: Sequence[pl.Series], size: int) -> list[pl.Series]:
        """The aggregate functions' results, from the accumulators' values."""
        return self._formulas(Batch(values, size))

    def export(self, slots: Ints) -> list[pl.Series]:
        """Columns for `merge`. Accumulators that share their state share a column."""
        return [part.export(slots) for part in self._parts]

    def merge(self, slots: Ints, exported: Sequence[pl.Series]) -> None:
        for part, partials in zip(self._parts, exported, strict=True):
            part.merge(slots, partials)

    def _feed(self, slots: Ints, batch: Batch, signs: Smalls) -> Iterator[tuple[Accumulator, list[pl.Series], Smalls]]:
        columns = dict(zip(self._expressions, self._arguments(batch), strict=True))
        args = {feed: [columns[arg] for arg in feed.args] for feed in self._feeds}
        conditions = {feed.condition for feed in self._feeds}
        filtered = {each: signs if each == TRUE else signs * arrays.truths(columns[each]) for each in conditions}
        weights = {feed: filtered[feed.condition] for feed in self._feeds}
        for feed in self._feeds:
            for arg in args[feed]:
                if feed.skips_nulls and arg.null_count():
                    weights[feed] = weights[feed] * arrays.validity(arg)
        for distinct, feeds in self._distincts:
            sifted = distinct.sift(slots, args[feeds[0]], [weights[feed] for feed in feeds])
            weights.update(zip(feeds, sifted, strict=True))
        for accumulator, feed in self._accumulators:
            yield accumulator, args[feed], weights[feed]
