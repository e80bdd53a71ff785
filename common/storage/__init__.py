"""Where files are: on a local disk, or on S3. Tables, checkpoints and job logs reach both through `Location`."""

from __future__ import annotations

import os
from pathlib import Path

from tailrace.common import extras
from tailrace.common.config import WORKING_FOLDER, Config
from tailrace.common.options import is_remote
from tailrace.common.storage._interface import Draft, Drafts, Location, Status
from tailrace.common.storage.local import LocalPath

__all__ = ["Draft", "Drafts", "Location", "Status", "at"]


def at(path: str | os.PathLike[str] | Location, config: Config | None = None) -> Location:
    """Does no I/O. The configuration has the options for S3, and the folder where a relative path starts."""
    if isinstance(path, Location):
        return path
    if is_remote(text := os.fspath(path)):
        extras.require("s3", f"The path {text}")
        from tailrace.common.storage.s3.objects import S3Path

        return S3Path.parse(text, config or {})
    return LocalPath(Path(os.path.abspath(Path(WORKING_FOLDER.read(config or {}), text))))
