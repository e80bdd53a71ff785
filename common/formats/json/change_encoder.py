"""Writing messages of change data. As in Flink, an update is written as a deletion and an insertion."""

from __future__ import annotations

import polars as pl

from tailrace.common.batch import Batch
from tailrace.common.formats.json.encoder import JsonEncoder
from tailrace.common.json_text.writer import Pieces, joined, object_of


def _operation(batch: Batch, insertion: str, deletion: str) -> Pieces:
    return ['"', pl.Series([insertion, deletion]).gather(batch.row_kinds() & 1), '"']


class DebeziumEncoder(JsonEncoder):
    def record(self, row: Pieces, batch: Batch) -> Pieces:
        text, added = joined(row, batch.size), pl.Series(batch.signs() > 0)
        images: list[tuple[str, Pieces]] = [("before", [text.set(added, None)]), ("after", [text.set(~added, None)])]
        return object_of([*images, ("op", _operation(batch, "c", "d"))], batch.size, self.writer.omits_nulls)


class MaxwellEncoder(JsonEncoder):
    def record(self, row: Pieces, batch: Batch) -> Pieces:
        return ['{"data":', *row, ',"type":', *_operation(batch, "insert", "delete"), "}"]


class CanalEncoder(JsonEncoder):
    def record(self, row: Pieces, batch: Batch) -> Pieces:
        return ['{"data":[', *row, '],"type":', *_operation(batch, "INSERT", "DELETE"), "}"]
