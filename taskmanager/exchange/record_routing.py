"""Dealing Python objects to the subtasks of the next vertex."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Ints
from tailrace.common.config import KEY_GROUPS, Config
from tailrace.common.errors import DataError
from tailrace.common.plan.streams import Inlet
from tailrace.common.streaming.keys import BUCKETS, buckets_of, user_key
from tailrace.common.streaming.records import Records
from tailrace.common.user_code import FAILURES, user_error
from tailrace.taskmanager.elements import Element
from tailrace.taskmanager.exchange.channels import Outbox
from tailrace.taskmanager.exchange.routing import Route, key_groups, owners_of_groups
from tailrace.taskmanager.state.words import encode


class RecordRoute(Route):
    """Records go only to the first `width` subtasks."""

    def __init__(self, outboxes: Sequence[Outbox], inlet: Inlet, width: int, config: Config) -> None:
        super().__init__(outboxes)
        self._inlet = inlet
        self._width = 1 if inlet.dealing in ("local", "to first") else width
        self._turn = 0
        if inlet.partitioner:
            self._partition = inlet.partitioner.load(config)
        elif inlet.dealing == "by key" and width > 1:
            groups = KEY_GROUPS.read(config)
            buckets = encode([arrays.from_numbers(np.arange(BUCKETS))], [t.BIGINT], BUCKETS)
            self._owners = owners_of_groups(groups, width)[key_groups(buckets, groups)]

    def send(self, element: Element) -> None:
        if not isinstance(element, Records):
            super().send(element)
        elif element.tag == self._inlet.tag:
            records = element.copied() if self._inlet.copies else element
            if records.tag is not None or (records.keys and self._inlet.dealing not in ("by key", "by partitioner")):
                records = replace(records, tag=None, keys=None)
            for outbox, share in zip(self.outboxes, self._shares(records), strict=False):
                if share.size:
                    outbox.send(share)

    def _shares(self, records: Records) -> Iterable[Records]:
        width = self._width
        if width == 1:
            return [records]
        if self._inlet.dealing == "to all":
            return [records] * width  # Only this worker's own share is not pickled.
        if self._inlet.dealing == "in turn":
            first, self._turn = self._turn, (self._turn + records.size) % width
            return (records.every(width, (subtask - first) % width) for subtask in range(width))
        assert records.keys
        owners = self._chosen(records.keys) if self._inlet.partitioner else self._owners[buckets_of(records.keys)]
        return (records.take(np.flatnonzero(owners == subtask)) for subtask in range(width))

    def _chosen(self, keys: list[Any]) -> Ints:
        assert self._inlet.partitioner
        owners = np.empty(len(keys), np.int64)
        for row, key in enumerate(map(user_key, keys)):
            try:
                if (owner := self._partition(key, self._width)) not in range(self._width):
                    raise DataError(f"It chose {owner!r}, but the partitions are 0 to {self._width - 1}.")
            except FAILURES as error:
                raise user_error(error, self._inlet.partitioner.name, "on the key", key) from None
            owners[row] = owner
        return owners
