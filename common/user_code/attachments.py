"""Files that travel with a job. Users' code finds them in its working folder."""

from __future__ import annotations

import os
import sys
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from tailrace.common import options
from tailrace.common.config import WORKING_FOLDER, Config, declare
from tailrace.common.errors import SqlError
from tailrace.common.messages import Attachment


def _paths(text: str) -> list[str]:
    return [options.local_path(each.strip()) for each in text.split(",") if each.strip()]


FILES: options.Option[list[str]] = declare(
    "python.files",
    _paths,
    [],
    "Files and folders, with commas between, that travel with the job. Functions open each by its path from the "
    "client's working folder, or by its name if it lies outside of that.",
)
ARCHIVES: options.Option[list[str]] = declare(
    "python.archives",
    _paths,
    [],
    "Zip or tar files, as PATH or PATH#FOLDER, that travel with the job. Functions find the content in FOLDER, "
    "or else in a folder with the archive's name.",
)
MOST_BYTES = 64 << 20


def add_python_file(config: dict[str, str], file_path: str) -> None:
    """Modules travel by themselves once they can be imported, and only those that a function needs."""
    path = os.path.abspath(file_path.removeprefix("file://"))
    if os.path.isdir(path) or (os.path.isfile(path) and path.endswith(".py")):
        sys.path.append(path if os.path.isdir(path) else os.path.dirname(path))
    elif os.path.isfile(path):
        _add(config, FILES.name, path)
    else:
        raise SqlError(f"{path} is neither a file nor a folder.")


def add_python_archive(config: dict[str, str], archive_path: str, target_dir: str | None) -> None:
    _add(config, ARCHIVES.name, f"{os.path.abspath(archive_path.removeprefix('file://'))}#{target_dir or ''}")


def _add(config: dict[str, str], name: str, path: str) -> None:
    config[name] = ",".join(filter(None, [config.get(name), path]))


def gather(config: Config) -> tuple[Attachment, ...]:
    attachments, room = [], MOST_BYTES
    try:
        for name, file in _opened(config):
            with file:
                attachments.append(Attachment(_inside(name), file.read(room + 1)))
            if (room := room - len(attachments[-1].content)) < 0:
                raise SqlError(
                    f"With {name}, the files that travel with the job have more than {MOST_BYTES >> 20} MB.",
                    "Put large files where every machine sees them.",
                )
    except (OSError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise SqlError(
            f"A file cannot travel with the job: {error}", f"Check '{FILES.name}' and '{ARCHIVES.name}'."
        ) from None
    return tuple(attachments)


def unpack(attachments: Sequence[Attachment], folder: Path, config: Config) -> None:
    """What this machine sees of the client's working folder stays in reach, through links."""
    for each in attachments:
        (folder / each.name).parent.mkdir(parents=True, exist_ok=True)
        (folder / each.name).write_bytes(each.content)
    with suppress(OSError):
        for entry in Path(WORKING_FOLDER.read(config)).absolute().iterdir():
            with suppress(FileExistsError):
                (folder / entry.name).symlink_to(entry)


def _opened(config: Config) -> Iterator[tuple[str, IO[bytes]]]:
    home = Path(WORKING_FOLDER.read(config)).absolute()
    for path in (Path(os.path.abspath(home / each)) for each in FILES.read(config)):
        base = home if path.is_relative_to(home) else path.parent
        for file in filter(Path.is_file, sorted(path.rglob("*"))) if path.is_dir() else [path]:
            yield str(file.relative_to(base)), file.open("rb")
    for archive, _, target in (each.partition("#") for each in ARCHIVES.read(config)):
        for name, member in _members(home / archive):
            yield f"{target or Path(archive).name}/{name}", member


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            names = [] if _is_python(zipped.namelist()) else zipped.namelist()
            yield from ((name, zipped.open(name)) for name in names if not name.endswith("/"))
        return
    with tarfile.open(path) as tar:
        for member in [] if _is_python(tar.getnames()) else tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, file


def _is_python(names: Sequence[str]) -> bool:
    """PyFlink programs send whole environments this way. Our workers run the Python that they were started with."""
    return any(PurePosixPath(name).match("bin/python") for name in names)


def _inside(name: str) -> str:
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise SqlError(f"The file {name!r} cannot travel with the job: it would land outside of the job's folder.")
    return name
