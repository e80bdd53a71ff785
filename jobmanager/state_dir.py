"""What a standing job manager keeps, so that the next one can take its jobs up.

    owner           a random token of the job manager that was started last
    jobs/ID         a line with the format version and a checksum, and then msgpack

A submission has passwords in it, so it is stored encrypted, under a key that is derived from the cluster's secret.
"""

from __future__ import annotations

import hmac
import os
import re
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tailrace.common import messages, storage
from tailrace.common.errors import TailraceError
from tailrace.jobmanager.scheduler.history import Past

FORMAT_VERSION = 1
_NONCE_BYTES = 12
_LOOK_EVERY_S = 0.05


class Replaced(TailraceError):
    pass


class Unfinished(msgspec.Struct, frozen=True):
    status: messages.JobStatus
    sealed: bytes
    """Its `Submit`."""


class _Record(msgspec.Struct, frozen=True):
    unfinished: Unfinished | None = None
    past: Past | None = None


class StateDir:
    def __init__(self, path: Path, secret: str) -> None:
        self.path = path
        self._token = uuid.uuid4().hex.encode()
        self._cipher = AESGCM(hmac.digest(secret.encode(), b"stored jobs", "sha256"))
        self._hold = ExitStack()
        for folder in (path, path / "jobs"):
            storage.at(folder).make_folder(private=True)

    def take_over(self, lease_s: float) -> None:
        """An earlier owner that is alive ends when it sees this. If it is frozen, its workers' leases must run out."""
        list(self.unfinished())  # One that could not take the jobs up must not drive out one that runs them.
        _replace(self.path / "owner", self._token)
        jobs, deadline = storage.at(self.path / "jobs"), time.monotonic() + lease_s
        while jobs.is_held() and time.monotonic() < deadline:
            time.sleep(_LOOK_EVERY_S)
        self._hold.enter_context(jobs.hold())

    def confirm_ownership(self) -> None:
        if (self.path / "owner").read_bytes() != self._token:
            raise Replaced(f"Another job manager has taken over {self.path} and its jobs, so this one ends.")

    def record(self, status: messages.JobStatus, request: messages.Submit) -> None:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + self._cipher.encrypt(nonce, messages.encode(request), status.job.encode())
        self._write(status.job, _Record(unfinished=Unfinished(status, sealed)))

    def record_end(self, past: Past) -> None:
        self._write(past.status.job, _Record(past=past))

    def forget(self, job: str) -> None:
        (self.path / "jobs" / job).unlink(missing_ok=True)

    def past(self) -> list[Past]:
        return sorted((each.past for each in self._records() if each.past), key=lambda past: past.status.ended_ms)

    def unfinished(self) -> Iterator[tuple[messages.JobStatus, bytes]]:
        """The oldest first, each with its encoded `Submit`."""
        stored = (each.unfinished for each in self._records() if each.unfinished)
        for each in sorted(stored, key=lambda each: each.status.started_ms):
            nonce, body, job = each.sealed[:_NONCE_BYTES], each.sealed[_NONCE_BYTES:], each.status.job
            try:
                yield each.status, self._cipher.decrypt(nonce, body, job.encode())
            except InvalidTag:
                raise TailraceError(
                    f"The job in {self.path / 'jobs' / job} was stored under another secret.\n"
                    "  Start with the earlier secret file. Or remove that file, and submit the job again with "
                    f"--from {each.status.folder}"
                ) from None

    def _write(self, job: str, record: _Record) -> None:
        self.confirm_ownership()
        body = msgspec.msgpack.encode(record)
        head = f"tailrace job, format {FORMAT_VERSION}, crc32 {zlib.crc32(body):08x}\n"
        _replace(self.path / "jobs" / job, head.encode() + body)

    def _records(self) -> Iterator[_Record]:
        for path in (self.path / "jobs").iterdir():
            if messages.JOB_ID.fullmatch(path.name):
                yield _read(path)


def _read(path: Path) -> _Record:
    head, _, body = path.read_bytes().partition(b"\n")
    header = re.fullmatch(rb"tailrace job, format (\d{1,9}), (.*)", head)
    if header and int(header[1]) != FORMAT_VERSION:
        raise TailraceError(
            f"{path} has format version {int(header[1])}, and this release reads version {FORMAT_VERSION}.\n"
            "  Use the release of tailrace that wrote it, or a later one."
        )
    if not header or header[2] != f"crc32 {zlib.crc32(body):08x}".encode():
        raise TailraceError(
            f"The record of a job is damaged: {path}.\n"
            "  Remove that file, and submit the job again with --from and its folder of checkpoints."
        )
    return msgspec.msgpack.decode(body, type=_Record)


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
