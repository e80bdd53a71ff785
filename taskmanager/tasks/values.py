"""The rows of a VALUES clause, as a source."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.batch import BATCH_ROWS, Batch
from tailrace.common.config import Config
from tailrace.common.connectors import Reader, Source, Subtask
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.expressions import Column, Expr, Literal
from tailrace.common.functions import Program, cast
from tailrace.common.functions.program import column_of
from tailrace.common.plan.tables import Values


class ValuesSource(Source, Reader):
    def __init__(self, op: Values, types: Sequence[DataType], config: Config) -> None:
        self._rows = op.rows
        self._types = types
        self._config = config
        self._next = 0

    def splits(self, parallelism: int) -> list[Any]:
        return [None]

    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        self._next = position or 0
        return self

    def position(self) -> int:
        return self._next

    def read(self, small: bool) -> Batch | None:
        rows = self._rows[self._next : self._next + BATCH_ROWS]
        self._next += len(rows)
        self.finished = self._next == len(self._rows)
        return Batch(list(map(self._column, zip(*rows, strict=True), self._types)), len(rows))

    def _column(self, cells: Sequence[Expr], target: DataType) -> pl.Series:
        """Literals of one type are cast together, since a Polars call for each would take seconds."""
        literals: dict[DataType, dict[int, Any]] = defaultdict(dict)
        computed: dict[int, Expr] = {}
        for row, cell in enumerate(cells):
            if isinstance(cell, Literal) and not cell.type.children and cell.type.kind is not Kind.BITMAP:
                literals[cell.type][row] = cell.value
            else:
                computed[row] = cast(cell, target)
        parts = Program(list(computed.values()), [], self._config)(Batch([], 1))
        for source, values in literals.items():
            column = column_of(list(values.values()), source)
            parts += Program([cast(Column(0, source), target)], ["value"], self._config)(Batch([column], len(column)))
        rows = [*computed, *(row for values in literals.values() for row in values)]
        return arrays.gather([pl.concat(parts)], np.argsort(rows))[0]
