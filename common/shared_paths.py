"""Finding out whether two machines see the same at a path. That both have it is not enough: each may have its own.

One machine gathers evidence, and the others look for it. In a folder that is written to, the evidence is a new hidden
file. In one that is only read, it is the names and sizes of some of its files, so equal copies pass.
"""

from __future__ import annotations

import itertools
import os
import stat
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from tailrace.common.errors import SqlError

ADVICE = "Use a path on a file system that all machines mount at the same place, or an s3:// URL."
_SAMPLE = 100

Use: TypeAlias = Literal["read", "watched", "written"]


class Place(NamedTuple):
    path: Path
    use: Use
    holds: str
    """As in "the table `orders`"."""


class Evidence(msgspec.Struct, frozen=True):
    label: str
    sizes: dict[bytes, int | None]
    """By path. None where any size will do."""


def gather(places: Iterable[Place], cleanup: ExitStack, lenient: bool) -> list[Evidence]:
    """If `lenient`, a place that cannot be used is left out: a job that has started may not need it any more."""
    evidence = []
    for place in places:
        label = f"{place.path} ({place.holds})"
        try:
            evidence.append(Evidence(label, _sizes(place, cleanup)))
        except OSError as error:
            if not lenient:
                raise SqlError(f"The job manager cannot use {label}: {error.strerror}.", ADVICE) from None
    return evidence


def first_problem(evidence: Sequence[Evidence]) -> str:
    """Worded to follow a machine's name. Empty if all of the evidence is there."""
    for each in evidence:
        for path, size in each.sizes.items():
            try:
                if size not in (os.stat(path).st_size, None):
                    return f"has another {os.fsdecode(path)!r} than the job manager, in {each.label}"
            except FileNotFoundError:
                return f"does not see what the job manager sees at {each.label}"
            except OSError as error:
                return f"cannot use {each.label}: {error.strerror}"
    return ""


def _sizes(place: Place, cleanup: ExitStack) -> dict[bytes, int | None]:
    if place.use == "written":
        place.path.mkdir(parents=True, exist_ok=True)
        return {_plant(place.path, cleanup): None}
    if place.use == "watched":  # Equal copies would not stay so.
        with suppress(OSError):
            return {_plant(place.path, cleanup): None}
    sample = itertools.islice(_files_under(os.fsencode(place.path)), _SAMPLE)
    return {os.fsencode(place.path): None} | {path: size if place.use == "read" else None for path, size in sample}


def _plant(folder: Path, cleanup: ExitStack) -> bytes:
    token = folder / f".tailrace-check-{uuid.uuid4().hex}"
    token.touch()
    cleanup.callback(token.unlink, missing_ok=True)
    return os.fsencode(token)


def _files_under(path: bytes) -> Iterator[tuple[bytes, int]]:
    status = os.stat(path)
    if not stat.S_ISDIR(status.st_mode):
        yield path, status.st_size
        return
    with os.scandir(path) as entries:
        for entry in entries:
            if not entry.name.startswith((b".", b"_")):
                yield from _files_under(entry.path)
