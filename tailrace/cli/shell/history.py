"""The statements of earlier sessions."""

from __future__ import annotations

import re
from pathlib import Path

from prompt_toolkit.history import FileHistory

from tailrace.jobmanager.sql.passwords import without_passwords


class PrivateHistory(FileHistory):
    """Only the user can read the file, and it holds no passwords. Until the shell ends, it recalls them too."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._path = path

    def store_string(self, string: str) -> None:
        self._path.touch(mode=0o600)
        kept = re.sub("\0+", "******", without_passwords(string, blank="\0"))
        super().store_string(kept.encode(errors="replace").decode())
