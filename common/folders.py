"""Where tailrace keeps files of its own. They hold code and users' data, so no other user may get at them."""

from __future__ import annotations

import os
import tempfile
from functools import cache
from pathlib import Path

_LONGEST_TEMP_PATH = 60  # A socket's path holds at most 107 bytes.


@cache
def cache_folder() -> Path:
    """For compiled kernels and the parser's tables."""
    return _own_folder("XDG_CACHE_HOME", "~/.cache")


@cache
def state_folder() -> Path:
    """For checkpoints, savepoints, and the addresses of running clusters."""
    return _own_folder("XDG_STATE_HOME", "~/.local/state")


def savepoint_folder() -> str:
    return str(state_folder() / "savepoints")


def socket_folder() -> Path:
    """A new one, which the caller removes."""
    temp = tempfile.gettempdir()
    parent = temp if len(os.fsencode(temp)) <= _LONGEST_TEMP_PATH else "/tmp"
    return Path(tempfile.mkdtemp(prefix="tailrace-", dir=parent))


def _own_folder(variable: str, default: str) -> Path:
    folder = Path(os.environ.get(variable) or os.path.expanduser(default), "tailrace").absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # No writable home, as in some containers: what is kept lasts as long as this process.
        return Path(_scratch().name)
    return folder


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tailrace-files-")
