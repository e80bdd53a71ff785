"""Objects as files. A folder is the start of their keys, and exists while there is one."""

from __future__ import annotations

import errno
import io
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, final

import pyarrow as pa

from tailrace.common.config import Config
from tailrace.common.folders import state_folder
from tailrace.common.storage._interface import Drafts, Location, Status
from tailrace.common.storage.local import map_file
from tailrace.common.storage.s3.bucket import Bucket, bucket_named
from tailrace.common.storage.s3.downloads import ObjectFile, Version
from tailrace.common.storage.s3.uploads import Uploads

_DOWNLOAD_BYTES = 4 << 20


@final
class S3Path(Location):
    """It remembers the version that it first saw of its object, and reads no other."""

    remote = True

    def __init__(self, bucket: Bucket, key: str, version: Version | None = None) -> None:
        self._bucket, self._key, self._known = bucket, key, version

    @staticmethod
    def parse(text: str, config: Config) -> S3Path:
        bucket, _, key = text.partition("://")[2].partition("/")
        return S3Path(bucket_named(bucket, config), key.rstrip("/"))

    def __str__(self) -> str:
        return f"s3://{self._bucket.name}/{self._key}".rstrip("/")

    def __truediv__(self, names: str) -> S3Path:
        return S3Path(self._bucket, self._prefix + names)

    @property
    def parent(self) -> S3Path:
        return S3Path(self._bucket, self._key.rpartition("/")[0])

    def is_file(self) -> bool:
        try:
            return bool(self._key and self._version())
        except FileNotFoundError:
            return False
        except PermissionError:  # The answer to HEAD has no reason. That to a listing has, unless it succeeds.
            if self.is_folder():
                return False
            raise

    def is_folder(self) -> bool:
        page = next(self._bucket.objects(self._prefix, MaxKeys=1))
        return bool(page.get("Contents")) or not self._key

    def status(self) -> Status:
        return self._version().status

    def children(self) -> list[S3Path]:
        found = {}
        for page in self._bucket.objects(self._prefix, Delimiter="/"):
            for folder in page.get("CommonPrefixes", ()):
                found[folder["Prefix"][:-1]] = S3Path(self._bucket, folder["Prefix"][:-1])
            found |= {path._key: path for path in self._listed(page)}
        return [found[key] for key in sorted(found)]

    def files(self, visible: Callable[[str], bool]) -> Iterator[S3Path]:
        found = (path for page in self._bucket.objects(self._prefix) for path in self._listed(page))
        by_names = {tuple(path._key.removeprefix(self._prefix).split("/")): path for path in found}
        return (by_names[names] for names in sorted(by_names) if all(map(visible, names)))

    def open(self, read_ahead: bool = True) -> io.RawIOBase:
        return ObjectFile(self._bucket, self._key, self._version(), read_ahead)

    def read(self) -> bytes:
        return bytes(self._bucket.request("get_object", self._key)["Body"])

    def mapped(self) -> memoryview:
        with self.open() as source:
            if self.status().size <= _DOWNLOAD_BYTES:
                return memoryview(source.readall())
            with tempfile.TemporaryFile(dir=state_folder()) as copy:
                while piece := source.read(_DOWNLOAD_BYTES):
                    copy.write(piece)
                copy.flush()
                return map_file(copy.fileno())

    def make_folder(self, private: bool = False) -> None:
        """There is nothing to make, and the bucket's policy says who may look."""

    def write_new(self, *pieces: bytes | memoryview) -> None:
        """If an answer is lost, the retry meets its own object, which it knows by a token."""
        content, token = pieces[0] if len(pieces) == 1 else b"".join(pieces), {"writer": uuid.uuid4().hex}
        if not self._put_if_absent(content, token):
            if self._bucket.request("head_object", self._key)["Metadata"].get("writer") != token["writer"]:
                raise FileExistsError(errno.EEXIST, f"{self} exists already")
        elif not self._bucket.is_known_to_refuse_overwrites and self._put_if_absent(content, token):
            raise OSError(errno.ENOTSUP, f"The server of {self} ignores If-None-Match, which checkpoints rely on")
        self._bucket.is_known_to_refuse_overwrites = True

    def touch(self) -> None:
        self._put(b"")

    def link_to(self, target: Location) -> None:
        self._put(str(target).encode())

    def linked(self) -> str | None:
        try:
            return self.read().decode()
        except FileNotFoundError:
            return None

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self._bucket.request("delete_object", self._key)

    def remove_all(self, files: Iterable[S3Path]) -> None:
        self._bucket.for_each(S3Path.remove, files)

    def remove_tree(self) -> None:
        with suppress(OSError):
            self.remove_all(self.files(lambda name: True))

    def clear(self, visible: Callable[[str], bool], keep: Callable[[Location], bool]) -> None:
        self.remove_all(path for path in self.files(visible) if not keep(path))

    def drafts(self, config: Config, wake: Callable[[], None] = lambda: None) -> Drafts:
        return Uploads(self._bucket, self._prefix, config, wake)

    @property
    def _prefix(self) -> str:
        return self._key and f"{self._key}/"

    def _version(self) -> Version:
        if self._known is None:
            head = self._bucket.request("head_object", self._key)
            self._known = Version.of(head, head["ContentLength"])
        return self._known

    def _listed(self, page: Any) -> Iterator[S3Path]:
        """Some tools mark a folder with an empty object."""
        for each in page.get("Contents", ()):
            if not each["Key"].endswith(("/", "_$folder$")):
                yield S3Path(self._bucket, each["Key"], Version.of(each, each["Size"]))

    def _put(self, content: bytes | memoryview, **arguments: Any) -> None:
        self._bucket.request("put_object", self._key, Body=pa.BufferReader(content), **arguments)

    def _put_if_absent(self, content: bytes | memoryview, metadata: dict[str, str]) -> bool:
        try:
            self._put(content, IfNoneMatch="*", Metadata=metadata)
        except FileExistsError:
            return False
        return True
