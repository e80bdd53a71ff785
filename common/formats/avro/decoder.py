"""From Avro records to a table's columns, which are found by name in the schema that the records were written with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import Bytes, Ints
from tailrace.common.batch import Batch
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.errors import DataError
from tailrace.common.formats import PADDING, BadRecord, MessageDecoder
from tailrace.common.formats.avro import scalars, steps
from tailrace.common.formats.avro.schema import Node, parse
from tailrace.common.plan.node import Field

_TWO_NUMBERS = ("bytes", "string", "fixed")
_FIX = (
    "A message does not carry its schema: declare the writer's columns, in its order, with NOT NULL where it has no "
    "union with null. Messages that start with the id of a schema registry cannot be read."
)


class Malformed(DataError):
    def __init__(self) -> None:
        super().__init__("The bytes are not records of the Avro schema.")


class RecordDecoder(MessageDecoder):
    def __init__(self, schema: Any, wanted: Sequence[Field]) -> None:
        self._root, self._wanted = parse(schema), wanted
        # Flink has written files whose records are in a union with null.
        branches = self._root.children if self._root.kind == "union" else [self._root]
        records = [each for each in branches if each.kind != "null"]
        if [each.kind for each in records] != ["record"]:
            raise DataError("Its Avro schema is not that of a record.")
        self._record, self._steps = records[0], steps.Steps(self._root)
        names = {field.name for field in wanted}
        fields = (child for name, child in zip(self._record.names, self._record.children, strict=True) if name in names)
        self._widths = np.zeros(self._steps.count, np.int64)
        """How many numbers each step keeps of a value."""
        for node in (self._root, *(node for field in fields for node in field.walk())):
            if node in self._steps.places:
                self._widths[self._steps.places[node]] = 2 if node.kind in _TWO_NUMBERS else 1

    def decode(self, data: Bytes, spans: Ints, counts: Ints) -> Batch:
        """Each span of the padded data holds so many records."""
        size = int(counts.sum())
        sizes = self._widths * size
        while True:  # A second time only if arrays or maps have more items than there are records.
            offsets = arrays.offsets_of(sizes)
            lanes, cursors = np.empty(offsets[-1], np.int64), offsets[:-1].copy()
            if not steps.read(data, spans, counts, self._steps.code, cursors, offsets[1:], lanes):
                raise Malformed
            if ((needed := (cursors - offsets[:-1]) * (self._widths > 0)) <= sizes).all():
                break
            sizes = needed
        found = {node: lanes[offsets[step] : cursors[step]] for node, step in self._steps.places.items()}
        if self._root is not self._record:
            size = int((found[self._root] == self._root.children.index(self._record)).sum())
        return Batch(_Columns(data, found).fields(self._record, self._wanted, size, ""), size)

    def decode_messages(self, messages: pl.Series) -> tuple[Batch, Ints]:
        origins = np.flatnonzero(arrays.validity(messages))
        offsets, data = arrays.text_bytes(messages.drop_nulls())
        data = np.concatenate([data, np.zeros(PADDING, np.uint8)])
        spans = np.column_stack([offsets[:-1], offsets[1:]])

        def decode(start: int, stop: int) -> Batch:
            try:
                return self.decode(data, spans[start:stop].ravel(), np.ones(stop - start, np.int64))
            except DataError as error:
                if stop - start > 1:  # One of the halves fails too, and in the end a single message.
                    decode(start, (start + stop) // 2)
                    decode((start + stop) // 2, stop)
                raise BadRecord(int(origins[start]), str(error), _FIX * isinstance(error, Malformed)) from None

        return decode(0, len(origins)), origins


class _Columns:
    """Builds the values of a node: one for each time that it was met."""

    def __init__(self, data: Bytes, lanes: Mapping[Node, Ints]) -> None:
        self._data, self._lanes = data, lanes

    def fields(self, record: Node, wanted: Sequence[Field], size: int, path: str) -> list[pl.Series]:
        columns = []
        for field in wanted:
            name = f"{path}`{field.name}`"
            if field.name in record.names:
                columns.append(self._column(record.children[record.names.index(field.name)], field.type, size, name))
            elif twin := next((each for each in record.names if each.lower() == field.name.lower()), None):
                raise DataError(f"Its Avro schema has no field {name}, but `{twin}`.\n  Spell the column as that.")
            elif not field.type.nullable:
                raise DataError(f"Its Avro schema has no field {name}, which is NOT NULL.")
            else:
                columns.append(physical.nulls(field.type, size))
        return columns

    def _column(self, node: Node, target: DataType, size: int, name: str) -> pl.Series:
        if node.kind == "null":
            return physical.nulls(target, size)
        if node.kind == "union":
            return self._union(node, target, name)
        if node.kind == "record" and target.kind is Kind.ROW:
            return arrays.struct_of(
                self.fields(node, list(map(Field, target.names, target.children)), size, f"{name}.")
            )
        if (node.kind, target.kind) in (("array", Kind.ARRAY), ("map", Kind.MAP), ("map", Kind.MULTISET)):
            lengths = self._lanes[node]
            parts = [
                self._column(child, sql_type, int(lengths.sum()), name)
                for child, sql_type in zip(node.children, target.children, strict=True)
            ]
            return arrays.lists_of(arrays.struct_of(parts) if target.kind in t.MAPS else parts[0], lengths)
        try:
            column = scalars.from_lane(node, self._lanes.get(node, arrays.NO_INTS), self._data, target)
        except (pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError, OverflowError):
            raise DataError(f"A value of {name} is not a valid {target.bare()}.") from None
        if column is None:
            raise DataError(f"{name} is {target.bare()}, and cannot hold Avro's {node.logical or node.kind}.")
        return column

    def _union(self, node: Node, target: DataType, name: str) -> pl.Series:
        chosen, parts = self._lanes[node], []
        rows, taken = np.full(len(chosen), -1), 0
        for index, branch in enumerate(node.children):
            if branch.kind != "null" and (size := int(np.count_nonzero(here := chosen == index))):
                parts.append(self._column(branch, target, size, name))
                if size == len(chosen):
                    return parts[0]
                rows[here], taken = np.arange(taken, taken + size), taken + size
        return arrays.gather([pl.concat(parts)], rows)[0] if parts else physical.nulls(target, len(chosen))
