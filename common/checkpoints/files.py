"""The files of checkpoints and savepoints.

    savepoint/_metadata          job/log/000000000007      the newest entry is the latest checkpoint
    savepoint/data/*.arrow       job/data/*.arrow

Metadata is a line with the format version and a checksum, and then msgpack. It has the checksum of every data file.
"""

from __future__ import annotations

import mmap
import os
import re
import uuid
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from tailrace.common.checkpoints.metadata import Checkpoint, StoredFile
from tailrace.common.errors import DataError

FORMAT_VERSION = 1
DATA, LOG, METADATA = "data", "log", "_metadata"


class Located(NamedTuple):
    folder: Path
    checkpoint: Checkpoint
    entry: int | None
    """Its number in a job's log. None for a savepoint."""


def sync(paths: Iterable[Path]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_new(path: Path, content: bytes | memoryview) -> None:
    """The file appears whole or not at all, and only if it is absent: otherwise this raises FileExistsError."""
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        sync([draft])
        os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    sync([path.parent])


def make_folder(job_folder: Path, name: str) -> None:
    """State is users' data, so only its owner may read it."""
    if not (job_folder / name).is_dir():
        job_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (job_folder / name).mkdir(exist_ok=True)
        sync([job_folder, job_folder.parent])


def write_data(folder: Path, checkpoint: int, content: bytes | memoryview) -> StoredFile:
    stored = StoredFile(f"{checkpoint}-{uuid.uuid4().hex}.arrow", len(content), zlib.crc32(content))
    make_folder(folder, DATA)
    write_new(folder / DATA / stored.name, content)
    return stored


def read_data(folder: Path, stored: StoredFile) -> memoryview:
    """Mapped, since the state may be larger than memory."""
    path = folder / DATA / stored.name
    try:
        with path.open("rb") as file:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b"")
    except FileNotFoundError:
        raise _damaged(path, "is missing") from None
    if len(content) != stored.size:
        raise _damaged(path, f"has {len(content):,} bytes, but was written with {stored.size:,}")
    if zlib.crc32(content) != stored.crc32:
        raise _damaged(path, "does not match its checksum")
    return content


def write_metadata(path: Path, checkpoint: Checkpoint) -> None:
    body = msgspec.msgpack.encode(checkpoint)
    write_new(path, f"tailrace checkpoint, format {FORMAT_VERSION}, crc32 {zlib.crc32(body):08x}\n".encode() + body)


def read_metadata(path: Path) -> Checkpoint:
    head, _, body = path.read_bytes().partition(b"\n")
    if (header := re.fullmatch(rb"tailrace checkpoint, format (\d+), (.*)", head)) is None:
        raise _damaged(path, "does not start as tailrace's metadata does (savepoints of Flink cannot be read)")
    if int(header[1]) != FORMAT_VERSION:
        raise DataError(
            f"{path} has format version {int(header[1])}, and this release reads version {FORMAT_VERSION}.\n"
            "  Use the release of tailrace that wrote it, or a later one."
        )
    if header[2] != f"crc32 {zlib.crc32(body):08x}".encode():
        raise _damaged(path, "does not match its checksum")
    return msgspec.msgpack.decode(body, type=Checkpoint)


def log_entries(folder: Path) -> list[Path]:
    return sorted(path for path in (folder / LOG).glob("*") if path.name.isdigit())


def locate(path: Path) -> Located:
    """The checkpoint of a savepoint, of a job's folder, or of the latest job in a folder of those.

    A damaged checkpoint is never passed over for an older one: output may have been committed since.
    """
    folder = path.parent if path.name == METADATA else path
    if (folder / METADATA).is_file():
        return Located(folder, read_metadata(folder / METADATA), None)
    if entries := log_entries(folder):
        return Located(folder, read_metadata(entries[-1]), int(entries[-1].name))
    if folder.match("savepoint-*") and (folder / DATA).is_dir():
        raise _damaged(folder / METADATA, "is missing")
    inside = [
        each for name in (f"*/{METADATA}", f"*/{LOG}/[0-9]*", f"savepoint-*/{DATA}") for each in folder.glob(name)
    ]
    if not inside:
        raise DataError(f"There is no checkpoint or savepoint in {path}.")
    newest = max(inside, key=lambda each: each.stat().st_mtime_ns)
    return locate(folder / newest.relative_to(folder).parts[0])


def _damaged(path: Path, fault: str) -> DataError:
    return DataError(
        f"The checkpoint is damaged: {path} {fault}.\n"
        "  Nothing of it was restored. Use a savepoint or a copy that is whole."
    )
