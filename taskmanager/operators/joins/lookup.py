"""The lookup join. The table is asked once for all the new keys of a batch, and rows leave in the order they came."""

from __future__ import annotations

import threading
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np
import polars as pl

from tailrace.common import arrays
from tailrace.common.arrays import Ints, MutableInts
from tailrace.common.batch import BATCH_ROWS, DELETE, UPDATE_BEFORE, Batch
from tailrace.common.connectors import source_of
from tailrace.common.connectors._lookup import LookupSource
from tailrace.common.datatypes import DataType
from tailrace.common.expressions import TRUE, columns_in
from tailrace.common.functions import Program
from tailrace.common.kernels import kernel
from tailrace.common.plan.lookups import LookupJoin, Retry
from tailrace.common.plan.node import Kept
from tailrace.taskmanager.operators.base import Context, Operator, runs
from tailrace.taskmanager.operators.joins.columns import ArrivingRows
from tailrace.taskmanager.operators.joins.lookup_cache import LookupCache
from tailrace.taskmanager.operators.joins.pairs import Within, candidates
from tailrace.taskmanager.operators.rowwise import filter_test
from tailrace.taskmanager.state.lists import NONE, Lists, make_neighbours
from tailrace.taskmanager.state.row_lists import RowLists
from tailrace.taskmanager.state.slots import distinct_slots

_FIRST_KEYS = 256
_ANSWER_BYTES = 32 << 20

_Joined = tuple[Ints, list[pl.Series]]
"""Rows of the input, and the right side's output columns for each."""


@runs(LookupJoin)
class LookUp(Operator):
    overtakes_watermarks = True

    def __init__(self, op: LookupJoin, context: Context) -> None:
        (left,), config = context.vertex.inputs, context.config
        source = source_of(op.table, config)
        assert isinstance(source, LookupSource)
        self._op, self._context = op, context
        key_types, right_types = [key.value.type for key in op.keys], [each.type for each in op.right.outputs]
        read_names = [op.table.columns[column].name for column in op.reads]
        self._keys = Program([key.value for key in op.keys], left.names, config)
        self._right_filter = Program([filter_test(op.right.condition)], read_names, config)
        self._right = Program(op.right.outputs, read_names, config)
        tested, names = Kept(columns_in(op.condition)), [*left.names, *op.right_names()]
        self._condition = Program(
            [tested.expr(filter_test(op.condition))], [names[column] for column in tested.columns], config
        )
        self._tested, self._emitted = (_by_side(each, len(left.fields)) for each in (tested.columns, op.outputs))
        self._cache = LookupCache(key_types, right_types, source.caching)
        self._memory = None
        if op.remembers_by is not None:
            self._memory = _Memory(op, [right_types[column] for column in self._emitted[1]], context)
        self._piece_rows = _FIRST_KEYS
        self._lookup = source.lookup([key.column for key in op.keys], key_types, op.reads, context.subtask)

    def on_batch(self, batch: Batch, side: int) -> Iterator[Batch | Future[Any]]:
        start = 0
        while start < batch.size:
            piece, now_ms = batch.slice(start, self._piece_rows), self._context.subtask.now_ms()
            start += piece.size
            keys = Batch(self._keys(piece), piece.size)
            slots, asking = self._cache.slots_of(keys, now_ms)
            found_bytes = yield from self._fill(keys.take(asking), slots[asking])
            # So that wide rows, or keys with many of them, come in answers of a bounded size.
            fitting = piece.size * _ANSWER_BYTES // found_bytes if found_bytes else BATCH_ROWS
            self._piece_rows = max(1, min(fitting, 8 * self._piece_rows, BATCH_ROWS))
            joined = self._joined(piece, slots)
            yield from self._batches(piece, self._memory.consistent(piece, joined) if self._memory else joined)
            self._cache.trim(slots[asking], now_ms)

    def close(self) -> None:
        self._lookup.close()

    def _fill(self, keys: Batch, slots: Ints) -> Generator[Future[Any], None, int]:
        """Returns how many bytes were found."""
        wanted = np.flatnonzero(np.logical_and.reduce([arrays.validity(column) for column in keys.columns]))
        size, retry = 0, self._op.retry or Retry(0, 0)
        for tries in range(1 + retry.times):
            if not len(wanted):
                break
            if tries:
                yield _pause(retry.delay_ms)
            yield (answer := self._lookup.find(keys.take(wanted)))
            rows, numbers = answer.result()
            size += rows.bytes_held()
            self._store(rows, slots[wanted[numbers]])
            wanted = np.delete(wanted, numbers)
        return size

    def _store(self, rows: Batch, slots: Ints) -> None:
        if rows.size and self._op.right.condition != TRUE:
            passing = arrays.truths(self._right_filter(rows)[0])
            rows, slots = rows.filter(passing), slots[passing]
        if rows.size:
            self._cache.found.add(slots, self._right(rows))

    def _joined(self, batch: Batch, slots: Ints) -> Iterator[_Joined]:
        stored, matched = self._cache.found.rows, np.zeros(batch.size, np.bool_)
        for rows, entries, finished in candidates(slots[:, None], self._cache.found, Within()):
            if len(rows) and self._op.condition != TRUE:
                pairs = [*ArrivingRows(batch).take(rows, self._tested[0]), *stored.take(entries, self._tested[1])]
                meeting = arrays.truths(self._condition(Batch(pairs, len(rows)), self._context.watermark)[0])
                rows, entries = rows[meeting], entries[meeting]
            if self._op.pads:
                matched[rows] = True
                alone = finished.start + np.flatnonzero(~matched[finished.start : finished.stop])
                places = np.searchsorted(rows, alone)
                rows, entries = np.insert(rows, places, alone), np.insert(entries, places, NONE)
            yield rows, stored.take(entries, self._emitted[1])

    def _batches(self, batch: Batch, joined: Iterable[_Joined]) -> Iterator[Batch]:
        kinds = batch.kinds
        if kinds is not None and not self._context.vertex.emits_before:  # The +U that follows may have no partner.
            kinds = np.where(kinds == UPDATE_BEFORE, np.int8(DELETE), kinds)
        for rows, right in joined:
            left = Batch([], batch.size, kinds, batch.stamps).take(rows)
            yield left.with_columns([*ArrivingRows(batch).take(rows, self._emitted[0]), *right])


