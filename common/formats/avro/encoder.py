"""From a table's columns to Avro records."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import NO_INTS, Bytes, Ints
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType
from tailrace.common.errors import DataError
from tailrace.common.formats import Encoder
from tailrace.common.formats.avro import scalars, steps
from tailrace.common.formats.avro.schema import Node, parse
from tailrace.common.plan.node import Field

_LONGEST_NUMBER = 11
"""In bytes, with the 0 that ends an array."""


@dataclass(frozen=True)
class Records:
    offsets: Ints
    data: Bytes

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice) -> Records:
        start, stop, _ = rows.indices(len(self))
        return Records(self.offsets[start : max(start, stop) + 1], self.data)


class RecordEncoder(Encoder):
    def __init__(self, schema: Any, fields: Sequence[Field]) -> None:
        self._root, self._fields = parse(schema), fields
        self._steps = steps.Steps(self._root)

    def encode(self, batch: Batch) -> pl.Series:
        records = self.records(batch)
        return arrays.from_buffers(pa.large_binary(), batch.size, None, records.offsets, records.data)

    def records(self, batch: Batch) -> Records:
        lanes, texts, text_bytes = [NO_INTS] * self._steps.count, [np.empty(0, np.uint8)], 0
        for child, column, field in zip(self._root.children, batch.columns, self._fields, strict=True):
            for node, lane, data in _lanes(child, column, field.type, f"`{field.name}`"):
                if data is not None:
                    texts.append(data[lane[0] : lane[-1]])
                    lane, text_bytes = lane + (text_bytes - lane[0]), text_bytes + len(texts[-1])
                lanes[self._steps.places[node]] = lane
        starts = arrays.offsets_of(np.array([len(lane) for lane in lanes], np.int64))
        out = np.empty(_LONGEST_NUMBER * starts[-1] + text_bytes, np.uint8)
        numbers = np.concatenate([NO_INTS, *lanes])
        offsets = steps.write(batch.size, self._steps.code, starts[:-1], numbers, np.concatenate(texts), out)
        return Records(offsets, out[: offsets[-1]])


def _lanes(node: Node, column: pl.Series, sql_type: DataType, name: str) -> Iterator[tuple[Node, Ints, Bytes | None]]:
    if node.kind == "null":
        return
    if node.kind == "union":
        yield node, arrays.validity(column).astype(np.int64), None
        node, column = node.children[1], column.drop_nulls() if column.null_count() else column
    if column.null_count():
        raise DataError(f"{name} holds a NULL where its type says NOT NULL, and Avro has no way to write that.")
    if not node.children:
        try:
            yield node, *scalars.to_lane(node, column, sql_type)
        except pl.exceptions.InvalidOperationError:
            raise DataError(f"A value of {name} is outside the range of Avro's {node.logical}.") from None
        return
    if node.kind != "record":
        column, lengths = arrays.elements_of(column)
        yield node, lengths, None
    parts = [column] if sql_type.kind is t.Kind.ARRAY else arrays.fields_of(column)
    for child, part, child_type in zip(node.children, parts, sql_type.children, strict=True):
        yield from _lanes(child, part, child_type, name)
