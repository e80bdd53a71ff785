"""Lines that stay at the bottom of a terminal, while all other output scrolls above them.

The terminal itself keeps the two apart. So nothing is garbled, even by a worker process in which a function prints.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

from rich.console import Console, RenderableType

_SAVE_CURSOR, _RESTORE_CURSOR, _LINE_DOWN = "\x1b7", "\x1b8", "\x1bD"
_CLEAR_LINE, _CLEAR_BELOW, _SCROLL_ALL = "\x1b[2K", "\x1b[J", "\x1b[r"


class Footer:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._descriptor = console.file.fileno()
        self._room = (0, 0)
        """The height of the terminal, and the number of lines taken."""

    def show(self, lines: Sequence[RenderableType]) -> None:
        """Each must fit one line. With none, the terminal is as it was."""
        height = self._console.height
        lines, commands = [] if self._is_in_background() else lines[: height // 2], ""
        if self._room != (height, len(lines)):
            commands = self._give_back() + self._take(height, len(lines))
            self._room = (height, len(lines))
        for row, line in enumerate(lines, height - len(lines) + 1):
            commands += f"{_SAVE_CURSOR}\x1b[{row};1H{_CLEAR_LINE}{self._rendered(line)}{_RESTORE_CURSOR}"
        # In one call, so that no other output comes between the parts.
        os.write(self._descriptor, commands.encode(self._console.encoding, "replace"))

    def _is_in_background(self) -> bool:
        """As after `&`: the terminal is then another program's."""
        try:
            return os.tcgetpgrp(self._descriptor) != os.getpgrp()
        except OSError:  # It is not this process's controlling terminal.
            return False

    def _give_back(self) -> str:
        return f"{_SAVE_CURSOR}{_SCROLL_ALL}{_RESTORE_CURSOR}{_CLEAR_BELOW}" if self._room[1] else ""

    @staticmethod
    def _take(height: int, count: int) -> str:
        make_room, scroll_above = f"{_LINE_DOWN * count}\x1b[{count}A", f"\x1b[1;{height - count}r"
        return f"{make_room}{_SAVE_CURSOR}{scroll_above}{_RESTORE_CURSOR}" if count else ""

    def _rendered(self, line: RenderableType) -> str:
        with self._console.capture() as captured:
            self._console.print(line, width=self._console.width - 1, no_wrap=True, overflow="ellipsis")
        return captured.get().partition("\n")[0]