class _Memory:
    """The partners that each copy of each input row was emitted with."""

    def __init__(self, op: LookupJoin, right_types: list[DataType], context: Context) -> None:
        types, first = context.vertex.inputs[0].types, op.remembers_by or ()
        self._columns = [*first, *(column for column in range(len(types)) if column not in first)]
        self._rows = context.keyed_state("rows", [types[column] for column in self._columns], op.ttl_ms)
        self._copies = self._rows.attach("copies", Lists())
        self._partners = self._copies.entries.attach("partners", RowLists(right_types))

    def consistent(self, batch: Batch, joined: Iterable[_Joined]) -> Iterator[_Joined]:
        """A retraction gets the partners of its row's oldest copy or, if there is none, those that were just found."""
        copies, adds = self._copies, batch.signs() > 0
        owners = self._rows.lookup(batch.pick(self._columns), batch.size).slots
        own = copies.entries.allocate(batch.size)
        for rows, right in joined:
            self._partners.add(own[rows], right)
        copies.link(owners[adds], own[adds])
        links = (copies.first.values, copies.last.values, copies.next.values, copies.previous.values)
        oldest, shown = _take_oldest(owners[~adds], *links), own.copy()
        shown[~adds] = np.where(oldest == NONE, own[~adds], oldest)
        for rows, entries, _ in candidates(shown[:, None], self._partners, Within()):
            yield rows, self._partners.rows.take(entries)
        copies.entries.release(np.concatenate([own[~adds], oldest[oldest != NONE]]))
        self._rows.release(distinct_slots(owners[copies.is_empty(owners)])[0])


def _pause(delay_ms: int) -> Future[None]:
    over: Future[None] = Future()
    timer = threading.Timer(delay_ms / 1000, over.set_result, [None])
    timer.daemon = True
    timer.start()
    return over


def _by_side(columns: Iterable[int], width: int) -> tuple[list[int], list[int]]:
    return [each for each in columns if each < width], [each - width for each in columns if each >= width]


@kernel
def _take_oldest(owners: Ints, first: MutableInts, last: MutableInts, after: MutableInts, before: MutableInts) -> Ints:
    taken = np.empty(len(owners), np.int64)
    for row, owner in enumerate(owners):
        taken[row] = first[owner]
        if taken[row] != NONE:
            make_neighbours(owner, NONE, after[taken[row]], first, last, after, before)
    return taken
