"""Files on a disk that this machine has mounted."""

from __future__ import annotations

import fcntl
import io
import mmap
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, final

from tailrace.common.config import Config
from tailrace.common.errors import DataError
from tailrace.common.storage._interface import Draft, Drafts, Location, Status

_WORTH_FLUSHING_BYTES = 1 << 20
_UNCACHE_EVERY_BYTES = 8 << 20


@final
class LocalPath(Location):
    remote = False

    def __init__(self, path: Path) -> None:
        self._path = path

    def __str__(self) -> str:
        return str(self._path)

    __fspath__ = __str__

    def __truediv__(self, names: str) -> LocalPath:
        return LocalPath(self._path / names)

    @property
    def parent(self) -> LocalPath:
        return LocalPath(self._path.parent)

    def is_file(self) -> bool:
        return self._path.is_file()

    def is_folder(self) -> bool:
        return self._path.is_dir()

    def status(self) -> Status:
        status = self._path.stat()
        return Status(status.st_size, status.st_mtime_ns)

    def children(self) -> list[LocalPath]:
        try:
            return [self / name for name in sorted(os.listdir(self))]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def files(self, visible: Callable[[str], bool]) -> Iterator[LocalPath]:
        for child in self.children():
            if visible(child.name):
                yield from child.files(visible) if child.is_folder() else [child]

    def open(self, read_ahead: bool = True) -> io.RawIOBase:
        return io.FileIO(self)

    def read(self) -> bytes:
        return self._path.read_bytes()

    def mapped(self) -> memoryview:
        with self.open() as file:
            return map_file(file.fileno())

    def make_folder(self, private: bool = False) -> None:
        if not self.is_folder():
            self._path.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
            _sync([self._path.parent])

    def write_new(self, *pieces: bytes | memoryview) -> None:
        draft = self._path.with_name(f".{uuid.uuid4().hex}")
        try:
            with draft.open("wb") as file:
                for piece in pieces:
                    before = file.tell()
                    if (before + file.write(piece)) // _UNCACHE_EVERY_BYTES > before // _UNCACHE_EVERY_BYTES:
                        _uncache(file.fileno(), 0, 0)
                file.flush()
                os.fsync(file.fileno())
                _uncache(file.fileno(), 0, 0)  # It is rarely read, and taking fresh pages costs more than writing.
            os.link(draft, self)
        finally:
            draft.unlink(missing_ok=True)
        _sync([self._path.parent])

    def touch(self) -> None:
        self._path.touch()
        _sync([self._path.parent])

    def link_to(self, target: Location) -> None:
        draft = self._path.with_name(f".{uuid.uuid4().hex}")
        self.parent.make_folder()
        os.symlink(str(target), draft)
        draft.replace(self)

    def linked(self) -> str | None:
        try:
            return os.readlink(self)
        except FileNotFoundError:
            return None

    def links_to(self, target: Location) -> bool:
        return super().links_to(target) or os.path.realpath(self) == os.path.realpath(str(target))

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def remove_tree(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)

    def clear(self, visible: Callable[[str], bool], keep: Callable[[Location], bool]) -> None:
        children = [child for child in self.children() if visible(child.name)]
        for child in children:
            if child.is_folder() and not child._path.is_symlink():
                child.clear(visible, keep)
            elif not keep(child):
                child.remove()
        _sync([self._path] if children else [])

    @contextmanager
    def hold(self) -> Iterator[None]:
        with _opened(self._path) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            yield

    def is_held(self) -> bool:
        with _opened(self._path) as descriptor:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def drafts(self, config: Config, wake: Callable[[], None] = lambda: None) -> Drafts:
        return _HiddenFiles(self._path)


class _HiddenFile(Draft):
    def __init__(self, path: Location) -> None:
        self.path, self._hidden = path, _hidden(path)
        self._hidden.parent.mkdir(parents=True, exist_ok=True)
        self._hidden.touch(exist_ok=False)

    def append(self, data: bytes | memoryview) -> None:
        # Without O_CREAT: a file that someone has removed must fail the job, not start again with half its rows.
        with open(os.open(self._hidden, os.O_WRONLY | os.O_APPEND), "wb") as file:
            written = file.write(data)
            if written >= _WORTH_FLUSHING_BYTES:
                _uncache(file.fileno(), self.size, written)  # That leaves less for the commit to wait for.
        self.size += written

    def discard(self) -> None:
        self._hidden.unlink(missing_ok=True)


class _HiddenFiles(Drafts):
    def __init__(self, root: Path) -> None:
        self._root = root

    def begin(self, path: Location) -> Draft:
        return _HiddenFile(path)

    def seal(self, drafts: Sequence[Draft]) -> dict[str, Any]:
        files = [_hidden(draft.path) for draft in drafts]
        # A new name lasts only once its folder is synced, and so on up to the table's own.
        folders = {self._root / folder for file in files for folder in file.relative_to(self._root).parents}
        _sync([*files, *folders])
        return {}

    def publish(self, seals: Mapping[Location, Any]) -> None:
        """All of the files or none. One that has its final name already was published by an earlier try."""
        with ExitStack() as undo:
            for path in seals:
                try:
                    os.rename(_hidden(path), str(path))
                except FileNotFoundError:
                    if not path.is_file():
                        raise DataError(
                            f"{_hidden(path)} held rows that were never committed, but it has been removed."
                        ) from None
                else:
                    undo.callback(os.rename, str(path), _hidden(path))
            undo.pop_all()
        _sync({_hidden(path).parent for path in seals})

    def sweep(self, mark: str, needed: Set[Location]) -> None:
        for file in set(self._root.rglob(f".*{mark}*.inprogress")) - set(map(_hidden, needed)):
            file.unlink(missing_ok=True)


def map_file(descriptor: int) -> memoryview:
    return memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) if os.fstat(descriptor).st_size else b"")


def _uncache(descriptor: int, start: int, size: int) -> None:
    """Have the disk start on these bytes now, and free the pages that it has written."""
    if sys.platform == "linux":
        os.posix_fadvise(descriptor, start, size, os.POSIX_FADV_DONTNEED)


def _hidden(path: Location) -> Path:
    return Path(str(path)).with_name(f".{path.name}.inprogress")


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _sync(paths: Iterable[Path]) -> None:
    for path in paths:
        with _opened(path) as descriptor:
            os.fsync(descriptor)
