"""Exactly-once output to a server whose transactions do not outlive their client.

The rows are stored with the checkpoint, in parcels. Once it completes, the sink's `Publisher` writes each parcel in one
transaction, together with a marker from which a later attempt can tell that it must not do so again.
"""

from __future__ import annotations

import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import msgspec

from tailrace.common.batch import Batch
from tailrace.common.checkpoints import files
from tailrace.common.checkpoints.metadata import Parcel, StoredFile
from tailrace.common.connectors._interface import Subtask, Writer
from tailrace.common.storage import Location

_FILE_BYTES = 8 << 20
_FILE_BATCHES = 512
"""A small batch takes far more memory than its rows do."""
_FILES_IN_FLIGHT = 4
_PARCEL_BYTES = 256 << 20
"""Servers limit how long a transaction may take."""


class WriteAhead(Writer):
    def __init__(self, subtask: Subtask, convert: Callable[[Batch], Batch] = lambda batch: batch) -> None:
        self._subtask, self._convert = subtask, convert
        # The attempt's number would not do: it starts again when a job is resumed, perhaps from an older copy.
        self._name = f"{subtask.job}-{subtask.vertex}-{subtask.index}-{uuid.uuid4().hex[:12]}"
        self._thread = ThreadPoolExecutor(1, "write-ahead")
        self._held: list[Batch] = []
        self._held_bytes = self._unprepared_bytes = self._parcels = self._checkpoint = 0
        self._files: list[Future[StoredFile]] = []
        self._in_flight: deque[Future[StoredFile]] = deque()
        self._on_first_row: Callable[[], None] | None = None
        self._publishing = False

    def begin(self, checkpoint: int, on_first_row: Callable[[], None]) -> None:
        """The rows from here on belong to this checkpoint, or to a later one if it never comes."""
        self._checkpoint, self._on_first_row = checkpoint, on_first_row

    def write(self, batch: Batch) -> None:
        if self._on_first_row:
            self._on_first_row()
            self._on_first_row = None
        self._held.append(batch := self._convert(batch))
        self._held_bytes += batch.bytes_held()
        if self._held_bytes >= _FILE_BYTES or len(self._held) >= _FILE_BATCHES:
            self._store()

    def is_full(self) -> bool:
        """Without the second rule, a slow server would make each checkpoint larger than the one before."""
        while self._in_flight and self._in_flight[0].done():
            self._in_flight.popleft().result()
        return len(self._in_flight) >= _FILES_IN_FLIGHT or (
            self._publishing and self._unprepared_bytes >= _PARCEL_BYTES
        )

    def set_publishing(self, publishing: bool) -> None:
        """From any thread: whether this worker is writing out earlier parcels."""
        self._publishing = publishing
        self._subtask.wake()

    def prepare(self, last: bool) -> Callable[[], Any]:
        self._store()
        storing, self._files, self._unprepared_bytes = self._files, [], 0
        return lambda: self._wrap([each.result() for each in storing])

    def close(self) -> None:
        """Files that no checkpoint lists are cleared with the next one, or with the job's folder."""
        self._thread.shutdown(cancel_futures=True)

    def _store(self) -> None:
        if self._held:
            assert self._subtask.checkpoint_folder is not None
            storing = self._thread.submit(_store, self._subtask.checkpoint_folder, self._checkpoint, self._held)
            storing.add_done_callback(lambda _: self._subtask.wake())
            self._files.append(storing)
            self._in_flight.append(storing)
            self._unprepared_bytes += self._held_bytes
            self._held, self._held_bytes = [], 0

    def _wrap(self, stored: Sequence[StoredFile]) -> Any:
        parcels: list[Parcel] = []
        for file in stored:
            if not parcels or sum(each.size for each in parcels[-1].files) >= _PARCEL_BYTES:
                self._parcels += 1
                parcels.append(Parcel(self._name, self._parcels, self._subtask.index, self._subtask.parallelism, []))
            parcels[-1].files.append(file)
        return {"parcels": msgspec.to_builtins(parcels)} if parcels else None


@dataclass(frozen=True)
class Contents:
    parcel: Parcel
    folder: Location

    def __iter__(self) -> Iterator[Batch]:
        for file in self.parcel.files:
            yield Batch.from_ipc(files.read_data(self.folder, file))


def _store(folder: Location, checkpoint: int, batches: Sequence[Batch]) -> StoredFile:
    rows = Batch.concat(batches)
    return files.write_data(folder, checkpoint, Batch(rows.columns, rows.size, rows.kinds).to_ipc())
