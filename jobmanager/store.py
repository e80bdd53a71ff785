"""A job's durable record: a log of numbered entries, each created only if it is absent.

Completing a checkpoint appends an entry, and so does taking the job over. So a job manager that was frozen and replaced
finds its next number taken, and cannot commit.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import uuid
from pathlib import Path

from tailrace.common.checkpoints import files
from tailrace.common.checkpoints.metadata import Checkpoint
from tailrace.common.errors import TailraceError


class TakenOver(TailraceError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"Another run has taken over the checkpoints in {folder}, so this one must not commit.")


class JobStore:
    """`marker` is a link to the folder, named after the plan, that exists while an unfinished job has output."""

    def __init__(self, folder: Path, marker: Path, last_entry: int = 0) -> None:
        self.folder = folder
        self._marker = marker
        self._last_entry = last_entry
        self._lock: int | None = None

    @staticmethod
    def is_in_use(folder: Path) -> bool:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False

    def append(self, checkpoint: Checkpoint, publishes: bool = False) -> None:
        """Record a checkpoint, and clear those before it. `publishes` says that output is about to be committed."""
        if not self._last_entry:
            files.make_folder(self.folder, files.LOG)
        entry = self.folder / files.LOG / f"{self._last_entry + 1:012}"
        try:
            if self._lock is None:
                self._lock = os.open(self.folder, os.O_RDONLY)
                fcntl.flock(self._lock, fcntl.LOCK_SH)
            if publishes and not self._is_marked():
                self._mark()
            files.write_metadata(entry, checkpoint)
        except (FileExistsError, FileNotFoundError):
            raise TakenOver(self.folder) from None
        *older, newest = files.log_entries(self.folder)
        if newest != entry:  # The number was free only because a successor has cleared it already.
            entry.unlink(missing_ok=True)
            raise TakenOver(self.folder)
        self._last_entry += 1
        needed = {file.name for file in checkpoint.files()}
        unneeded = [path for path in (self.folder / files.DATA).glob("[0-9]*") if path.name not in needed]
        # A file with a higher number can only be a successor's.
        for path in [*older, *(path for path in unneeded if int(path.name.partition("-")[0]) <= checkpoint.number)]:
            with contextlib.suppress(OSError):
                path.unlink()

    def export(self, checkpoint: Checkpoint, directory: Path) -> Path:
        """Copy the latest checkpoint into a savepoint, which stands alone and can be moved."""
        savepoint = directory / f"savepoint-{checkpoint.job[:6]}-{uuid.uuid4().hex[:12]}"
        directory.mkdir(parents=True, exist_ok=True)
        savepoint.mkdir(mode=0o700)
        try:
            (savepoint / files.DATA).mkdir()
            for stored in set(checkpoint.files()):
                files.write_new(savepoint / files.DATA / stored.name, files.read_data(self.folder, stored))
            files.write_metadata(savepoint / files.METADATA, checkpoint)
            files.sync([directory])
        except BaseException:
            shutil.rmtree(savepoint, ignore_errors=True)
            raise
        return savepoint

    def supersede_earlier_run(self) -> None:
        self._marker.unlink(missing_ok=True)

    def remove(self) -> None:
        if self._is_marked():
            self._marker.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        self.close()

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)

    def _is_marked(self) -> bool:
        return os.path.realpath(self._marker) == os.path.realpath(self.folder)

    def _mark(self) -> None:
        draft = self._marker.with_name(f".{uuid.uuid4().hex}")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.symlink_to(self.folder)
        draft.replace(self._marker)
