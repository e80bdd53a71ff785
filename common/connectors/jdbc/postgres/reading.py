"""The statements that scan and look up."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl
from psycopg.pq import TransactionStatus

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.batch import Batch
from tailrace.common.connectors._lookup import Matches
from tailrace.common.connectors.jdbc.database import Part, quoted
from tailrace.common.connectors.jdbc.postgres import decoding, encoding, types
from tailrace.common.connectors.jdbc.postgres.connection import Connection, unnested
from tailrace.common.datatypes import DataType

_ROWS_IN_A_BLOCK = 64
_SAME_ORDER_EACH_TIME = {"max_parallel_workers_per_gather": "0", "synchronize_seqscans": "off"}


class Reading(Connection):
    _not_joinable: frozenset[int] = frozenset()

    def page_after(self, part: Part, after: Sequence[Any] | None, size: int) -> tuple[Batch, list[Any]]:
        self._hold_snapshot()
        order = ", ".join(f"t.{quoted(name)}" for name in self.order)
        later = f" AND ({order}) > ({_places(len(self.order))})" if after else ""
        rows = f"{self._relation.sql} t WHERE {self.within(part)}{later} ORDER BY {order} LIMIT {size:d}"
        needed = dict.fromkeys([*self.names(part.reads), *map(quoted, self.order)])
        last = [
            f"(array_agg(t.{quoted(name)}::{self._relation.columns[name].sql}))[count(*)]::text" for name in self.order
        ]
        batch, values = self._gather(part.reads, last, f"(SELECT {', '.join(needed)} FROM {rows}) t", after or [])
        return batch, [value.decode() for value in values]

    def pages(self, part: Part, size: Callable[[], int]) -> Iterator[Batch]:
        self._hold_snapshot()
        # Before version 14, each range of blocks would be a scan of the whole table.
        by_blocks = self._relation.has_blocks and self._connection.info.server_version >= 14_00_00
        return self._by_blocks(part, size) if by_blocks else self._by_cursor(part, size)

    def find(self, key: Sequence[int], sent: Sequence[DataType], keys: Batch, reads: Sequence[int]) -> Matches:
        columns = [
            column.set(column.str.contains("\0", literal=True), None) if each.kind in t.TEXTS else column
            for column, each in zip(keys.columns, sent, strict=True)
        ]
        source = f"{unnested(sent)} JOIN {self._relation.sql} t ON {self._same_key(key, sent)}"
        parameters = list(map(encoding.as_array, columns, sent))
        rows, (numbers,) = self._gather(reads, ["array_agg(u.number)"], source, parameters)
        return Matches(rows, arrays.integers(decoding.column_of([numbers] if numbers else [], t.BIGINT)) - 1)

    def _hold_snapshot(self) -> None:
        """All pages show the table as it was at one moment, for as long as the connection lasts."""
        if self._connection.info.transaction_status == TransactionStatus.IDLE:
            self._connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            self._set({"idle_in_transaction_session_timeout": "0", **_SAME_ORDER_EACH_TIME}, True)

    def _by_blocks(self, part: Part, size: Callable[[], int]) -> Iterator[Batch]:
        counting = "SELECT pg_relation_size($1::oid) / current_setting('block_size')::int"
        ((blocks,),), end = self._connection.execute(counting, [self._relation.oid]).fetchall(), 0
        rows = f"{self._relation.sql} t WHERE ctid >= $1::tid AND ctid < $2::tid AND {self.within(part)}"
        source = f"(SELECT {', '.join(self.names(part.reads))} FROM {rows}{' ORDER BY ctid' if part.column else ''}) t"
        while (start := end) < blocks:
            end = start + 1 + size() // _ROWS_IN_A_BLOCK
            yield self._gather(part.reads, [], source, [f"({start},0)", f"({end},0)"])[0]

    def _by_cursor(self, part: Part, size: Callable[[], int]) -> Iterator[Batch]:
        cursor = f"scan_{uuid.uuid4().hex}"
        selected = ", ".join(f"array_send(ARRAY[{value}])" for value in self._selected(part.reads))
        query = f"SELECT {selected} FROM {self._relation.sql} t WHERE {self.within(part)}"
        self._connection.execute(f"DECLARE {cursor} NO SCROLL CURSOR FOR {query}")
        while rows := self._connection.execute(f"FETCH {size():d} FROM {cursor}", binary=True).fetchall():
            yield Batch(list(map(self._decoded, part.reads, zip(*rows, strict=True))), len(rows))
        self._connection.execute(f"CLOSE {cursor}")

    def _gather(
        self, reads: Sequence[int], more: Sequence[str], source: str, parameters: Sequence[Any]
    ) -> tuple[Batch, list[bytes]]:
        """These columns of `source`, and the values of `more` aggregates."""
        values = dict(zip(reads, self._selected(reads), strict=True))
        joined = [read for read in reads if self._may_join(read)]
        aggregates = [
            *(decoding.joining(value) if read in joined else f"array_agg({value})" for read, value in values.items()),
            *(f"count({values[read]})" for read in joined),
            "count(*)",
            *more,
        ]
        result = self._connection.execute(
            f"SELECT {', '.join(aggregates)} FROM {source}", parameters, binary=True
        ).pgresult
        assert result is not None
        answers = (result.get_value(0, column) or b"" for column in range(len(aggregates)))
        encoded = {read: next(answers) for read in reads}
        present = {read: int.from_bytes(next(answers)) for read in joined}
        size = int.from_bytes(next(answers))
        columns = {read: decoding.split(encoded[read], size, present[read]) for read in joined}
        if unclear := {read for read, column in columns.items() if column is None}:
            self._not_joinable |= unclear
            return self._gather(reads, more, source, parameters)
        rows = [
            column
            if (column := columns.get(read)) is not None
            else self._decoded(read, [encoded[read]] if size else [])
            for read in reads
        ]
        return Batch(rows, size), list(answers)

    def _may_join(self, read: int) -> bool:
        """The server joins texts twice as fast as it makes an array of them. But it would take padding off."""
        is_padded = self._stored_type(read).name == "bpchar"
        return self.types[read].kind in t.TEXTS and not is_padded and read not in self._not_joinable

    def _decoded(self, read: int, encoded: Sequence[bytes]) -> pl.Series:
        try:
            return decoding.column_of(encoded, self.types[read])
        except decoding.BadValue as value:
            raise self.bad_value(read, value) from None

    def _selected(self, reads: Sequence[int]) -> list[str]:
        return [
            types.selected(f"t.{name}", self._stored_type(read), self.types[read])
            for read, name in zip(reads, self.names(reads), strict=True)
        ]

    def _same_key(self, key: Sequence[int], sent: Sequence[DataType]) -> str:
        return " AND ".join(
            types.equality(f"t.{name}", f"u.c{place}", self._stored_type(key[place]), sent[place])
            for place, name in enumerate(self.names(key))
        )


def _places(count: int) -> str:
    return ", ".join(f"${number + 1}" for number in range(count))
