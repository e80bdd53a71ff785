"""OVER: for each row, an aggregate of the rows that come before it in its partition."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from tailrace.common.errors import SqlError
from tailrace.common.expressions import Column
from tailrace.common.plan.aggregation import Aggregation
from tailrace.common.plan.node import Kept, Narrowed, Node, Op, Time, Traits
from tailrace.common.plan.rowwise import Calc, select_list
from tailrace.common.plan.sorting import SortKey, describe_order, key_columns, renumbered
from tailrace.common.rendering import render_duration

RANKS = ("row_number", "rank", "dense_rank")
POSITIONAL = (*RANKS, "lag")
"""The accumulators whose value depends on a row's own place, so that rows which tie do not share it."""


class Frame(NamedTuple):
    """Ends at the current row. In a RANGE, that includes the rows which tie with it."""

    rows: bool = False
    preceding: int | None = None
    """Rows or milliseconds. None is UNBOUNDED."""

    @property
    def slides(self) -> bool:
        return self.preceding is not None

    @property
    def reach_ms(self) -> int | None:
        return None if self.rows else self.preceding

    def __str__(self) -> str:
        if self.preceding is None:
            return f"{'ROWS' if self.rows else 'RANGE'} UNBOUNDED PRECEDING"
        return f"ROWS {self.preceding} PRECEDING" if self.rows else f"RANGE {render_duration(self.preceding)} PRECEDING"


class Over(Op, frozen=True):
    """Gives the input's columns, then the results. In batch mode, all rows are emitted `at_end` of the input."""

    keeps_stamps: ClassVar[bool] = True
    partition: tuple[int, ...]
    order: tuple[SortKey, ...]
    frame: Frame
    aggregation: Aggregation
    time: Time | None
    """None for an order in which a new row can come before earlier ones, and so update them."""
    at_end: bool
    ttl_ms: int

    @property
    def rank_function(self) -> str | None:
        """The accumulator of the only result, if that is a rank."""
        result, *others = self.aggregation.results
        name = self.aggregation.accumulations[result.index].accumulator if isinstance(result, Column) else None
        return name if name in RANKS and not others else None

    def describe(self, node: Node) -> str:
        source = node.inputs[0]
        labels, names = self.aggregation.labels(source.names), node.names[len(source.fields) :]
        return (
            f"by=[{source.listed(self.partition)}], order=[{describe_order(self.order, source)}], "
            f"frame=[{self.frame}], select=[{select_list(self.aggregation.results, labels, names)}]"
        )

    def traits(self, node: Node, inputs: Sequence[Traits]) -> Traits:
        source = inputs[0]
        if self.at_end:
            return Traits(keys=source.keys)
        if len(self.order) != 1 or self.order[0].descending:
            raise self._refusal("On a stream, OVER must be ordered by one column, ascending.")
        if self.time and source.changing:
            raise self._refusal("OVER by a time attribute cannot take rows that are updated or deleted.")
        if not self.time and self.frame.slides:
            raise self._refusal(f"On a stream, the frame {self.frame} needs ORDER BY a time attribute.")
        return Traits(updates=not self.time, deletes=source.changing, keys=source.keys)

    def shuffle_keys(self, side: int) -> tuple[int, ...] | None:
        return self.partition

    def drops_late_rows(self) -> bool:
        return self.time is Time.ROWTIME

    def grows_without_bound(self) -> bool:
        forgets = self.ttl_ms or self.frame.reach_ms is not None
        return not forgets and (bool(self.partition) or not self.time)

    def narrow(self, node: Node, needed: set[int]) -> Narrowed:
        width = len(node.inputs[0].fields)
        results = sorted(column for column in needed if column >= width)
        if not results:
            passed = tuple(Column(at, node.fields[column].type) for at, column in enumerate(sorted(needed)))
            return Narrowed(Calc(passed), sorted(needed), [sorted(needed)])
        aggregation = self.aggregation.only(column - width for column in results)
        kept = Kept([*needed.difference(results), *self.partition, *key_columns(self.order), *aggregation.columns()])
        op = replace(
            self,
            partition=kept.indices(self.partition),
            order=renumbered(self.order, kept),
            aggregation=aggregation.over(kept),
        )
        return Narrowed(op, kept.columns + results, [kept.columns])

    def _refusal(self, cause: str) -> SqlError:
        if any(each.accumulator == "row_number" for each in self.aggregation.accumulations):
            return SqlError(
                cause,
                "For Top-N, make ROW_NUMBER the only OVER of its SELECT, and give the rank a constant end: rank <= 10.",
            )
        return SqlError(cause, "For bounded input, SET 'execution.runtime-mode' = 'batch'.")
