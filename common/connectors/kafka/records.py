"""Between a table's rows and Kafka's messages, a column at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints
from tailrace.common.batch import DELETE, UPDATE_AFTER, Batch
from tailrace.common.connectors._message_formats import blame
from tailrace.common.connectors.kafka import envelopes, settings
from tailrace.common.connectors.kafka.splits import Partition
from tailrace.common.connectors.kafka.table import KafkaTable, Part
from tailrace.common.errors import DataError
from tailrace.common.formats import BadRecord
from tailrace.common.physical import nulls

HEADERS = t.map_of(t.STRING, t.BYTES)
WRITABLE = {"topic": t.STRING, "headers": HEADERS, "timestamp": t.timestamp_ltz(3)}
READABLE = {
    **{name: sql_type.not_null() for name, sql_type in WRITABLE.items()},
    "partition": t.INT.not_null(),
    "offset": t.BIGINT.not_null(),
    "leader-epoch": t.INT,
    "timestamp-millis": t.BIGINT.not_null(),
    "timestamp-type": t.STRING.not_null(),
}
_OVERHEAD_BYTES = 64
"""What Kafka adds to a message, at most."""


class _PartDecoder:
    def __init__(self, field: str, part: Part, columns: Sequence[int | str], counters: Counter[str]) -> None:
        self._field = field
        self._columns = [column for column in part.columns if column in columns]
        self._decoder = part.codec.message_decoder(list(map(part.columns.index, self._columns)), counters)

    def decode(self, messages: pl.DataFrame, partition: Partition) -> tuple[dict[int, pl.Series], Batch, Ints]:
        try:
            batch, origins = self._decoder.decode_messages(messages[self._field])
        except BadRecord as error:
            place = f"The {self._field} at offset {messages['offset'][error.line]} in {partition}"
            raise blame(error, place) from None
        return dict(zip(self._columns, batch.columns, strict=True)), batch, origins


class RowDecoder:
    def __init__(self, table: KafkaTable, reads: Sequence[int | str], counters: Counter[str]) -> None:
        self._reads, self._upsert, self._counters = reads, table.upsert, counters
        self._value = _PartDecoder("value", table.value, reads, counters)
        from_key = [read for read in reads if table.upsert or read not in table.value.columns]
        self._key = None
        if table.key and (table.upsert or set(from_key) & set(table.key.columns)):
            self._key = _PartDecoder("key", table.key, from_key, counters)
        self._envelope = envelopes.entries_of(table.options)
        self.fields = {"value", *(["key"] if self._key else []), *(name for name in READABLE if name in reads)}
        """Those of a message that are needed."""

    def decode(self, messages: pl.DataFrame, partition: Partition) -> Batch:
        values, batch, origins = self._value.decode(messages, partition)
        kinds, keys = batch.kinds, dict[int, pl.Series]()
        if self._key:
            keys, _, key_origins = self._key.decode(messages, partition)
            key_rows = _rows_by_message(key_origins, len(messages))
            has_key = arrays.validity(messages["key"])
            if self._upsert:
                deleted = ~arrays.validity(messages["value"])
                rows = np.where(deleted, -1, _rows_by_message(origins, len(messages)))
                origins = np.flatnonzero(has_key & (key_rows >= 0) & (deleted | (rows >= 0)))
                kinds, rows = np.where(deleted, DELETE, UPDATE_AFTER).astype(np.int8)[origins], rows[origins]
                if keyless := int((~has_key).sum()):
                    self._counters["messages without a key skipped"] += keyless
            else:  # A key may be missing. One that is there and gave no row was broken, and is to be skipped.
                rows = np.flatnonzero(~has_key[origins] | (key_rows[origins] >= 0))
                origins, kinds = origins[rows], None if kinds is None else kinds[rows]
            values = dict(zip(values, arrays.gather(list(values.values()), rows), strict=True))
            keys = dict(zip(keys, arrays.gather(list(keys.values()), key_rows[origins]), strict=True))
            for column in keys.keys() & values.keys():  # As in Flink the value decides, where there is one.
                keys[column] = values[column].zip_with(pl.Series(rows >= 0), keys[column])
        found = values | keys
        columns = [
            self._metadata(read, messages, origins) if isinstance(read, str) else found[read] for read in self._reads
        ]
        return Batch(columns, len(origins), kinds)

    def _metadata(self, name: str, messages: pl.DataFrame, origins: Ints) -> pl.Series:
        if name in READABLE:
            return arrays.gather([messages[name]], origins)[0]
        column, own_origins = self._envelope[name].read(messages["value"])
        return arrays.gather([column], _rows_by_message(own_origins, len(messages))[origins])[0]


def _rows_by_message(origins: Ints, messages: int) -> Ints:
    rows = np.full(messages, -1)
    rows[origins] = np.arange(len(origins))
    return rows


class RowEncoder:
    """Gives the columns topic, value, key, timestamp and headers. Checkpoints store them so."""

    def __init__(self, table: KafkaTable, metadata: Sequence[str]) -> None:
        self._table = table
        self._metadata = {name: len(table.spec.columns) + index for index, name in enumerate(metadata)}
        self._value = table.value.codec.message_encoder()
        self._key = table.key and table.key.codec.message_encoder()

    def encode(self, batch: Batch) -> Batch:
        table, size = self._table, batch.size
        kept = np.flatnonzero(batch.signs() > 0) if table.upsert else np.arange(size)
        rows = Batch(batch.pick(table.value.columns), size, None if table.upsert else batch.kinds)
        if len(kept) == size:
            values = self._value.encode(rows).cast(pl.Binary)
        else:
            values = self._value.encode(rows.take(kept)).cast(pl.Binary) if len(kept) else nulls(t.BYTES, 0)
            (values,) = arrays.gather([values], _rows_by_message(kept, size))
        keys = nulls(t.NULL, size)
        if table.key and self._key:
            keys = self._key.encode(Batch(batch.pick(table.key.columns), size)).cast(pl.Binary)
        given = {name: batch.columns[index] for name, index in self._metadata.items()}
        times, headers = (given.get(name, nulls(t.NULL, size)) for name in ("timestamp", "headers"))
        self._check_sizes(values, keys, headers)
        return Batch([self._topics(given.get("topic"), size), values, keys, self._millis(times), headers], size)

    def _topics(self, given: pl.Series | None, size: int) -> pl.Series:
        table = self._table
        if len(table.topics) == 1 or given is None:
            return pl.Series(table.topics).new_from_index(0, size)
        for topic in given.unique():
            if topic is None or not (table.includes(topic) and settings.is_topic_name(topic)):
                raise DataError(
                    f"A row for `{table.spec.name}` has the topic {'NULL' if topic is None else repr(topic)}, "
                    "which is not one of the table's."
                )
        return given

    def _millis(self, times: pl.Series) -> pl.Series:
        if times.dtype == pl.Null:
            return times
        if arrays.integers(times).min() < 0:
            raise DataError(f"A row for `{self._table.spec.name}` has a 'timestamp' before 1970, which Kafka refuses.")
        return times.to_physical()

    def _check_sizes(self, values: pl.Series, keys: pl.Series, headers: pl.Series) -> None:
        """Now, since a message that is refused after its checkpoint would be refused again at every restart."""
        sizes = _OVERHEAD_BYTES + sum(
            arrays.integers(each.bin.size()) for each in (values, keys) if each.dtype != pl.Null
        )
        if headers.dtype != pl.Null:
            name, value = pl.element().struct.field("f0"), pl.element().struct.field("f1")
            sizes += arrays.integers(headers.list.eval(name.str.len_bytes() + value.bin.size() + 8).list.sum())
        if (largest := int(np.max(sizes))) > (limit := self._table.properties.largest_message):
            raise DataError(
                f"A row for `{self._table.spec.name}` makes a message of {largest:,} bytes, and the limit is {limit:,}."
                "\n  Raise 'properties.max.request.size', and the topic's max.message.bytes."
            )
