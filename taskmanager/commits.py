"""A worker's share of the second phase of a commit. All but `adopt_parcels` runs on its helper thread."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tailrace.common import messages, storage
from tailrace.common.checkpoints import files
from tailrace.common.checkpoints.metadata import parcels_in
from tailrace.common.connectors import Commit, Parcel, Publisher, Subtask
from tailrace.common.connectors._write_ahead import Contents, WriteAhead
from tailrace.taskmanager.operators.sink import WriteRows


class Committer:
    def __init__(self, deploy: messages.Deploy, sinks: Mapping[int, WriteRows], worker: Subtask) -> None:
        self._deploy, self._sinks, self._worker = deploy, sinks, worker
        self._folder = storage.at(deploy.folder, deploy.graph.config)
        self._publishers: dict[int, Publisher] = {}

    def adopt_parcels(self) -> None:
        """Copy a savepoint's parcels into the job's own folder, since its checkpoints may have to carry them on."""
        restore = self._deploy.restore
        if restore is None or restore.folder == self._deploy.folder:
            return
        for vertex in filter(None, restore.vertices):
            for file in (file for parcel in self._share_of(vertex.pending) for file in parcel.files):
                with contextlib.suppress(FileExistsError):  # An earlier attempt has copied it.
                    files.copy_data(storage.at(restore.folder, self._deploy.graph.config), self._folder, file)

    def commit(self, order: messages.CommitSinks) -> messages.Committed:
        self._publish({number: share for number, each in order.pending.items() if (share := self._share_of(each))})
        left_over = {}
        for number, pending in order.pending.items() if self._worker.index == 0 else ():
            others = [each for each in pending if not parcels_in([each])]
            commit = Commit(others, order.watermarks[number], order.last)
            if others and (data := self._sinks[number].sink.commit(commit)) is not None:
                left_over[number] = data
        return messages.Committed(self._worker.job, self._worker.attempt, self._worker.index, left_over)

    def close(self) -> None:
        for publisher in self._publishers.values():
            publisher.close()

    def _share_of(self, pending: Sequence[Any]) -> list[Parcel]:
        """A rescale moves keys between subtasks, so one worker takes all if it must keep their changes in order."""
        parcels = parcels_in(pending)
        workers = self._worker.parallelism if len({parcel.parallelism for parcel in parcels}) == 1 else 1
        return [parcel for parcel in parcels if parcel.subtask % workers == self._worker.index]

    def _publish(self, shares: Mapping[int, Sequence[Parcel]]) -> None:
        writers = [each.writer for each in self._sinks.values() if isinstance(each.writer, WriteAhead)]
        for writer in writers:
            writer.set_publishing(True)
        for number, parcels in shares.items():
            if number not in self._publishers:
                self._publishers[number] = self._sinks[number].sink.publisher(replace(self._worker, vertex=number))
            self._publishers[number].fence(parcels)
        for number, parcels in shares.items():
            for parcel in parcels:
                self._publishers[number].publish(parcel, Contents(parcel, self._folder))
        for writer in writers:
            writer.set_publishing(False)
