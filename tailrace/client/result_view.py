"""What a person gets to see of a result that may be endless: a bounded number of its rows, as text."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.client import printing
from tailrace.common import arrays
from tailrace.common.batch import Batch
from tailrace.common.config import Config
from tailrace.common.plan.node import Field

LONGEST_TEXT = 1_000


class ResultView:
    """The latest rows that no change has taken back. One thread may add while another looks."""

    def __init__(self, fields: Sequence[Field], config: Config, most_rows: int, updates: bool) -> None:
        self.names = [field.name for field in fields]
        self.count = 0
        """Of the whole result, of which the view may have only a part."""
        self._texts_of = printing.texts_of(fields, config)
        self._most_rows = most_rows
        self._updates = updates
        self._texts = [f"c{index}" for index in range(len(fields))]
        self._held = pl.DataFrame(schema=dict.fromkeys(self._texts, pl.String))

    def add(self, batch: Batch) -> None:
        if not batch.size:
            return
        self.count += int(batch.signs().sum())
        if not self._updates and batch.size > self._most_rows:
            batch = batch.slice(batch.size - self._most_rows, self._most_rows)
        texts = self._texts_of(batch)
        rows = texts.select(pl.all().str.slice(0, LONGEST_TEXT))
        if self._updates:
            numbers = (each.alias(f"number{at}") for at, each in enumerate(batch.columns) if each.dtype.is_numeric())
            rows = rows.with_columns(*numbers, row=texts.hash_rows(), copies=pl.Series(batch.signs(), dtype=pl.Int64))
        rows = pl.concat([self._held, rows]) if self._held.height else rows
        if self._updates:
            copies = pl.col("copies")
            rows = rows.with_columns(copies.sum().over("row")).filter(copies > 0, pl.col("row").is_last_distinct())
        latest = rows.tail(self._most_rows)
        self._held = pl.DataFrame(arrays.compacted(latest.get_columns()), schema=latest.columns)

    def texts(self) -> pl.DataFrame:
        """Rows that change are sorted by their columns, so that each stays in its place."""
        rows = self._held
        if self._updates and rows.height:
            order = [f"number{at}" if f"number{at}" in rows else text for at, text in enumerate(self._texts)]
            copies = np.diff(rows["copies"].cum_sum().clip(0, self._most_rows).to_numpy(), prepend=0)
            rows = rows[np.repeat(np.arange(rows.height), copies)].sort(order)
        return rows.select(self._texts)
