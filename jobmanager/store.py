"""A job's durable record: a log of numbered entries, each created only if it is absent.

Completing a checkpoint appends an entry, and so does taking the job over. So a job manager that was frozen and replaced
finds its next number taken, and cannot commit.
"""

from __future__ import annotations

import uuid
from contextlib import ExitStack, suppress

from tailrace.common.checkpoints import files
from tailrace.common.checkpoints.metadata import Checkpoint
from tailrace.common.errors import TailraceError
from tailrace.common.storage import Location


class TakenOver(TailraceError):
    def __init__(self, folder: Location) -> None:
        super().__init__(f"Another run has taken over the checkpoints in {folder}, so this one must not commit.")


class JobStore:
    """`marker` is a link to the folder, named after the plan, that exists while an unfinished job has output."""

    def __init__(self, folder: Location, marker: Location, last_entry: int = 0) -> None:
        self.folder = folder
        self._marker = marker
        self._last_entry = last_entry
        self._hold: ExitStack | None = None

    @staticmethod
    def is_in_use(folder: Location) -> bool:
        return folder.is_held()

    def append(self, checkpoint: Checkpoint, publishes: bool = False) -> None:
        """Record a checkpoint, and clear those before it. `publishes` says that output is about to be committed."""
        if not self._last_entry:
            files.make_folder(self.folder, files.LOG)
        entry = self.folder / files.LOG / f"{self._last_entry + 1:012}"
        try:
            if self._hold is None:
                self._hold = ExitStack()
                self._hold.enter_context(self.folder.hold())
            if publishes and not self._is_marked():
                self._marker.link_to(self.folder)
            files.write_metadata(entry, checkpoint)
        except (FileExistsError, FileNotFoundError):
            raise TakenOver(self.folder) from None
        entries = files.log_entries(self.folder)
        # The number may have been free only because a successor has cleared it, or has finished and removed the log.
        if entries[-1:] != [entry] or (self._last_entry and len(entries) == 1):
            entry.remove()
            raise TakenOver(self.folder)
        self._last_entry += 1
        with suppress(OSError):  # What stays now goes with the next checkpoint.
            self.folder.remove_all([*entries[:-1], *self._unneeded_data(checkpoint)])

    def export(self, checkpoint: Checkpoint, directory: Location) -> Location:
        """Copy the latest checkpoint into a savepoint, which stands alone and can be moved."""
        savepoint = directory / f"savepoint-{checkpoint.job[:6]}-{uuid.uuid4().hex[:12]}"
        try:
            files.make_folder(savepoint, files.DATA)
            for stored in set(checkpoint.files()):
                files.copy_data(self.folder, savepoint, stored)
            files.write_metadata(savepoint / files.METADATA, checkpoint)
        except BaseException:
            savepoint.remove_tree()
            raise
        return savepoint

    def supersede_earlier_run(self) -> None:
        self._marker.remove()

    def remove(self) -> None:
        with suppress(OSError):  # A marker that leads to no log counts for nothing.
            if self._is_marked():
                self._marker.remove()
        self.folder.remove_tree()
        self.close()

    def close(self) -> None:
        if self._hold is not None:
            self._hold.close()

    def _unneeded_data(self, checkpoint: Checkpoint) -> list[Location]:
        """A file with a higher number can only be a successor's."""
        needed = {file.name for file in checkpoint.files()}
        numbered = ((path, path.name.partition("-")[0]) for path in (self.folder / files.DATA).children())
        return [
            path
            for path, number in numbered
            if number.isdigit() and int(number) <= checkpoint.number and path.name not in needed
        ]

    def _is_marked(self) -> bool:
        return self._marker.links_to(self.folder)
