"""From a table's columns to records, and back. Timestamps, stamps and watermarks cross both ways."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import physical
from tailrace.common.arrays import Smalls
from tailrace.common.batch import Batch
from tailrace.common.errors import DataError
from tailrace.common.plan.streams import ColumnsToRecords, RecordsToColumns
from tailrace.common.row import RowKind
from tailrace.common.streaming.columns import to_columns, to_records
from tailrace.common.streaming.records import BATCH_RECORDS, Records
from tailrace.common.typeinfo import CompositeTypeInfo, RowTypeInfo
from tailrace.common.user_code import user_error
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.operators.streams.base import RecordOperator, UserFunction

_ROW_KINDS = list(RowKind)
_MISFITS = (TypeError, ValueError, ArithmeticError, pl.exceptions.PolarsError)


@runs(ColumnsToRecords)
class MakeRecords(UserFunction, Operator):
    def __init__(self, op: ColumnsToRecords, context: Context) -> None:
        super().__init__(op, context)
        self._op = op
        self._types = [context.vertex.inputs[0].types[column] for column in op.columns]

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch]:
        for piece in batch.in_pieces(BATCH_RECORDS):
            kinds = [RowKind.INSERT] * piece.size
            if piece.kinds is not None:
                kinds = [_ROW_KINDS[kind] for kind in piece.kinds.tolist()]
            values = to_records(piece.pick(self._op.columns), self._types, self.result_type, kinds)
            times = None if self._op.rowtime is None else piece.columns[self._op.rowtime].to_physical().to_list()
            yield Records.of(values, times, None if self._op.periodic else piece.stamps)


@runs(RecordsToColumns)
class MakeColumns(RecordOperator):
    def __init__(self, op: RecordsToColumns, context: Context) -> None:
        super().__init__(op, context)
        self._op = op
        self._types = context.vertex.types[:-1] if op.with_times else context.vertex.types

    def on_records(self, records: Records, side: int) -> Iterator[Batch]:
        values = self.conformed(records.values)
        if isinstance(self.result_type, CompositeTypeInfo) and type(None) in map(type, values):
            raise DataError(f"{self.name} got None as a whole record, which cannot become a row.")
        columns = self._columns(values)
        if self._op.with_times:
            times = pl.Series(values=list(records.each_time()), dtype=pl.Int64)
            columns.append(times.cast(physical.dtype(self.context.vertex.types[-1])))
        yield Batch(columns, records.size, self._kinds(values), records.stamps)

    def _columns(self, values: list[Any]) -> list[pl.Series]:
        try:
            return to_columns(values, self.result_type, self._types)
        except _MISFITS as error:
            if len(values) > 1:  # One of the halves fails too, and in the end a single record.
                self._columns(values[: len(values) // 2])
                self._columns(values[len(values) // 2 :])
            cause = DataError(f"It does not fit ({', '.join(map(str, self._types))}).")
            raise user_error(cause, self.name, "on the record", values[0]) from error

    def _kinds(self, values: list[Any]) -> Smalls | None:
        if not isinstance(self.result_type, RowTypeInfo):
            return None
        kinds = [row._row_kind for row in values]
        if kinds.count(RowKind.INSERT) == len(kinds):
            return None
        if not self._op.changing:
            row = next(row for row in values if row._row_kind is not RowKind.INSERT)
            cause = DataError(f"Its kind is {row.get_row_kind()}, but only inserts are expected here.")
            raise user_error(cause, self.name, "on the record", row)
        return np.array([kind._value_ for kind in kinds], np.int8)
