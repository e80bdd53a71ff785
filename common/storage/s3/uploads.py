"""Drafts as multipart uploads. No object exists until an upload is completed, which any process can do.

All parts but the last must have 5 MiB, so bytes wait until there are enough. They do that on a local disk, since there
may be thousands of drafts.
"""

from __future__ import annotations

import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tailrace.common.config import SPILL_FOLDER, WORKING_FOLDER, Config
from tailrace.common.errors import DataError
from tailrace.common.folders import state_folder
from tailrace.common.storage._interface import Draft, Drafts, Location
from tailrace.common.storage.s3.bucket import THREADS, Bucket

_PART_BYTES = 8 << 20
_PARTS_OF_ONE_SIZE = 1000
"""An upload can have 10,000 parts, so they double in size after this many."""
_SPOOL_BYTES = 256 << 20
_LONGEST_KEY_BYTES = 1024


class _Spool:
    """A nameless file, which is gone once no extent refers to it, or the process dies."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self.file.close)


class _Extent(NamedTuple):
    spool: _Spool
    start: int
    size: int


class Uploads(Drafts):
    def __init__(self, bucket: Bucket, prefix: str, config: Config, wake: Callable[[], None]) -> None:
        self.bucket, self._prefix, self._wake = bucket, prefix, wake
        self._folder = Path(WORKING_FOLDER.read(config), SPILL_FOLDER.read(config) or state_folder())
        self._spool: _Spool | None = None
        self._under_way: set[Future[Any]] = set()

    def begin(self, path: Location) -> Draft:
        if len(_key_of(path).encode()) > _LONGEST_KEY_BYTES:
            raise DataError(
                f"The key of {str(path)[:200]}... has more than the {_LONGEST_KEY_BYTES} bytes that S3 allows.\n"
                "  Use shorter partition values."
            )
        return _Upload(self, path)

    def is_full(self) -> bool:
        return len(self._under_way) >= THREADS

    def keep(self, data: bytes | memoryview) -> _Extent:
        if self._spool is None or self._spool.file.tell() >= _SPOOL_BYTES:
            self._spool = _Spool(self._folder)
        extent = _Extent(self._spool, self._spool.file.tell(), self._spool.file.write(data))
        self._spool.file.flush()
        return extent

    def start(self, work: Callable[[], str]) -> Future[str]:
        future = self.bucket.threads.submit(work)
        self._under_way.add(future)
        future.add_done_callback(self._ended)
        return future

    def seal(self, drafts: Sequence[Draft]) -> dict[str, Any]:
        uploads = [draft for draft in drafts if isinstance(draft, _Upload)]
        for upload in uploads:
            upload.send_rest()
        try:
            return {str(upload.path): upload.seal() for upload in uploads}
        except OSError:  # Left to go on, the others could begin after the sweep that follows this failure.
            _call_off([part for upload in uploads for part in upload.parts])
            raise

    def publish(self, seals: Mapping[Location, Any]) -> None:
        self.bucket.for_each(lambda path: self._complete(path, *seals[path]), seals)

    def sweep(self, mark: str, needed: Set[Location]) -> None:
        keys = set(map(_key_of, needed))
        with suppress(PermissionError):  # Then the bucket's rule for unfinished uploads has to do it.
            stale = [each for each in self._unfinished() if mark in each["Key"] and each["Key"] not in keys]
            self.bucket.for_each(lambda each: self.abort(each["Key"], each["UploadId"]), stale)

    def abort(self, key: str, upload: str) -> None:
        with suppress(FileNotFoundError):
            self.bucket.request("abort_multipart_upload", key, UploadId=upload)

    def _ended(self, future: Future[str]) -> None:
        self._under_way.discard(future)
        self._wake()

    def _complete(self, path: Location, upload: str, tags: Sequence[str]) -> None:
        parts = [{"PartNumber": number, "ETag": tag} for number, tag in enumerate(tags, 1)]
        try:
            self.bucket.request(
                "complete_multipart_upload", _key_of(path), UploadId=upload, MultipartUpload={"Parts": parts}
            )
        except FileNotFoundError:
            if not path.is_file():  # If it is, an earlier try has completed it.
                raise DataError(
                    f"The upload of {path} held rows that were never committed, but it has been aborted."
                ) from None

    def _unfinished(self) -> Iterator[Any]:
        markers: dict[str, str] = {}
        while True:
            page = self.bucket.request("list_multipart_uploads", self._prefix, **markers)
            yield from page.get("Uploads", ())
            if not page.get("IsTruncated"):
                return
            markers = {"KeyMarker": page.get("NextKeyMarker", ""), "UploadIdMarker": page["NextUploadIdMarker"]}


class _Upload(Draft):
    def __init__(self, uploads: Uploads, path: Location) -> None:
        self.path, self._uploads = path, uploads
        self._id = ""
        self._id_lock = threading.Lock()
        self.parts: list[Future[str]] = []
        self._waiting: list[_Extent] = []
        self._waiting_bytes = 0

    def append(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            room = (_PART_BYTES << len(self.parts) // _PARTS_OF_ONE_SIZE) - self._waiting_bytes
            self._waiting.append(extent := self._uploads.keep(rest[:room]))
            self._waiting_bytes += extent.size
            self.size += extent.size
            rest = rest[room:]
            if extent.size == room:
                self._send_part()

    def send_rest(self) -> None:
        if self._waiting or not self.parts:
            self._send_part()

    def seal(self) -> list[Any]:
        tags = [part.result() for part in self.parts]
        return [self._id, tags]

    def discard(self) -> None:
        _call_off(self.parts)
        if self._id:
            self._uploads.abort(_key_of(self.path), self._id)

    def _send_part(self) -> None:
        extents, number = self._waiting, len(self.parts) + 1
        self._waiting, self._waiting_bytes = [], 0
        self.parts.append(self._uploads.start(lambda: self._upload(number, extents)))

    def _upload(self, number: int, extents: Sequence[_Extent]) -> str:
        bucket, key = self._uploads.bucket, _key_of(self.path)
        with self._id_lock:
            self._id = self._id or bucket.request("create_multipart_upload", key)["UploadId"]
        body = b"".join(os.pread(each.spool.file.fileno(), each.size, each.start) for each in extents)
        return str(
            bucket.request("upload_part", key, UploadId=self._id, PartNumber=number, Body=io.BytesIO(body))["ETag"]
        )


def _call_off(parts: Sequence[Future[str]]) -> None:
    wait([part for part in parts if not part.cancel()])


def _key_of(path: Location) -> str:
    return str(path).split("/", 3)[3]
