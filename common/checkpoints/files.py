"""The files of checkpoints and savepoints.

    savepoint/_metadata          job/log/000000000007      the newest entry is the latest checkpoint
    savepoint/data/*.arrow       job/data/*.arrow

Metadata is a line with the format version and a checksum, and then msgpack. It has the checksum of every data file.
"""

from __future__ import annotations

import functools
import re
import uuid
from pathlib import Path
from typing import NamedTuple

import msgspec
from isal.isal_zlib import crc32  # The same as zlib's, and several times as fast.

from tailrace.common import storage
from tailrace.common.checkpoints.metadata import Checkpoint, StoredFile
from tailrace.common.errors import DataError
from tailrace.common.storage import Location

FORMAT_VERSION = 1
DATA, LOG, METADATA = "data", "log", "_metadata"


class Located(NamedTuple):
    folder: Location
    checkpoint: Checkpoint
    entry: int | None
    """Its number in a job's log. None for a savepoint."""


def make_folder(job_folder: Location, name: str) -> None:
    """State is users' data, so only its owner may read it."""
    job_folder.make_folder(private=True)
    (job_folder / name).make_folder()


def write_data(folder: Location, checkpoint: int, *pieces: bytes | memoryview) -> StoredFile:
    checksum = functools.reduce(lambda so_far, piece: crc32(piece, so_far), pieces, 0)
    stored = StoredFile(f"{checkpoint}-{uuid.uuid4().hex}.arrow", sum(map(len, pieces)), checksum)
    make_folder(folder, DATA)
    (folder / DATA / stored.name).write_new(*pieces)
    return stored


def read_data(folder: Location, stored: StoredFile) -> memoryview:
    """Mapped, since the state may be larger than memory."""
    path = folder / DATA / stored.name
    try:
        content = path.mapped()
    except FileNotFoundError:
        raise _damaged(path, "is missing") from None
    if len(content) != stored.size:
        raise _damaged(path, f"has {len(content):,} bytes, but was written with {stored.size:,}")
    if crc32(content) != stored.crc32:
        raise _damaged(path, "does not match its checksum")
    return content


def copy_data(origin: Location, target: Location, stored: StoredFile) -> None:
    make_folder(target, DATA)
    (target / DATA / stored.name).write_new(read_data(origin, stored))


def write_metadata(path: Location, checkpoint: Checkpoint) -> None:
    body = msgspec.msgpack.encode(checkpoint)
    path.write_new(f"tailrace checkpoint, format {FORMAT_VERSION}, crc32 {crc32(body):08x}\n".encode() + body)


def read_metadata(path: Location) -> Checkpoint:
    head, _, body = path.read().partition(b"\n")
    if (header := re.fullmatch(rb"tailrace checkpoint, format (\d+), (.*)", head)) is None:
        raise _damaged(path, "does not start as tailrace's metadata does (savepoints of Flink cannot be read)")
    if int(header[1]) != FORMAT_VERSION:
        raise DataError(
            f"{path} has format version {int(header[1])}, and this release reads version {FORMAT_VERSION}.\n"
            "  Use the release of tailrace that wrote it, or a later one."
        )
    if header[2] != f"crc32 {crc32(body):08x}".encode():
        raise _damaged(path, "does not match its checksum")
    return msgspec.msgpack.decode(body, type=Checkpoint)


def log_entries(folder: Location | Path) -> list[Location]:
    return [path for path in (storage.at(folder) / LOG).children() if path.name.isdigit()]


def locate(path: Location | Path) -> Located:
    """The checkpoint of a savepoint, of a job's folder, or of the latest job in a folder of those.

    A damaged checkpoint is never passed over for an older one: output may have been committed since.
    """
    folder = storage.at(path.parent if path.name == METADATA else path)
    if (folder / METADATA).is_file():
        return Located(folder, read_metadata(folder / METADATA), None)
    if entries := log_entries(folder):
        return Located(folder, read_metadata(entries[-1]), int(entries[-1].name))
    if _savepoint_data(folder):
        raise _damaged(folder / METADATA, "is missing")
    written = {child: max(times) for child in folder.children() if (times := _times_of_writing(child))}
    if not written:
        raise DataError(f"There is no checkpoint or savepoint in {path}.")
    return locate(max(written, key=written.__getitem__))


def _times_of_writing(folder: Location) -> list[int]:
    metadata = [folder / METADATA] * (folder / METADATA).is_file()
    return [path.status().modified_ns for path in metadata or log_entries(folder) or _savepoint_data(folder)]


def _savepoint_data(folder: Location) -> list[Location]:
    return (folder / DATA).children() if folder.name.startswith("savepoint-") else []


def _damaged(path: Location, fault: str) -> DataError:
    return DataError(
        f"The checkpoint is damaged: {path} {fault}.\n"
        "  Nothing of it was restored. Use a savepoint or a copy that is whole."
    )
