"""TO_CHANGELOG and FROM_CHANGELOG."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from tailrace.common import arrays
from tailrace.common.batch import Batch
from tailrace.common.errors import DataError
from tailrace.common.plan.changelog_conversion import FromChangelog, ToChangelog
from tailrace.taskmanager.operators.base import Context, Operator, runs


@runs(ToChangelog)
class KindsToCodes(Operator):
    def __init__(self, op: ToChangelog, context: Context) -> None:
        self._codes = pl.Series(op.codes, dtype=pl.String)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        codes = self._codes.gather(batch.row_kinds())
        rows = Batch([codes, *batch.columns], batch.size, None, batch.stamps).filter(arrays.validity(codes))
        if rows.size:
            yield rows


@runs(FromChangelog)
class CodesToKinds(Operator):
    def __init__(self, op: FromChangelog, context: Context) -> None:
        self._column = op.column
        self._kinds = dict(op.kinds)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        columns = list(batch.columns)
        codes = columns.pop(self._column)
        kinds = codes.replace_strict(self._kinds, default=None, return_dtype=pl.Int8)
        if kinds.null_count():
            code = codes.filter(kinds.is_null())[0]
            raise DataError(
                f"FROM_CHANGELOG met the code {'NULL' if code is None else repr(code)}, which it does not know.\n"
                f"  Filter such rows out, or add the code to its op_mapping, which has: {', '.join(self._kinds)}."
            )
        yield Batch(columns, batch.size, kinds.to_numpy() if kinds.max() else None, batch.stamps)
