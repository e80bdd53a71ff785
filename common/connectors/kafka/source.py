"""Reading topics. Each partition is a split, and its position is the next offset."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence, Set
from typing import TYPE_CHECKING, Any

from tailrace.common.config import Config
from tailrace.common.connectors import Reader, Source, Subtask
from tailrace.common.connectors.kafka import envelopes, settings
from tailrace.common.connectors.kafka.reader import PartitionReader
from tailrace.common.connectors.kafka.records import READABLE, RowDecoder
from tailrace.common.connectors.kafka.splits import ENDLESS, Selection, Split
from tailrace.common.connectors.kafka.table import KafkaTable
from tailrace.common.errors import DataError
from tailrace.common.plan.tables import TableSpec

if TYPE_CHECKING:
    from tailrace.common.connectors.kafka.feed import Feed

_GUESSED_MESSAGE_BYTES = 200
_ASK_FEED_MS = 1_000


class KafkaSource(Source):
    independent_splits = True

    def __init__(self, table: TableSpec, config: Config, upsert: bool = False) -> None:
        self._table = KafkaTable(table, config, upsert)
        self._selection = Selection(self._table)
        self._look_every_ms = settings.DISCOVERY.read(table.options)
        self._decoder: RowDecoder | None = None
        self._feed: Feed | None = None
        self.metadata = READABLE | {name: each.type for name, each in envelopes.entries_of(table.options).items()}
        self.changes = "upsert" if upsert else self._table.value.changes
        self.bounded = self._selection.bounded
        self.idle_timeout_ms = settings.IDLE_TIMEOUT.read(table.options)
        self.watch_interval_ms = 0 if self.bounded else min(self._look_every_ms, _ASK_FEED_MS)

    def splits(self, parallelism: int) -> list[Any]:
        from tailrace.common.connectors.kafka.cluster import first_contact

        with first_contact(self._table.properties) as cluster:
            return [split.packed() for split in self._selection.splits(cluster)]

    def new_splits(self, seen: Set[Any]) -> list[Any]:
        feed = self._running_feed()
        feed.attend()
        known = {Split.unpacked(each).partition for each in seen}
        return [Split(partition).packed() for partition in feed.existing if partition not in known]

    def name_of(self, split: Any) -> str:
        return str(Split.unpacked(split).partition)

    def size_of(self, split: Any) -> int:
        _, start, stop = Split.unpacked(split)
        return max(stop - max(start, 0), 0) * _GUESSED_MESSAGE_BYTES if self.bounded else 0

    def open(self, split: Any, position: Any, reads: Sequence[int | str], subtask: Subtask) -> Reader:
        wanted = Split.unpacked(split)
        if self.bounded == (wanted.stop == ENDLESS):
            raise DataError(
                f"The table `{self._table.spec.name}` was {'not ' * self.bounded}bounded when the checkpoint was taken."
                f"\n  Change '{settings.BOUNDED.name}' back, or start the job afresh."
            )
        self._decoder = self._decoder or RowDecoder(self._table, reads, subtask.counters)
        feed = self._running_feed()
        reader = PartitionReader(wanted, wanted.start if position is None else position, self._decoder, feed.attend)
        feed.add(reader, self._decoder.fields, subtask)
        return reader

    def prepare(self) -> Callable[[], None] | None:
        if self._feed is None or not self._table.properties.commits_offsets:
            return None
        offsets = {each.split.partition: each.offset for each in self._feed.readers if each.has_offset}
        return functools.partial(self._feed.commit, offsets) if offsets else None

    def release(self) -> None:
        if self._feed:
            self._feed.close()

    def _running_feed(self) -> Feed:
        from tailrace.common.connectors.kafka.feed import Feed

        # Even without discovery it looks now and then, to learn of a topic that was deleted and made again.
        look_every_s = (self._look_every_ms or settings.DISCOVERY.default) / 1000
        self._feed = self._feed or Feed(self._table, self._selection, look_every_s)
        return self._feed
