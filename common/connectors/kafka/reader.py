"""One partition's messages, on their way from the consumer's thread to the worker's."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from tailrace.common.batch import BATCH_ROWS, END_OF_TIME, Batch
from tailrace.common.connectors import Reader
from tailrace.common.connectors.kafka.records import RowDecoder
from tailrace.common.connectors.kafka.splits import Split

_FRAME_BYTES = 2_000
"""What even a frame of one message takes."""


class _Piece(NamedTuple):
    messages: pl.DataFrame | None
    size: int
    next_offset: int
    last: bool


class PartitionReader(Reader):
    has_backlog = True

    def __init__(self, split: Split, offset: int, decoder: RowDecoder, on_read: Callable[[], None]) -> None:
        self.split = split
        self.offset = offset
        """Of the first message that the job has not been given."""
        self.fetched = offset
        """Of the first that the consumer has not handed over."""
        self.closed = False
        """It takes no more messages."""
        self.ready_at_ms = END_OF_TIME
        self._decoder, self._on_read = decoder, on_read
        self._pieces: deque[_Piece] = deque()
        self._first, self._abandoned = offset, False
        self._bytes_in = self._bytes_out = 0  # Each is written by one thread.
        if max(offset, 0) >= split.stop:
            self._add(None, split.stop)

    @property
    def bytes_held(self) -> int:
        return self._bytes_in - self._bytes_out

    @property
    def has_offset(self) -> bool:
        """One that its group can be told."""
        return self.offset >= 0 and not self._abandoned

    # For the consumer's thread.

    def offer(self, messages: pl.DataFrame) -> None:
        offsets = messages["offset"].to_numpy()
        start, stop = offsets.searchsorted([self.fetched, self.split.stop]).tolist()
        self.has_backlog, self._first = True, self._first if self._first >= 0 else int(offsets[0])
        self._add(messages.slice(start, stop - start) if start < stop else None, int(offsets[-1]) + 1)

    def reach_end(self, offset: int) -> None:
        """The partition holds no more for now. Its last offsets may be markers of transactions, which are not given."""
        if offset > self.fetched:
            self._add(None, offset)
        self.has_backlog = offset < self.fetched

    def abandon(self) -> None:
        self.closed = self._abandoned = True
        self._pieces.append(_Piece(None, 0, self.fetched, True))
        self.ready_at_ms = 0

    def _add(self, messages: pl.DataFrame | None, next_offset: int) -> None:
        size = 0 if messages is None else int(messages.estimated_size()) + 32 * len(messages) + _FRAME_BYTES
        self.fetched, self._bytes_in = max(self.fetched, min(next_offset, self.split.stop)), self._bytes_in + size
        if last := self.fetched >= self.split.stop:
            self.closed = True
        self._pieces.append(_Piece(messages, size, self.fetched, last))
        self.ready_at_ms = 0

    # For the worker's thread.

    def read(self, small: bool) -> Batch | None:
        self.ready_at_ms = END_OF_TIME  # Before looking, so that nothing that comes meanwhile is overlooked.
        frames: list[pl.DataFrame] = []
        rows = 0
        while self._pieces and rows < (1 if small else BATCH_ROWS // 2):
            messages, size, self.offset, self.finished = self._pieces.popleft()
            self._bytes_out += size
            if messages is not None:
                frames.append(messages)
                rows += len(messages)
        if self._pieces:
            self.ready_at_ms = 0
        self._on_read()
        return self._decoder.decode(pl.concat(frames, rechunk=True), self.split.partition) if frames else None

    def position(self) -> int:
        return self.offset

    def share_read(self) -> float:
        return max(self.offset - self._first, 0) / max(self.split.stop - self._first, 1)

    def close(self) -> None:
        self.closed = True
