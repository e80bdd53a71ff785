"""The metadata that the formats for changes carry around a row, such as 'value.source.timestamp'."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from tailrace.common import arrays, physical
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints
from tailrace.common.connectors.kafka import settings
from tailrace.common.datatypes import DataType
from tailrace.common.formats.json import Json
from tailrace.common.options import boolean
from tailrace.common.plan.node import Field

_TIME = t.timestamp_ltz(3)


class Entry(NamedTuple):
    path: tuple[str, ...]
    type: DataType = t.STRING
    unit_ms: int = 1

    def read(self, messages: pl.Series) -> tuple[pl.Series, Ints]:
        """The values, and the message that each came from. The format's own decoder reports those that are broken."""
        stored = t.BIGINT if self.type == _TIME else self.type
        for name in reversed(self.path[1:]):
            stored = t.row([name], [stored])
        codec = Json([Field(self.path[0], stored)], {"ignore-parse-errors": "true"}, {})
        batch, origins = codec.message_decoder([0], Counter()).decode_messages(messages)
        column = batch.columns[0]
        for _ in self.path[1:]:
            (column,) = arrays.fields_of(column)
        return (column * self.unit_ms).cast(physical.dtype(_TIME)) if self.type == _TIME else column, origins


_PLACE = {"database": Entry(("database",)), "table": Entry(("table",))}
_ENTRIES = {
    "debezium-json": {
        "ingestion-timestamp": Entry(("ts_ms",), _TIME),
        "source.timestamp": Entry(("source", "ts_ms"), _TIME),
        "source.database": Entry(("source", "db")),
        "source.schema": Entry(("source", "schema")),
        "source.table": Entry(("source", "table")),
        "source.properties": Entry(("source",), t.map_of(t.STRING, t.STRING)),
    },
    "canal-json": {
        **_PLACE,
        "sql-type": Entry(("sqlType",), t.map_of(t.STRING, t.INT)),
        "pk-names": Entry(("pkNames",), t.array(t.STRING)),
        "ingestion-timestamp": Entry(("ts",), _TIME),
        "event-timestamp": Entry(("es",), _TIME),
    },
    "maxwell-json": {
        **_PLACE,
        "primary-key-columns": Entry(("primary_key_columns",), t.array(t.STRING)),
        "ingestion-timestamp": Entry(("ts",), _TIME, unit_ms=1_000),
    },
}


def entries_of(options: Mapping[str, str]) -> dict[str, Entry]:
    """For a table with these options, by metadata key."""
    name = settings.VALUE_FORMAT.read(options) or settings.FORMAT.read(options)
    wrapped = any(boolean(value) for key, value in options.items() if key.endswith("debezium-json.schema-include"))
    outer = ("payload",) * wrapped
    return {f"value.{key}": each._replace(path=outer + each.path) for key, each in _ENTRIES.get(name, {}).items()}
