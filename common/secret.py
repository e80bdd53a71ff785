"""The file that holds a cluster's secret."""

from __future__ import annotations

import codecs
import contextlib
import os
import secrets
import tempfile
from pathlib import Path

from tailrace.common.errors import TailraceError

_SHORTEST = 16
"""Whoever records a handshake can try out secrets at leisure."""
_LONGEST = 4096
_FEWEST_DIFFERENT = 5
_HOW_TO_MAKE = "Let the job manager make the file, or write one with: openssl rand -hex 32"


def read_secret(path: Path) -> str:
    """Blanks and line ends around the secret, and a byte order mark, are no part of it."""
    try:
        with path.open("rb") as file:
            content = file.read(_LONGEST + 1)
    except OSError as error:
        raise TailraceError(
            f"The secret file {path} cannot be read: {error.strerror}.\n"
            "  It must be a copy of the job manager's secret file."
        ) from None
    secret = content.removeprefix(codecs.BOM_UTF8).strip()
    if len(content) > _LONGEST:
        raise TailraceError(f"{path} is no secret file: it has more than {_LONGEST} bytes.\n  {_HOW_TO_MAKE}")
    if len(secret) < _SHORTEST or len(set(secret)) < _FEWEST_DIFFERENT:
        fault = f"is too easy to guess: it needs {_SHORTEST} or more random characters" if secret else "is empty"
        raise TailraceError(f"The secret in {path} {fault}.\n  {_HOW_TO_MAKE}")
    return secret.decode("latin-1").encode("unicode_escape").decode()  # Any bytes, in a form fit for the environment.


def ensure_secret(path: Path) -> str:
    """Make the file if it is missing. It appears whole, with mode 0600, and of two that race only one makes it."""
    if not os.path.exists(path):
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".secret-") as draft:
                print(secrets.token_hex(32), file=draft, flush=True)
                os.fsync(draft.fileno())
                with contextlib.suppress(FileExistsError):
                    os.link(draft.name, path)
        except OSError as error:
            raise TailraceError(f"The secret file {path} cannot be made: {error.strerror}.") from None
    return read_secret(path)
